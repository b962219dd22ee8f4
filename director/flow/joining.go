package flow

import (
	"context"
	"errors"
	"time"

	"github.com/datastream-director/datastream/director/state"
	pb "github.com/datastream-director/datastream/plugins/proto"
	"github.com/datastream-director/datastream/plugins/record"
	"github.com/datastream-director/datastream/plugins/wait"
)

// prepareJoins readies the dependencies and the backlog for a read.
func (s *session) prepareJoins(ctx context.Context) (err error) {
	advice, err := AdviseOnJoins(ctx, s.plan.Load().input, s.supervisor)
	if err != nil {
		return err
	}
	for _, line := range advice {
		s.log.Warn(line)
	}
	if err := s.track(ctx); err != nil || s.dependencies == nil {
		return err
	}
	if err = s.dependencies.tidy(ctx); err == nil {
		s.backlog, err = s.dependencies.openBacklog(ctx, s.input, s.supervisor.Query, &s.health.meter.backlog, &s.joinRounds)
	}
	return err
}

// askForJoins completes a read's start. Relations are primed between the place where the read starts and its first
// document, so an input that has no such place yet is read only until it has.
func (s *session) askForJoins(ctx context.Context, start *pb.Start) error {
	if err := s.prepareJoins(ctx); err != nil || s.dependencies == nil {
		return err
	}
	d, unplaced := s.dependencies, len(start.Positions) == 0 && !s.again
	if start.Joined = d.watched(); !unplaced {
		return d.prime(ctx, s.supervisor.Query)
	}
	err := d.unprime(ctx)
	s.placing = !d.primed()
	return err
}

// withBacklog works on the backlog beside receive. If that comes to an end by itself, the backlog is emptied too.
// EndStream must make it return.
func (s *session) withBacklog(running, conveying context.Context, endStream func(), receive func() error) error {
	if !s.dependencies.any() {
		return receive()
	}
	working, stop := context.WithCancel(conveying)
	defer context.AfterFunc(running, stop)()
	failed := make(chan error, 1)
	go func() {
		err := s.backlog.work(working, s.resender(working, conveying))
		if working.Err() != nil {
			err = nil
		} else {
			stop()
			endStream()
		}
		failed <- err
	}()
	err := receive()
	if err == nil && working.Err() == nil {
		err = s.awaitBacklog(working, conveying)
	}
	stop()
	if failure := <-failed; failure != nil {
		return failure
	}
	return err
}

func (s *session) awaitBacklog(working, conveying context.Context) error {
	last := newMarker(conveying, s.input.Name)
	if err := s.submit(conveying, last); err != nil {
		return err
	}
	if last.awaitStored(working) == nil { // so every change that was read is in the backlog
		_ = s.backlog.awaitEmpty(working) // whoever ends it has the reason
	}
	return nil
}

// resender sends the backlog's documents, but for those that a relation has found in another shard. They live as long
// as conveying.
func (s *session) resender(working, conveying context.Context) resender {
	return func(documents []record.Record, changes state.Changes) (<-chan error, error) {
		documents, err := s.part.ownOf(working, documents)
		if err != nil {
			return nil, err
		}
		r, began := &resend{documents: documents, changes: changes, outcome: make(chan error, 1)}, time.Now()
		s.streaming.Store(false)
		if s.serve(conveying, r); s.streaming.Load() { // the stream has had to wait, and gets as long
			_ = wait.For(working, min(time.Since(began), time.Second)) // the backlog sees an end by itself
		}
		return r.outcome, nil
	}
}

// followsJoins reports whether documents are sent again now when what they join changes.
func (s *source) followsJoins(ctx context.Context) (bool, error) {
	d, err := openDependencies(ctx, s.store, s.log, s.plan.Load().input)
	return d.any() && s.isFollowing(), err
}

// awaitJoins gives the flow the time to carry a change to a joined document, and reports whether it was enough:
// first for the change to reach the backlog, and then for the round under way and the next.
func (s *source) awaitJoins(ctx context.Context) (settled bool, err error) {
	const least, most, pollInterval = time.Second, time.Minute, 100 * time.Millisecond
	rounds, arrived := uint64(0), false
	for began := time.Now(); time.Since(began) < most && err == nil; err = wait.For(ctx, pollInterval) {
		if !arrived {
			rounds, arrived = s.joinRounds.Load(), (time.Since(began)-least).Seconds() > s.flight.lag(time.Now())
		}
		if arrived && (s.health.meter.backlog.Load() == 0 || s.joinRounds.Load() >= rounds+2) {
			return true, nil
		}
	}
	return false, err
}

// read runs sessions until one ends for another reason than its joins.
func (s *source) read(running, alive context.Context) error {
	for again := false; ; again = true {
		if err := (&session{conveyor: newConveyor(s), again: again}).run(running, alive); !errors.Is(err, errReadAgain) {
			return err
		}
	}
}
