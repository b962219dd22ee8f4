package read

import (
	"cmp"
	"context"
	"runtime"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"github.com/datastream-director/datastream/director/flow/batch"
	"github.com/datastream-director/datastream/director/flow/deliver"
	"github.com/datastream-director/datastream/director/flow/dispatch"
	"github.com/datastream-director/datastream/director/flow/joins"
	"github.com/datastream-director/datastream/director/flow/lookup"
	"github.com/datastream-director/datastream/director/flow/route"
)

// conveyor routes an input's batches in parallel, and dispatches them in order. An input has one at a time.
type conveyor struct {
	*Input
	// ordering is held to call route.
	ordering sync.Mutex
	finder   *lookup.Finder
	weight   joinedWeight
	// streaming is set whenever the input has sent something, which tells the backlog to make way.
	streaming atomic.Bool
	// dependencies is nil if there are none to keep, and until tracking is set.
	dependencies *joins.Dependencies
	tracking     bool
	// ahead bounds the bytes that have been received and not yet dispatched.
	ahead   *semaphore.Weighted
	routing chan *routing
	routers sync.WaitGroup
	met     map[meeting]bool
}

// routing is a batch that is being routed.
type routing struct {
	*batch.Batch
	received int64
	routed   chan struct{}
	err      error
}

func aheadBytes() int64 { return int64(min(runtime.GOMAXPROCS(0)+1, 16)) << 20 }

func newConveyor(s *Input) *conveyor {
	c := &conveyor{Input: s, finder: lookup.NewFinder(s.Supervisor.Query), ahead: semaphore.NewWeighted(aheadBytes()), routing: make(chan *routing, 256), met: map[meeting]bool{}}
	if s.plan.Load().HasJoins() {
		c.weight.suspect()
	}
	return c
}

// track opens the dependencies, unless that has been done.
func (c *conveyor) track(ctx context.Context) (err error) {
	if !c.tracking {
		c.tracking = true
		c.dependencies, err = joins.Open(ctx, c.Store, c.Log, c.plan.Load().Input)
	}
	return err
}

// convey delivers what feed hands to route, even if feed then fails. Stored is as for the ledger.
func (c *conveyor) convey(alive context.Context, stored func(mark uint64), feed func(context.Context) error) error {
	defer c.flight.Abandon()
	group, ctx := errgroup.WithContext(alive)
	l := deliver.NewLedger(c.Shared, c.Targets, stored)
	l.Progress = &c.CopyProgress
	group.Go(func() error { return l.Run(ctx) })
	group.Go(func() error {
		defer l.Close()
		return c.dispatch(ctx, l)
	})
	err := feed(ctx)
	close(c.routing)
	defer c.routers.Wait()
	return cmp.Or(group.Wait(), err)
}

// submit is route for a caller that has just one batch.
func (c *conveyor) submit(ctx context.Context, b *batch.Batch) error {
	c.ordering.Lock()
	defer c.ordering.Unlock()
	return c.route(ctx, b)
}

// route starts a batch on its way. It blocks while too much is ahead of it.
func (c *conveyor) route(ctx context.Context, b *batch.Batch) error {
	f := c.finder
	c.finder = f.After(b.Joined)
	return c.routeWith(ctx, b, f)
}

// routeWith takes the joined documents from a finder of the caller's.
func (c *conveyor) routeWith(ctx context.Context, b *batch.Batch, f *lookup.Finder) error {
	const worthAGoroutine = 32
	r := &routing{Batch: b, received: min(c.weight.weigh(b.Records), aheadBytes()), routed: make(chan struct{})}
	if err := c.ahead.Acquire(ctx, r.received); err != nil {
		return err
	}
	if !b.Processed {
		c.flight.Depart(b)
	}
	p, o := c.plan.Load(), route.Options{Finder: f, Meters: c.Meters, Taps: c.Taps.All()}
	work := func() {
		defer close(r.routed)
		if b.Processed {
			return
		}
		if r.err = p.Route(ctx, b, o); r.err == nil {
			c.weight.learn(b)
		}
	}
	if len(b.Records) < worthAGoroutine && !p.HasJoins() {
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
func (c *conveyor) dispatch(ctx context.Context, l *deliver.Ledger) error {
	d, err := dispatch.New(ctx, c.Store, c.Config.Name, c.plan.Load().Links, c.Targets, l.Send)
	if err == nil {
		err = c.track(ctx)
	}
	if err != nil {
		return err
	}
	d.Dependencies = c.dependencies
	var group []*batch.Batch
	var received int64
	for r := range c.routing {
		if <-r.routed; r.err != nil {
			return r.err
		}
		if group, received = append(group, r.Batch), received+r.received; len(c.routing) > 0 && received < aheadBytes()/2 {
			continue
		}
		if err := c.announce(ctx, group); err != nil {
			return err
		}
		if err := d.Dispatch(ctx, group); err != nil {
			return err
		}
		c.ahead.Release(received)
		clear(group)
		group, received = group[:0], 0
	}
	return nil
}
