package flow

import (
	"context"
	"errors"
	"slices"

	"github.com/datastream-director/datastream/director/state"
	pb "github.com/datastream-director/datastream/plugins/proto"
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
	d := s.dependencies
	switch {
	case len(d.topics) > 0:
		d.standing.Primed = slices.DeleteFunc(d.standing.Primed, func(id uint64) bool { return d.topic(id) == nil })
		err = d.storeStanding(ctx)
	case d.standing.stored:
		for _, table := range state.JoinTables() {
			if err == nil {
				err = state.RemoveAll(ctx, s.store, table.Key(d.input))
			}
		}
	}
	if err == nil {
		s.backlog, err = openBacklog(ctx, s.conveyor)
	}
	return err
}

// askForJoins completes a read's start. Relations are primed between the place where the read starts and its first
// document, so an input that has no such place yet is read only until it has.
func (s *session) askForJoins(ctx context.Context, start *pb.Start) error {
	if err := s.prepareJoins(ctx); err != nil || s.dependencies == nil {
		return err
	}
	d := s.dependencies
	if start.Joined = d.watched(); len(start.Positions) == 0 && !s.again && len(d.standing.Primed) > 0 { // the input has been reset
		d.standing.Primed = nil
		if err := d.storeStanding(ctx); err != nil {
			return err
		}
	}
	for _, t := range d.unprimed() {
		if s.placing = len(start.Positions) == 0 && !s.again; s.placing {
			break
		}
		s.log.Info("reading the values of a relation, so that a delete can be traced", "namespace", t.namespace, "field", t.field)
		if err := d.renewMembers(ctx, t, s.ask); err != nil {
			return err
		}
		d.standing.Primed = append(d.standing.Primed, t.id)
		if err := d.storeStanding(ctx); err != nil {
			return err
		}
	}
	return nil
}

// withBacklog works on the backlog beside receive. If that comes to an end by itself, the backlog is emptied too.
// EndStream must make it return.
func (s *session) withBacklog(running, conveying context.Context, endStream func(), receive func() error) error {
	if s.backlog == nil || len(s.backlog.topics) == 0 {
		return receive()
	}
	working, stop := context.WithCancel(conveying)
	defer context.AfterFunc(running, stop)()
	failed := make(chan error, 1)
	go func() {
		err := s.backlog.work(working, conveying)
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
	last := newBatch(conveying, s.input.Name)
	last.stored = make(chan struct{})
	s.ordering.Lock()
	err := s.route(conveying, last)
	if s.ordering.Unlock(); err != nil {
		return err
	}
	select {
	case <-last.stored: // so every change that was read is in the backlog
		_ = s.backlog.moved.until(working, s.backlog.empty) // whoever ends it has the reason
	case <-working.Done():
	}
	return nil
}

// read runs sessions until one ends for another reason than its joins.
func (s *source) read(running, alive context.Context) error {
	for again := false; ; again = true {
		if err := (&session{conveyor: newConveyor(s), again: again}).run(running, alive); !errors.Is(err, errReadAgain) {
			return err
		}
	}
}
