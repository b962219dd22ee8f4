package couchbase

import (
	"context"
	"sync"
	"time"

	"github.com/datastream-director/datastream/plugins/sdk"
)

// reader is one call of Read. One goroutine owns its state: it takes events from the inbox, and the outcomes of
// whatever it has had done in the background.
type reader struct {
	*input
	bucket *bucket
	start  *sdk.Start
	emit   sdk.Emit

	watch    watch
	vbuckets []*vbucket
	// namespaces has the selected collections, by id.
	namespaces map[uint32]string
	// version is at least as high as any that was sent.
	version int64
	// pristine says that no change has been sent before, by this read or another.
	pristine bool
	// copyBegins says that this read is the first of a copy.
	copyBegins bool
	// settled says that every vbucket has reached its goal, and roundDone that no copy is left.
	settled, roundDone bool

	inbox      *inbox
	events     []event
	received   time.Time
	outcomes   chan func() error
	background sync.WaitGroup

	out outbox
	gate
	repairs
	watchdog
}

func newReader(in *input, b *bucket, start *sdk.Start, emit sdk.Emit) *reader {
	return &reader{
		input: in, bucket: b, start: start, emit: emit,
		inbox: newInbox(), outcomes: make(chan func() error, b.vbuckets), out: outbox{positions: map[string][]byte{}},
	}
}

func (r *reader) run(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer r.background.Wait()
	defer cancel()
	defer r.inbox.close()
	rounds := time.NewTicker(watchdogInterval)
	defer rounds.Stop()
	err := r.resume(ctx)
	for err == nil && (!r.start.Once || !r.settled) {
		arrivals := r.inbox.begun
		if r.heldBytes > mostHeldBytes {
			arrivals = nil
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-arrivals:
			err = r.receive(ctx)
		case outcome := <-r.outcomes:
			for err = outcome(); err == nil && len(r.outcomes) > 0; {
				err = (<-r.outcomes)()
			}
		case <-r.nextPoll:
			r.poll(ctx)
		case <-rounds.C:
			r.inspect(ctx)
		}
		if err == nil {
			err = r.takeStock(ctx)
		}
	}
	return err
}

// inBackground does some work, and has the reader's goroutine run what that returns.
func (r *reader) inBackground(ctx context.Context, work func() (outcome func() error)) {
	r.background.Go(func() {
		select {
		case r.outcomes <- work():
		case <-ctx.Done():
		}
	})
}

func (r *reader) receive(ctx context.Context) (err error) {
	// director keeps only so many batches in flight, so a steady flow must not go one record at a time.
	const leastGap = 5 * time.Millisecond
	if early := leastGap - time.Since(r.received); early > 0 {
		select {
		case <-r.inbox.full:
		case <-time.After(early):
		}
	}
	r.events, r.received, r.heard = r.inbox.swap(r.events), time.Now(), true
	for i := 0; i < len(r.events) && err == nil; i++ {
		switch e := &r.events[i]; {
		case e.kind == opened:
			err = r.onOpen(e.vb, e.id)
		case e.kind == ended:
			r.onEnd(ctx, e.vb, e.err)
		case e.vb.state != streaming:
		case r.bucket.polls && (e.snapEnd > e.vb.persisted || len(e.vb.held) > 0):
			r.hold(e)
		default:
			err = r.apply(ctx, e)
		}
	}
	return err
}

// apply sends or passes over an event, and moves its checkpoint.
func (r *reader) apply(ctx context.Context, e *event) error {
	vb := e.vb
	switch e.kind {
	case mutated, deleted:
		r.addChange(e)
	case collectionCreated, collectionDropped:
		if err := r.learnOf(ctx, e); err != nil {
			return err
		}
	}
	vb.Seqno, vb.SnapStart, vb.SnapEnd = e.SeqNo, e.snapStart, e.snapEnd
	// A document is only sure to have come once its snapshot is whole.
	vb.arrived = vb.arrived || vb.Seqno >= vb.goal && vb.Seqno == vb.SnapEnd || vb.SnapStart > vb.goal
	if r.touch(vb); len(r.out.arena) > mostArenaBytes {
		return r.flush()
	}
	return nil
}

// takeStock sends what has gathered, and concludes whatever is complete.
func (r *reader) takeStock(ctx context.Context) error {
	if !r.settled {
		r.finishRepairs(ctx)
		progress, copying := new(sdk.Progress), false
		r.settled = true
		for _, vb := range r.vbuckets {
			progress.Done, progress.Total = progress.Done+int64(min(vb.Seqno, vb.goal)), progress.Total+int64(vb.goal)
			copying = copying || vb.Repairing || vb.Copy != r.watch.PlannedCopy.Number || vb.Seqno < vb.Sent || !vb.arrived
			r.settled = r.settled && vb.isCurrent()
		}
		r.settled, r.out.progress = r.settled && !copying, progress
		if !copying && !r.roundDone {
			r.watch.PlannedCopy = copyPlan{Number: r.watch.PlannedCopy.Number}
			r.roundDone, r.out.positions[watchKey] = true, r.watch.encode()
		}
	}
	return r.flush()
}
