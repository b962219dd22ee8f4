package flow

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/datastream-director/datastream/director/state"
	"github.com/datastream-director/datastream/plugins/record"
)

// resend asks for some source documents to be read again and sent as they are now, or deleted if they are gone.
//
// It is exact because nothing else of the input is routed between the lookup and its result. What came before is
// older. What comes after may be older too, but is then followed by the changes that lead up to it.
type resend struct {
	// documents need only their namespaces and keys.
	documents []record.Record
	// whole says that they are complete, and go as they are with no lookup. The caller answers for their age.
	whole bool
	// overrides marks them as repairs.
	overrides bool
	// produce, if set, makes processed batches to send too. All before it is delivered, and nothing else is routed meanwhile.
	produce func(life context.Context) ([]*batch, error)
	// only names the targets to send to. Nil is all.
	only []string
	// changes are stored once the documents are delivered.
	changes state.Changes

	outcome chan error
}

var errInterrupted = errors.New("the input was restarted meanwhile")

// resend returns when the documents are delivered or have dead letters. After an error it may be called again, on
// the source that runs then. It holds up the input for one lookup, so ask for at most a thousand at a time.
func (s *source) resend(ctx context.Context, r resend) error {
	if !s.input.Traits.LooksUp && !r.whole {
		return fmt.Errorf("input %s cannot read single documents again; run director resync", s.input.Name)
	}
	var err error
	if r.documents, err = s.part.ownOf(ctx, r.documents); err != nil {
		return err
	}
	r.outcome = make(chan error, 1)
	select {
	case s.resends <- &r:
	case <-s.ended:
		return errInterrupted
	case <-ctx.Done():
		return ctx.Err()
	}
	select {
	case err := <-r.outcome:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// takeResends passes each resend to serve, until ctx ends or stop is called.
func (s *source) takeResends(ctx context.Context, serve func(*resend)) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var taking sync.WaitGroup
	taking.Go(func() {
		for {
			select {
			case r := <-s.resends:
				serve(r)
			case <-ctx.Done():
				return
			}
		}
	})
	return func() { cancel(); taking.Wait() }
}

// serveResends puts resends among the batches of a read.
func (c *conveyor) serveResends(ctx context.Context) (stop func()) {
	return c.takeResends(ctx, func(r *resend) { c.serve(ctx, r) })
}

// resendBetweenReads gives each resend a conveyor of its own.
func (s *source) resendBetweenReads(running, alive context.Context) (stop func()) {
	return s.takeResends(running, func(r *resend) {
		c := newConveyor(s)
		_ = c.convey(alive, nil, func(ctx context.Context) error { // the resend learns of a failure by itself
			c.serve(ctx, r)
			return nil
		})
	})
}

// serve sees to it that the resend gets its outcome, at the latest when ctx ends.
func (c *conveyor) serve(ctx context.Context, r *resend) {
	last := newMarker(ctx, c.input.Name)
	last.changes = r.changes
	c.ordering.Lock()
	defer c.ordering.Unlock()
	// The documents get a version that is ahead of the stream, so what they join must be as new.
	fresh := newFinder(c.supervisor.Query)
	read := c.lookUp
	if r.whole {
		read = func(_ context.Context, records []record.Record, visit func([]record.Record) error) error {
			return visit(records)
		}
	}
	err := read(ctx, r.documents, func(records []record.Record) error {
		if r.overrides {
			overriding(records)
		}
		for len(records) > 0 {
			b := newBatch(ctx, c.input.Name)
			b.repeated, b.requested, b.only = true, r.only != nil, r.only
			b.records, records = c.cut(records)
			f := fresh
			fresh = f.after(nil)
			if err := c.routeWith(ctx, b, f); err != nil {
				return err
			}
		}
		return nil
	})
	var produced []*batch
	if err == nil && r.produce != nil {
		if err = c.drain(ctx); err == nil {
			produced, err = r.produce(ctx)
		}
	}
	for _, b := range append(produced, last) {
		if err == nil {
			err = c.route(ctx, b)
		}
	}
	if err != nil {
		r.outcome <- err
		return
	}
	go func() { r.outcome <- awaitMarker(ctx, last) }()
}

// drain waits until all that has been routed is delivered.
func (c *conveyor) drain(ctx context.Context) error {
	marker := newMarker(ctx, c.input.Name)
	if err := c.route(ctx, marker); err != nil {
		return err
	}
	return awaitMarker(ctx, marker)
}

func awaitMarker(ctx context.Context, marker *batch) error {
	if marker.awaitStored(ctx) != nil {
		return errInterrupted
	}
	return nil
}

// lookUp has the input read documents, of which it needs the namespaces and keys, as they are now.
func (s *source) lookUp(ctx context.Context, documents []record.Record, visit func([]record.Record) error) error {
	if len(documents) == 0 {
		return nil
	}
	positions, err := storedPositions(ctx, s.store, s.input.Name)
	if err != nil {
		return err
	}
	return s.supervisor.Lookup(ctx, documents, positions, visit)
}
