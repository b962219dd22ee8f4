package flow

import (
	"context"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/datastream-director/datastream/director/state"
	pb "github.com/datastream-director/datastream/plugins/proto"
	"github.com/datastream-director/datastream/plugins/record"
)

// inFlightBytes bounds the batches of one input, or of one queue, that are not yet delivered. It lets each lane
// gather its next write while it makes one.
func inFlightBytes(targets outlets) int64 {
	const least, most, usualRecord = 8 << 20, 256 << 20, 2 << 10
	bytes := int64(least)
	for _, t := range targets {
		o := &t.target.Options
		bytes = max(bytes, 2*int64(o.Concurrency)*min(int64(o.MaxBytes), int64(o.BatchSize)*usualRecord))
	}
	return min(bytes, most)
}

// ledger sends batches to their targets' lanes, and stores what holds after each, strictly in order: a batch's
// changes are stored only when it and every batch before it are delivered.
type ledger struct {
	*shared
	outlets outlets
	limit   int64
	budget  *semaphore.Weighted
	batches chan *batch
	// stored is told the mark of the last batch whose changes are durable.
	stored func(mark uint64)
	// progress, if set, gets that of each delivered batch.
	progress *atomic.Pointer[pb.Progress]
}

// newLedger returns a ledger for batches to some targets. Stored may be nil if no batch has a mark.
func newLedger(s *shared, targets outlets, stored func(mark uint64)) *ledger {
	limit := inFlightBytes(targets)
	return &ledger{shared: s, outlets: targets, limit: limit, budget: semaphore.NewWeighted(limit), batches: make(chan *batch, 1024), stored: stored}
}

// send blocks while too much is in flight. Calls come from one goroutine, which ends with close.
func (l *ledger) send(ctx context.Context, b *batch) error {
	for _, s := range b.shipments {
		if len(s.records) == 1 && s.records[0].Op == record.Drop && s.link.Target.Mirrors() {
			if err := l.sweep(ctx, s); err != nil {
				return err
			}
			s.records = nil
		}
	}
	if b.size == 0 {
		b.size = b.weigh()
	}
	b.size = min(b.size, l.limit)
	if err := l.budget.Acquire(ctx, b.size); err != nil {
		return err
	}
	for _, s := range b.shipments {
		l.outlets[s.link.Target.Name].enqueue(s)
	}
	b.finish(1)
	select {
	case l.batches <- b:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (l *ledger) close() { close(l.batches) }

// run settles batches until the ledger is closed or ctx ends. Either way it stores what it has settled.
func (l *ledger) run(ctx context.Context) error {
	p := &page{ledger: l, timer: time.NewTimer(0)}
	defer p.timer.Stop()
	var next *batch
	for {
		incoming, delivered, due := l.batches, (chan struct{})(nil), p.timer.C
		if next != nil {
			incoming, delivered = nil, next.done
		}
		if !p.open {
			due = nil
		}
		var err error
		select {
		case b, ok := <-incoming:
			if next = b; !ok {
				return p.flush(ctx)
			}
		case <-delivered:
			err, next = p.settle(ctx, next), nil
		case <-due:
			err = p.flush(ctx)
		case <-ctx.Done():
			if err = p.flush(context.WithoutCancel(ctx)); err == nil {
				err = ctx.Err()
			}
		}
		if err != nil {
			return err
		}
	}
}

// page is what has been settled and not yet stored.
type page struct {
	*ledger
	open    bool
	changes state.Changes
	mark    uint64
	waiters []chan struct{}
	timer   *time.Timer
}

func (p *page) settle(ctx context.Context, b *batch) error {
	if len(b.letters) > 0 && p.letters.full() {
		if err := p.flush(ctx); err != nil {
			return err
		}
		if err := p.letters.awaitRoom(ctx); err != nil {
			return err
		}
	}
	if p.letters.settle(b, &p.changes); b.progress != nil {
		p.progress.Store(b.progress)
	}
	b.arrive()
	p.open, p.changes, p.mark = true, append(p.changes, b.changes...), max(p.mark, b.mark)
	if b.stored != nil {
		p.waiters = append(p.waiters, b.stored)
	}
	awaited := len(b.records) == 0 && len(b.changes) == 0 && b.mark > 0 // as is the last batch of a read
	b.received.Recycle()
	p.records.put(b.records)
	for _, s := range b.shipments {
		p.records.put(s.records)
	}
	if p.budget.Release(b.size); awaited {
		return p.flush(ctx)
	}
	return nil
}

func (p *page) flush(ctx context.Context) error {
	if err := p.store.Apply(ctx, p.changes.Latest()); err != nil {
		return err
	}
	if p.mark > 0 {
		p.stored(p.mark)
	}
	for _, stored := range p.waiters {
		close(stored)
	}
	p.open, p.changes, p.mark, p.waiters = false, nil, 0, nil
	p.timer.Reset(p.part.storeInterval())
	return nil
}
