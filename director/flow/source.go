package flow

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/datastream-director/datastream/director/config"
	"github.com/datastream-director/datastream/director/host"
	pb "github.com/datastream-director/datastream/plugins/proto"
	"github.com/datastream-director/datastream/plugins/wait"
)

// source is a running input.
type source struct {
	*shared
	*task
	input      *config.Input // as it was started; the plan has the latest pipelines
	supervisor *host.Supervisor
	log        *slog.Logger
	health     *health
	plan       atomic.Pointer[plan]
	progress   atomic.Pointer[pb.Progress]
	flight     flight
	resends    chan *resend
	debts      debts
	witnesses  witnesses
	// joinRounds counts the rounds that the backlog has finished.
	joinRounds atomic.Uint64
	// turn is held by a read or an audit of an input that does not follow.
	turn *semaphore.Weighted
	// outcome is set when the input has ended by itself, to the error that stopped it or to nil.
	outcome atomic.Pointer[error]
}

func startSource(s *shared, p *plan, supervisor *host.Supervisor) *source {
	src := &source{shared: s, input: p.input, supervisor: supervisor, log: s.logOf(&p.input.Component, false), resends: make(chan *resend)}
	src.flight.shared, src.flight.meter = s, s.meters.of(pb.KindInput, p.input.Name)
	src.health = newHealth(src.log, src.flight.meter, reading)
	src.debts.store, src.debts.input, src.turn = s.store, p.input.Name, semaphore.NewWeighted(1)
	src.plan.Store(p)
	src.task = startTask(src.run)
	return src
}

func (s *source) run(running, alive context.Context) {
	watching, stopWatching := context.WithCancel(running)
	var monitor sync.WaitGroup
	monitor.Go(func() {
		if wait.For(watching, checkInterval) == nil { // until then, reading tells more
			s.health.monitor(watching, s.supervisor)
		}
	})
	stopResending := s.resendBetweenReads(running, alive)
	defer func() {
		<-running.Done()
		stopResending()
	}()
	if s.idle != nil && s.idle(s.input) {
		<-running.Done()
		stopWatching()
		monitor.Wait()
		return
	}
	monitor.Go(func() { s.showStatus(watching) })
	read := func() error {
		return s.readAndPrune(running, func(reading context.Context) error {
			stopResending()
			defer func() { stopResending = s.resendBetweenReads(running, alive) }()
			return s.readToEnd(reading, alive)
		})
	}
	var err error
	if s.input.Schedule == nil || s.once {
		err = read()
	}
	for s.input.Schedule != nil && !s.once && err == nil {
		s.health.report(reading, nil)
		err = s.atNextTick(running, &s.input.Component, time.Unix(0, 0), read)
	}
	stopWatching()
	monitor.Wait()
	switch {
	case running.Err() != nil:
		return
	case err != nil:
		s.health.stopped(err)
		s.log.Error("the input has stopped", "error", err)
	case !s.once:
		s.log.Info("the input has no more records")
	}
	s.outcome.Store(&err)
	s.changed.notify()
}

// readToEnd reads until the input has no more. After a failure it reads again from the stored positions.
func (s *source) readToEnd(running, alive context.Context) error {
	for pause := newPause(); ; {
		began := time.Now()
		err := s.read(running, alive)
		if err == nil || errors.Is(err, host.ErrFatal) || running.Err() != nil {
			return err
		}
		if s.health.report(reading, err); time.Since(began) > checkInterval {
			pause.Reset()
		}
		if err := wait.For(running, pause.NextBackOff()); err != nil {
			return err
		}
	}
}

// trouble returns why the input is not working, or nil.
func (s *source) trouble() error {
	if outcome := s.outcome.Load(); outcome != nil {
		return *outcome
	}
	return s.health.trouble()
}

func (s *source) failed() bool { return s.outcome.Load() != nil && s.trouble() != nil }
