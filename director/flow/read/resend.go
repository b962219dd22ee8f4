package read

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/datastream-director/datastream/director/flow/batch"
	"github.com/datastream-director/datastream/director/flow/lookup"
	"github.com/datastream-director/datastream/director/state"
	"github.com/datastream-director/datastream/plugins/record"
)

// Resend asks for some source documents to be read again and sent as they are now, or deleted if they are gone.
//
// It is exact because nothing else of the input is routed between the lookup and its result. What came before is
// older. What comes after may be older too, but is then followed by the changes that lead up to it.
type Resend struct {
	// Documents need only their namespaces and keys.
	Documents []record.Record
	// Whole says that they are complete, and go as they are with no lookup. The caller answers for their age.
	Whole bool
	// Overrides marks them as repairs.
	Overrides bool
	// Prepare, if set, comes before the lookup. All before it is delivered, and nothing else is routed meanwhile.
	Prepare func(context.Context) error
	// Produce, if set, makes processed batches to send too. All before it is delivered, and nothing else is routed meanwhile.
	Produce func(life context.Context) ([]*batch.Batch, error)
	// Only names the targets to send to. Nil is all.
	Only []string
	// Changes are stored once the documents are delivered.
	Changes state.Changes

	outcome chan error
}

// ErrInterrupted ends work that may be asked again of the input that runs next.
var ErrInterrupted = errors.New("the input was restarted meanwhile")

// Resend returns when the documents are delivered or have dead letters. After an error it may be called again, on
// the source that runs then. It holds up the input for one lookup, so ask for at most a thousand at a time.
func (s *Input) Resend(ctx context.Context, r Resend) error {
	if !s.Config.Traits.LooksUp && !r.Whole {
		return fmt.Errorf("input %s cannot read single documents again; run director resync", s.Config.Name)
	}
	var err error
	if r.Documents, err = s.Scope.OwnOf(ctx, r.Documents); err != nil {
		return err
	}
	r.outcome = make(chan error, 1)
	select {
	case s.resends <- &r:
	case <-s.Ended:
		return ErrInterrupted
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
func (s *Input) takeResends(ctx context.Context, serve func(*Resend)) (stop func()) {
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
	return c.takeResends(ctx, func(r *Resend) { c.serve(ctx, r) })
}

// resendBetweenReads gives each resend a conveyor of its own.
func (s *Input) resendBetweenReads(running, alive context.Context) (stop func()) {
	return s.takeResends(running, func(r *Resend) {
		c := newConveyor(s)
		_ = c.convey(alive, nil, func(ctx context.Context) error { // the resend learns of a failure by itself
			c.serve(ctx, r)
			return nil
		})
	})
}

// serve sees to it that the resend gets its outcome, at the latest when ctx ends.
func (c *conveyor) serve(ctx context.Context, r *Resend) {
	last := batch.NewMarker(ctx, c.Config.Name)
	last.Changes = r.Changes
	c.ordering.Lock()
	defer c.ordering.Unlock()
	if err := c.prepareFor(ctx, r); err != nil {
		r.outcome <- err
		return
	}
	// The documents get a version that is ahead of the stream, so what they join must be as new.
	fresh := lookup.NewFinder(c.Supervisor.Query)
	read := c.LookUp
	if r.Whole {
		read = func(_ context.Context, records []record.Record, visit func([]record.Record) error) error {
			return visit(records)
		}
	}
	err := read(ctx, r.Documents, func(records []record.Record) error {
		if r.Overrides {
			overriding(records)
		}
		for len(records) > 0 {
			b := batch.New(ctx, c.Config.Name)
			b.Repeated, b.Requested, b.Only = true, r.Only != nil, r.Only
			b.Records, records = c.cut(records)
			f := fresh
			fresh = f.After(nil)
			if err := c.routeWith(ctx, b, f); err != nil {
				return err
			}
		}
		return nil
	})
	var produced []*batch.Batch
	if err == nil && r.Produce != nil {
		if err = c.drain(ctx); err == nil {
			produced, err = r.Produce(ctx)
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

func (c *conveyor) prepareFor(ctx context.Context, r *Resend) error {
	if r.Prepare == nil {
		return nil
	}
	if err := c.drain(ctx); err != nil {
		return err
	}
	return r.Prepare(ctx)
}

// drain waits until all that has been routed is delivered.
func (c *conveyor) drain(ctx context.Context) error {
	marker := batch.NewMarker(ctx, c.Config.Name)
	if err := c.route(ctx, marker); err != nil {
		return err
	}
	return awaitMarker(ctx, marker)
}

func awaitMarker(ctx context.Context, marker *batch.Batch) error {
	if marker.AwaitStored(ctx) != nil {
		return ErrInterrupted
	}
	return nil
}

// LookUp has the input read documents, of which it needs the namespaces and keys, as they are now.
func (s *Input) LookUp(ctx context.Context, documents []record.Record, visit func([]record.Record) error) error {
	if len(documents) == 0 {
		return nil
	}
	positions, err := StoredPositions(ctx, s.Store, s.Config.Name)
	if err != nil {
		return err
	}
	return s.Supervisor.Lookup(ctx, documents, positions, visit)
}

// overriding marks records as repairs.
func overriding(records []record.Record) {
	for i := range records {
		if records[i].Extra == nil {
			records[i].Extra = new(record.Extra)
		}
		records[i].Extra.Overrides = true
	}
}
