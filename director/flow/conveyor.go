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
	c := &conveyor{source: s, finder: newFinder(s.supervisor.Query), ahead: semaphore.NewWeighted(aheadBytes()), routing: make(chan *routing, 256), met: map[meeting]bool{}}
	if s.plan.Load().hasJoins() {
		c.swell.suspect()
	}
	return c
}

// track opens the dependencies, unless that has been done.
func (c *conveyor) track(ctx context.Context) (err error) {
	if !c.tracking {
		c.tracking = true
		c.dependencies, err = openDependencies(ctx, c.store, c.log, c.plan.Load().input)
	}
	return err
}

// convey delivers what feed hands to route, even if feed then fails. Stored is as for the ledger.
func (c *conveyor) convey(alive context.Context, stored func(mark uint64), feed func(context.Context) error) error {
	defer c.flight.abandon()
	group, ctx := errgroup.WithContext(alive)
	l := newLedger(c.shared, c.outlets, stored)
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

// submit is route for a caller that has just one batch.
func (c *conveyor) submit(ctx context.Context, b *batch) error {
	c.ordering.Lock()
	defer c.ordering.Unlock()
	return c.route(ctx, b)
}

// route starts a batch on its way. It blocks while too much is ahead of it.
func (c *conveyor) route(ctx context.Context, b *batch) error {
	f := c.finder
	c.finder = f.after(b.joined)
	return c.routeWith(ctx, b, f)
}

// routeWith takes the joined documents from a finder of the caller's.
func (c *conveyor) routeWith(ctx context.Context, b *batch, f *finder) error {
	const worthAGoroutine = 32
	r := &routing{batch: b, received: min(c.swell.weigh(b.records), aheadBytes()), routed: make(chan struct{})}
	if err := c.ahead.Acquire(ctx, r.received); err != nil {
		return err
	}
	if !b.processed {
		c.flight.depart(b)
	}
	p, o := c.plan.Load(), routeOptions{finder: f, meters: c.meters, taps: c.taps.all()}
	work := func() {
		defer close(r.routed)
		if b.processed {
			return
		}
		if r.err = p.route(ctx, b, o); r.err == nil {
			c.swell.learn(b)
		}
	}
	if len(b.records) < worthAGoroutine && !p.hasJoins() {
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
	d, err := newDispatcher(ctx, c.store, c.input.Name, c.plan.Load().links, c.outlets, l.send)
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
