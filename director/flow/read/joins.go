package read

import (
	"context"
	"time"

	"github.com/datastream-director/datastream/director/flow/batch"
	"github.com/datastream-director/datastream/director/flow/joins"
	"github.com/datastream-director/datastream/director/state"
	pb "github.com/datastream-director/datastream/plugins/proto"
	"github.com/datastream-director/datastream/plugins/record"
	"github.com/datastream-director/datastream/plugins/wait"
)

// prepareJoins readies the dependencies and the backlog for a read.
func (s *session) prepareJoins(ctx context.Context) (err error) {
	advice, err := joins.Advise(ctx, s.plan.Load().Input, s.Supervisor)
	if err != nil {
		return err
	}
	for _, line := range advice {
		s.Log.Warn(line)
	}
	if err := s.track(ctx); err != nil || s.dependencies == nil {
		return err
	}
	if err = s.dependencies.Tidy(ctx); err == nil {
		s.backlog, err = s.dependencies.OpenBacklog(ctx, s.Config, s.Supervisor.Query, &s.health.Meter.Backlog, &s.joinRounds)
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
	if start.Joined = d.Watched(); !unplaced {
		return d.Prime(ctx, s.Supervisor.Query)
	}
	err := d.Unprime(ctx)
	s.placing = !d.Primed()
	return err
}

// withBacklog works on the backlog beside receive. If that comes to an end by itself, the backlog is emptied too.
// EndStream must make it return.
func (s *session) withBacklog(running, conveying context.Context, endStream func(), receive func() error) error {
	if !s.dependencies.Any() {
		return receive()
	}
	working, stop := context.WithCancel(conveying)
	defer context.AfterFunc(running, stop)()
	failed := make(chan error, 1)
	go func() {
		err := s.backlog.Work(working, s.resender(working, conveying))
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
	last := batch.NewMarker(conveying, s.Config.Name)
	if err := s.submit(conveying, last); err != nil {
		return err
	}
	if last.AwaitStored(working) == nil { // so every change that was read is in the backlog
		_ = s.backlog.AwaitEmpty(working) // whoever ends it has the reason
	}
	return nil
}

// resender sends the backlog's documents, but for those that a relation has found in another shard. They live as long
// as conveying.
func (s *session) resender(working, conveying context.Context) joins.Resender {
	return func(documents []record.Record, changes state.Changes) (<-chan error, error) {
		documents, err := s.Scope.OwnOf(working, documents)
		if err != nil {
			return nil, err
		}
		r, began := &Resend{Documents: documents, Changes: changes, outcome: make(chan error, 1)}, time.Now()
		s.streaming.Store(false)
		if s.serve(conveying, r); s.streaming.Load() { // the stream has had to wait, and gets as long
			_ = wait.For(working, min(time.Since(began), time.Second)) // the backlog sees an end by itself
		}
		return r.outcome, nil
	}
}

// FollowsJoins reports whether documents are sent again now when what they join changes.
func (s *Input) FollowsJoins(ctx context.Context) (bool, error) {
	d, err := joins.Open(ctx, s.Store, s.Log, s.plan.Load().Input)
	return d.Any() && s.IsFollowing(), err
}

// AwaitJoins gives the flow the time to carry a change to a joined document, and reports whether it was enough:
// first for the change to reach the backlog, and then for the round under way and the next.
func (s *Input) AwaitJoins(ctx context.Context) (settled bool, err error) {
	const least, most, pollInterval = time.Second, time.Minute, 100 * time.Millisecond
	rounds, arrived := uint64(0), false
	for began := time.Now(); time.Since(began) < most && err == nil; err = wait.For(ctx, pollInterval) {
		if !arrived {
			rounds, arrived = s.joinRounds.Load(), (time.Since(began)-least).Seconds() > s.flight.Lag(time.Now())
		}
		if arrived && (s.health.Meter.Backlog.Load() == 0 || s.joinRounds.Load() >= rounds+2) {
			return true, nil
		}
	}
	return false, err
}
