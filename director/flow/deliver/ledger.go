package deliver

import (
	"context"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/datastream-director/datastream/director/flow/batch"
	"github.com/datastream-director/datastream/director/state"
	pb "github.com/datastream-director/datastream/plugins/proto"
	"github.com/datastream-director/datastream/plugins/record"
)

// inFlightBytes bounds the batches of one input, or of one queue, that are not yet delivered. It lets each lane
// gather its next write while it makes one.
func inFlightBytes(targets Targets) int64 {
	const least, most, usualRecord = 8 << 20, 256 << 20, 2 << 10
	bytes := int64(least)
	for _, t := range targets {
		o := &t.Config.Options
		bytes = max(bytes, 2*int64(o.Concurrency)*min(int64(o.MaxBytes), int64(o.BatchSize)*usualRecord))
	}
	return min(bytes, most)
}

// Ledger sends batches to their targets' lanes, and stores what holds after each, strictly in order: a batch's
// changes are stored only when it and every batch before it are delivered.
type Ledger struct {
	*Shared
	targets Targets
	limit   int64
	budget  *semaphore.Weighted
	batches chan *batch.Batch
	// stored is told the mark of the last batch whose changes are durable.
	stored func(mark uint64)
	// Progress, if set, gets that of each delivered batch.
	Progress *atomic.Pointer[pb.Progress]
}

// NewLedger returns a ledger for batches to some targets. Stored may be nil if no batch has a mark.
func NewLedger(s *Shared, targets Targets, stored func(mark uint64)) *Ledger {
	limit := inFlightBytes(targets)
	return &Ledger{Shared: s, targets: targets, limit: limit, budget: semaphore.NewWeighted(limit), batches: make(chan *batch.Batch, 1024), stored: stored}
}

// Send blocks while too much is in flight. Calls come from one goroutine, which ends with Close.
func (l *Ledger) Send(ctx context.Context, b *batch.Batch) error {
	for _, s := range b.Shipments {
		if len(s.Records) == 1 && s.Records[0].Op == record.Drop && s.Link.Target.Mirrors() {
			if err := l.sweep(ctx, s); err != nil {
				return err
			}
			s.Records = nil
		}
	}
	if b.Size == 0 {
		b.Size = b.Weigh()
	}
	b.Size = min(b.Size, l.limit)
	if err := l.budget.Acquire(ctx, b.Size); err != nil {
		return err
	}
	for _, s := range b.Shipments {
		l.targets[s.Link.Target.Name].distribute(s)
	}
	b.Finish(1)
	select {
	case l.batches <- b:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Close has Run return once all that was sent is stored.
func (l *Ledger) Close() { close(l.batches) }

// Run settles batches until the ledger is closed or ctx ends. Either way it stores what it has settled.
func (l *Ledger) Run(ctx context.Context) error {
	p := &page{Ledger: l, timer: time.NewTimer(0)}
	defer p.timer.Stop()
	var next *batch.Batch
	for {
		incoming, delivered, due := l.batches, (chan struct{})(nil), p.timer.C
		if next != nil {
			incoming, delivered = nil, next.Done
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
	*Ledger
	open    bool
	changes state.Changes
	mark    uint64
	waiters []chan struct{}
	timer   *time.Timer
}

func (p *page) settle(ctx context.Context, b *batch.Batch) error {
	if len(b.Letters) > 0 && p.Letters.Full() {
		if err := p.flush(ctx); err != nil {
			return err
		}
		if err := p.Letters.AwaitRoom(ctx); err != nil {
			return err
		}
	}
	if p.Letters.Settle(b, &p.changes); b.Progress != nil {
		p.Progress.Store(b.Progress)
	}
	b.Arrive()
	p.open, p.changes, p.mark = true, append(p.changes, b.Changes...), max(p.mark, b.Mark)
	if b.Stored != nil {
		p.waiters = append(p.waiters, b.Stored)
	}
	awaited := len(b.Records) == 0 && len(b.Changes) == 0 && b.Mark > 0 // as is the last batch of a read
	b.Received.Recycle()
	p.Records.Put(b.Records)
	for _, s := range b.Shipments {
		p.Records.Put(s.Records)
	}
	if p.budget.Release(b.Size); awaited {
		return p.flush(ctx)
	}
	return nil
}

func (p *page) flush(ctx context.Context) error {
	if err := p.Store.Apply(ctx, p.changes.Latest()); err != nil {
		return err
	}
	if p.mark > 0 {
		p.stored(p.mark)
	}
	for _, stored := range p.waiters {
		close(stored)
	}
	p.open, p.changes, p.mark, p.waiters = false, nil, 0, nil
	p.timer.Reset(p.Scope.StoreInterval())
	return nil
}
