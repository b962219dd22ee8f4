package elasticsearch

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"sync/atomic"

	"github.com/tidwall/gjson"
	"golang.org/x/sync/errgroup"

	"github.com/datastream-director/datastream/plugins/rawbson"
	"github.com/datastream-director/datastream/plugins/record"
	"github.com/datastream-director/datastream/plugins/sdk"
)

// A batch is the work of one Write. Its memory serves many.
type batch struct {
	*target
	records    []record.Record
	containers map[string]*use
	operations []operation
	// overruling are the repairs that a higher version has refused.
	overruling []operation
	failures   []sdk.Failure
	encoder    rawbson.JSONEncoder
	renamed    int

	body  []byte
	reply bytes.Buffer
}

// A use is a container, and what a batch does to it.
type use struct {
	container
	writes, deletes bool
}

type action string

const (
	actionIndex  action = "index"
	actionCreate action = "create"
	actionDelete action = "delete"
)

// An operation is one item of a bulk request.
type operation struct {
	record  int
	action  action
	index   string
	id      []byte
	routing []byte
	version int64 // external; 0 is none
	// pipeline is an ingest pipeline that a step has chosen for this document.
	pipeline string
	// members are the indexes in which the document may be, if there are several.
	members []member
	// stored is the document as it is on the server, if it was looked for and found.
	stored *stored
	// conditional says that the operation holds only while the document is as it was read.
	conditional bool
	// wanted has the document looked for whatever the action is, and compared has its source read.
	wanted, compared bool

	start, end int // in the batch's body
}

func (t *target) batchOf(records []record.Record) *batch {
	b, ok := t.batches.Get().(*batch)
	if !ok {
		b = &batch{target: t, containers: map[string]*use{}}
	}
	b.records = records
	return b
}

func (t *target) Write(ctx context.Context, records []record.Record) ([]sdk.Failure, error) {
	if err := t.installPipeline(ctx); err != nil {
		return nil, err
	}
	b := t.batchOf(records)
	defer b.release()
	// An alias that is rolled over during a write can get a second copy of a document, which the next pass removes.
	for range 3 {
		if err := b.write(ctx); err != nil {
			t.noticeLostPipeline(err)
			return nil, err
		}
		if moved, err := b.aliasMoved(ctx); err != nil {
			return nil, err
		} else if !moved {
			failures := b.finish()
			b.logRejections(ctx, failures)
			return failures, nil
		}
	}
	return nil, errors.New("an alias keeps changing during writes; roll it over less often")
}

func (b *batch) release() {
	clear(b.operations[:cap(b.operations)])
	b.records, b.failures, b.overruling = nil, nil, nil
	b.batches.Put(b)
}

func (b *batch) write(ctx context.Context) error {
	b.failures, b.encoder.Nulled, b.renamed = nil, 0, 0
	if err := b.prepareContainers(ctx); err != nil {
		return err
	}
	b.plan()
	if err := b.locate(ctx); err != nil {
		return err
	}
	b.encode()
	b.overruling = nil
	if err := b.send(ctx, b.operations); err != nil {
		return err
	}
	return b.sendOverruling(ctx)
}

func (b *batch) prepareContainers(ctx context.Context) error {
	clear(b.containers)
	var u *use
	for i := range b.records {
		r := &b.records[i]
		if i == 0 || r.Container != b.records[i-1].Container {
			if u = b.containers[r.Container]; u == nil {
				u = new(use)
				b.containers[r.Container] = u
			}
		}
		if b.removes(r) {
			u.deletes = true
		} else {
			u.writes = true
		}
	}
	if b.isLog() && b.Template == nil && !b.DataStream {
		return nil
	}
	return b.eachContainer(ctx, func(ctx context.Context, name string, u *use) (err error) {
		if u.container, err = b.catalog.prepare(ctx, name, u.writes, u.deletes); b.isLog() {
			u.members = nil
		}
		return err
	})
}

// eachContainer visits several at once, since each may take a request.
func (b *batch) eachContainer(ctx context.Context, visit func(ctx context.Context, name string, u *use) error) error {
	const parallelContainers = 8
	if len(b.containers) == 1 {
		name := b.records[0].Container
		return visit(ctx, name, b.containers[name])
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelContainers)
	for name, u := range b.containers {
		group.Go(func() error { return visit(ctx, name, u) })
	}
	return group.Wait()
}

func (t *target) removes(r *record.Record) bool { return r.Op == record.Delete && !t.isLog() }

// plan makes an operation of each record that needs one.
func (b *batch) plan() {
	b.operations = b.operations[:0]
	var u *use
	for i := range b.records {
		r := &b.records[i]
		if i == 0 || r.Container != b.records[i-1].Container {
			u = b.containers[r.Container]
		}
		op := operation{record: i, action: actionIndex, index: r.Container, id: r.ID, routing: r.Routing, version: max(r.Version, 0)}
		switch {
		case b.Mode == modeHistory:
			op.action, op.id, op.version = actionCreate, changeID(r), 0
		case b.DataStream && r.Op == record.Update:
			b.reject(i, "a data stream's documents cannot be updated; set mode: history to keep each change, or write to an index")
			continue
		case b.DataStream:
			op.action, op.version = actionCreate, 0
		case b.removes(r) && u.missing: // a versioned delete would create the index
			continue
		case b.removes(r):
			op.action = actionDelete
		}
		op.pipeline = pipelineOf(r)
		if len(u.members) > 1 {
			op.members = u.members
		}
		b.operations = append(b.operations, op)
	}
}

func pipelineOf(r *record.Record) string {
	if len(r.Meta) == 0 {
		return ""
	}
	return gjson.GetBytes(r.Meta, "address.pipeline").Str
}

func (b *batch) aliasMoved(ctx context.Context) (bool, error) {
	var moved atomic.Bool
	err := b.eachContainer(ctx, func(ctx context.Context, name string, u *use) error {
		if len(u.members) == 0 {
			return nil
		}
		now, err := b.catalog.lookUp(ctx, name)
		if !slices.Equal(now.members, u.members) {
			moved.Store(true)
		}
		return err
	})
	return moved.Load(), err
}

func (b *batch) reject(record int, reason string) {
	b.failures = append(b.failures, sdk.Reject(record, reason))
}

func (b *batch) retry(record int, reason string) {
	b.failures = append(b.failures, sdk.Retry(record, reason))
}

// finish returns one failure for a record, though it may have had several operations. A retry outranks a rejection.
func (b *batch) finish() []sdk.Failure {
	b.env.Counter("nulled_values").Add(uint64(b.encoder.Nulled))
	b.env.Counter("renamed_fields").Add(uint64(b.renamed))
	rank := func(f sdk.Failure) int {
		if f.Rejected {
			return 2*f.Index + 1
		}
		return 2 * f.Index
	}
	slices.SortFunc(b.failures, func(x, y sdk.Failure) int { return rank(x) - rank(y) })
	return slices.CompactFunc(b.failures, func(x, y sdk.Failure) bool { return x.Index == y.Index })
}
