package flow

import (
	"cmp"
	"context"
	"runtime"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"
)

// conveyor routes an input's batches in parallel, and dispatches them in order. An input has one at a time.
type conveyor struct {
	*source
	// ordering is held to call route.
	ordering sync.Mutex
	finder   *finder
	ask      asker
	swell    swell
	// streaming is set whenever the input has sent something, which tells the backlog to make way.
	streaming atomic.Bool
	// dependencies is nil if there are none to keep, and until tracking is set.
	dependencies *dependencies
	tracking     bool
	// ahead bounds the bytes that have been received and not yet dispatched.
	ahead   *semaphore.Weighted
	routing chan *routing
	routers sync.WaitGroup
	met     map[meeting]bool
}

// routing is a batch that is being routed.
type routing struct {
	*batch
	received int64
	routed   chan struct{}
	err      error
}

func aheadBytes() int64 { return int64(min(runtime.GOMAXPROCS(0)+1, 16)) << 20 }

func newConveyor(s *source) *conveyor {
	ask := askInput(s.supervisor)
	c := &conveyor{source: s, ask: ask, finder: newFinder(ask), ahead: semaphore.NewWeighted(aheadBytes()), routing: make(chan *routing, 256), met: map[meeting]bool{}}
	if len(s.plan.Load().joins) > 0 {
		c.swell.suspect()
	}
	return c
}

// track opens the dependencies, unless that has been done.
func (c *conveyor) track(ctx context.Context) (err error) {
	if !c.tracking {
		c.tracking = true
		c.dependencies, err = openDependencies(ctx, c.source)
	}
	return err
}

// convey delivers what feed hands to route, even if feed then fails. Stored is as for the ledger.
func (c *conveyor) convey(alive context.Context, stored func(mark uint64), feed func(context.Context) error) error {
	defer c.flight.abandon()
	group, ctx := errgroup.WithContext(alive)
	l := newLedger(c.shared, inFlightBytes(c.plan.Load().links...), stored)
	l.progress = &c.progress
	group.Go(func() error { return l.run(ctx) })
	group.Go(func() error {
		defer l.close()
		return c.dispatch(ctx, l)
	})
	err := feed(ctx)
	close(c.routing)
	defer c.routers.Wait()
	return cmp.Or(group.Wait(), err)
}

func (c *conveyor) route(ctx context.Context, b *batch) error {
	const worthAGoroutine = 32
	r := &routing{batch: b, received: min(c.swell.weigh(b.records), aheadBytes()), routed: make(chan struct{})}
	if err := c.ahead.Acquire(ctx, r.received); err != nil {
		return err
	}
	if !b.processed {
		c.flight.depart(b)
	}
	if b.finder == nil {
		b.finder, c.finder = c.finder, c.finder.after(b.joined)
	}
	p := c.plan.Load()
	work := func() {
		defer close(r.routed)
		if b.processed {
			return
		}
		if r.err = p.route(ctx, b); r.err == nil {
			c.swell.learn(b)
		}
	}
	if len(b.records) < worthAGoroutine && len(p.joins) == 0 {
		work()
	} else {
		c.routers.Go(work)
	}
	select {
	case c.routing <- r:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// dispatch takes the routed batches in order. Those that have gathered go together, to share their writes to the store.
func (c *conveyor) dispatch(ctx context.Context, l *ledger) error {
	d, err := newDispatcher(ctx, c.store, c.plan.Load(), l.send)
	if err == nil {
		err = c.track(ctx)
	}
	if err != nil {
		return err
	}
	d.dependencies = c.dependencies
	var group []*batch
	var received int64
	for r := range c.routing {
		if <-r.routed; r.err != nil {
			return r.err
		}
		if group, received = append(group, r.batch), received+r.received; len(c.routing) > 0 && received < aheadBytes()/2 {
			continue
		}
		if err := c.announce(ctx, group); err != nil {
			return err
		}
		if err := d.dispatch(ctx, group); err != nil {
			return err
		}
		c.ahead.Release(received)
		clear(group)
		group, received = group[:0], 0
	}
	return nil
}
