package main

import (
	"context"
	"crypto/rand"
	"math"
	"sync/atomic"
	"time"

	"github.com/couchbase/gocbcore/v10"
	"github.com/couchbase/gocbcore/v10/memd"
)

// A discarder counts the documents of a backfill. Its bucket holds nothing
// else, so the rest of the interface is never called.
type discarder struct {
	gocbcore.StreamObserver
	left  atomic.Int64
	ended chan error
}

func (d *discarder) SnapshotMarker(gocbcore.DcpSnapshotMarker) {}

func (d *discarder) Mutation(gocbcore.DcpMutation) {
	if d.left.Add(-1) == 0 {
		d.end(nil)
	}
}

func (d *discarder) End(_ gocbcore.DcpStreamEnd, err error) { d.end(err) }

func (d *discarder) end(err error) {
	select {
	case d.ended <- err:
	default:
	}
}

// discard reads the bucket with gocbcore alone. Like director it takes the
// documents compressed, and they are decompressed before it sees them.
func (b backfill) discard(ctx context.Context, _ *lab) (result, error) {
	start := time.Now()
	agent, err := gocbcore.CreateDcpAgent(&gocbcore.DCPAgentConfig{
		BucketName: b.access.Bucket, SeedConfig: b.access.Seeds(), SecurityConfig: b.access.Security(),
		IoConfig: gocbcore.IoConfig{UseCollections: true}, CompressionConfig: gocbcore.CompressionConfig{Enabled: true},
	}, "bench:"+rand.Text(), memd.DcpOpenFlagProducer)
	if err != nil {
		return result{}, err
	}
	defer agent.Close()
	d := &discarder{ended: make(chan error, 1)}
	d.left.Store(int64(b.count))
	await := func() error {
		select {
		case err := <-d.ended:
			return err
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	_, err = agent.WaitUntilReady(start.Add(runTimeout), gocbcore.WaitUntilReadyOptions{}, func(_ *gocbcore.WaitUntilReadyResult, err error) { d.end(err) })
	if err == nil {
		err = await()
	}
	for vb := uint16(0); vb < vbuckets && err == nil; vb++ {
		_, err = agent.OpenStream(vb, memd.DcpStreamAddFlagActiveOnly, 0, 0, math.MaxUint64, 0, 0, d, gocbcore.OpenStreamOptions{}, func(_ []gocbcore.FailoverEntry, err error) {
			if err != nil {
				d.end(err)
			}
		})
	}
	if err == nil {
		err = await()
	}
	return result{documents: b.count, elapsed: time.Since(start)}, err
}
