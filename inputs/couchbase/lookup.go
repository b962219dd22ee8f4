package couchbase

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/couchbase/gocbcore/v10"
	"github.com/couchbase/gocbcore/v10/memd"
	"golang.org/x/sync/errgroup"

	"github.com/datastream-director/datastream/plugins/record"
	"github.com/datastream-director/datastream/plugins/sdk"
)

// Lookup gives each document the version of its vbucket's latest change, and reads it after that change.
func (in *input) Lookup(ctx context.Context, positions map[string][]byte, wanted []record.Record, yield func([]record.Record) error) error {
	b, err := in.connect(ctx)
	if err != nil {
		return err
	}
	defer b.close()
	current, err := b.manifest(ctx, 0)
	if err != nil {
		return err
	}
	l := &lookup{input: in, bucket: b, positions: positions, collections: map[string]uint32{}, yield: yield}
	for id, name := range current.Collections {
		l.collections[in.namespaceOf(name)] = id
	}
	shares := map[int][]record.Record{}
	for _, r := range wanted {
		if !in.reads(r.Namespace) {
			return sdk.Fatalf("this input no longer reads %s; add it to collections", r.Namespace)
		}
		vb := record.Partition([]byte(r.Key.String()), b.vbuckets)
		shares[vb] = append(shares[vb], r)
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(requestsAtOnce)
	for vb, records := range shares {
		group.Go(func() error { return l.read(ctx, &vbucket{id: uint16(vb), key: checkpointKey(vb)}, records) })
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return yield(l.page)
}

// lookup is one call of Lookup.
type lookup struct {
	*input
	bucket      *bucket
	positions   map[string][]byte
	collections map[string]uint32 // by namespace

	mu    sync.Mutex
	yield func([]record.Record) error
	page  []record.Record
	bytes int
}

// read fills in the records of one vbucket, and adds them to the page.
func (l *lookup) read(ctx context.Context, vb *vbucket, records []record.Record) error {
	if err := vb.decode(vb.key, l.positions[vb.key]); err != nil {
		return err
	}
	if base, ok := l.bases.Load(vb.id); ok {
		vb.Base = max(vb.Base, base.(int64))
	}
	before, err := l.bucket.survey(ctx, vb.id)
	vb.UUID = before.uuid
	for i := 0; i < len(records) && err == nil; i++ {
		records[i].Version = vb.Base + int64(before.high)
		err = l.fill(ctx, vb, &records[i])
	}
	if err == nil && l.bucket.polls {
		err = l.awaitPersistence(ctx, vb)
	}
	if err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, r := range records {
		if l.page, l.bytes = append(l.page, r), l.bytes+r.Size(); l.bytes >= mostArenaBytes && err == nil {
			err, l.page, l.bytes = l.yield(l.page), nil, 0
		}
	}
	return err
}

// fill makes a record a copy of its document, or a delete.
func (l *lookup) fill(ctx context.Context, vb *vbucket, r *record.Record) error {
	r.Op, r.Format, r.Time = record.Delete, record.JSON, time.Now().UnixMilli()
	collection, exists := l.collections[r.Namespace]
	if !exists {
		return nil
	}
	e := &event{vb: vb, DcpMutation: gocbcore.DcpMutation{CollectionID: collection, Key: []byte(r.Key.String())}}
	if err := l.bucket.get(ctx, &e.DcpMutation); err != nil && !errors.Is(err, gocbcore.ErrDocumentNotFound) {
		return explain("read a document of "+r.Namespace, err)
	}
	if r.Body, r.Extra = l.bodyOf(e, new(outbox)); r.Body != nil {
		r.Op, r.Time = record.Copy, e.time()
	}
	r.Meta = appendMeta(nil, e)
	return nil
}

// awaitPersistence waits until no failover can take back what has been read, which the stream would not notice.
func (l *lookup) awaitPersistence(ctx context.Context, vb *vbucket) error {
	var goal uint64
	_, err := backoff.Retry(ctx, func() (observation, error) {
		o, err := l.bucket.observe(ctx, vb.id, vb.UUID)
		if goal == 0 {
			goal = o.high
		}
		if err == nil && o.uuid != vb.UUID {
			err = backoff.Permanent(errors.New("it has failed over"))
		} else if err == nil && o.persisted < goal {
			err = errors.New("its latest change is not on disk in every replica")
		}
		return o, err
	}, backoff.WithBackOff(backoff.NewConstantBackOff(l.PersistencePollingInterval.Duration)), backoff.WithMaxElapsedTime(patience))
	if err != nil {
		return explain(fmt.Sprint("read vbucket ", vb.id), err)
	}
	return nil
}

// get completes a mutation that has a collection and a key, with what a stream would say of the document.
func (b *bucket) get(ctx context.Context, m *gocbcore.DcpMutation) error {
	reply, err := await(ctx, func(done func(*gocbcore.LookupInResult, error)) (gocbcore.PendingOp, error) {
		return b.requests.LookupIn(gocbcore.LookupInOptions{CollectionID: m.CollectionID, Key: m.Key, Ops: []gocbcore.SubDocOp{
			{Op: memd.SubDocOpGet, Flags: memd.SubdocFlagXattrPath, Path: "$document"}, {Op: memd.SubDocOpGetDoc},
		}}, done)
	})
	if err != nil {
		return err
	}
	var about struct {
		CAS, Seqno, RevID quotedNumber
		Exptime, Flags    uint32
		Datatype          []string
	}
	if err := errors.Join(reply.Ops[0].Err, reply.Ops[1].Err, json.Unmarshal(reply.Ops[0].Value, &about)); err != nil {
		return err
	}
	m.Value, m.Cas, m.SeqNo, m.RevNo, m.Expiry, m.Flags = reply.Ops[1].Value, uint64(about.CAS), uint64(about.Seqno), uint64(about.RevID), about.Exptime, about.Flags
	if slices.Contains(about.Datatype, "json") {
		m.Datatype = uint8(memd.DatatypeFlagJSON)
	}
	return nil
}

// quotedNumber is decimal or hexadecimal text.
type quotedNumber uint64

func (n *quotedNumber) UnmarshalText(text []byte) error {
	value, err := strconv.ParseUint(string(text), 0, 64)
	*n = quotedNumber(value)
	return err
}
