package flow

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/datastream-director/datastream/director/config"
	"github.com/datastream-director/datastream/director/host"
	pb "github.com/datastream-director/datastream/plugins/proto"
	"github.com/datastream-director/datastream/plugins/wait"
)

// inputEnv is what an input needs of its engine.
type inputEnv struct {
	*shared
	meters *meters
	taps   *taps
	// idle, if set, reports the inputs that are started only to serve commands.
	idle         func(*config.Input) bool
	engineStatus func() Status
	// changed is notified when an input ends by itself.
	changed *signal
	// pruneTarget removes from a target what the input's source no longer holds.
	pruneTarget func(ctx context.Context, s *source, target string, d debt) error
}

// source is a running input.
type source struct {
	*inputEnv
	*task
	input      *config.Input // as it was started; the plan has the latest pipelines
	supervisor *host.Supervisor
	log        *slog.Logger
	health     *health
	// outlets are those that it feeds, under any plan.
	outlets   outlets
	plan      atomic.Pointer[plan]
	progress  atomic.Pointer[pb.Progress]
	flight    flight
	resends   chan *resend
	debts     *debts
	witnesses witnesses
	// joinRounds counts the rounds that the backlog has finished.
	joinRounds atomic.Uint64
	// turn is held by a read or an audit of an input that does not follow.
	turn *semaphore.Weighted
	// outcome is set when the input has ended by itself, to the error that stopped it or to nil.
	outcome atomic.Pointer[error]
}

// startSource reads an input until it is finished. Running has at least the targets that it feeds.
func startSource(env *inputEnv, p *plan, supervisor *host.Supervisor, running outlets, log *slog.Logger) *source {
	name := p.input.Name
	s := &source{
		inputEnv: env, input: p.input, supervisor: supervisor, log: log, outlets: outlets{},
		resends: make(chan *resend), debts: newDebts(env.store, name), turn: semaphore.NewWeighted(1),
	}
	for _, l := range p.links {
		s.outlets[l.Target.Name] = running[l.Target.Name]
	}
	s.flight.meter = env.meters.of(pb.KindInput, name)
	s.health = newHealth(log, s.flight.meter, reading)
	s.plan.Store(p)
	s.task = startTask(s.run)
	return s
}

// canTakeOn reports whether the read under way would be the same for another config of the input.
func (s *source) canTakeOn(in *config.Input) bool {
	before := s.plan.Load().input
	return !s.failed() && before.Options == in.Options && sameTopics(before, in) && wantsChanged(before) == wantsChanged(in) && wantsMeta(before) == wantsMeta(in) &&
		slices.EqualFunc(before.Links, in.Links, func(a, b *config.Link) bool {
			earlier, now := servedTargetOf(a), servedTargetOf(b)
			return a.Target.Name == b.Target.Name && earlier.covers(now) && now.covers(earlier)
		})
}

// takeOn routes the next batches by a plan for which canTakeOn holds.
func (s *source) takeOn(p *plan) {
	for i, before := range s.plan.Swap(p).links {
		if p.input.Traits.Changes && before.Logic != p.links[i].Logic {
			s.logEdit(before.Target.Name)
		}
	}
}

// currentPlan returns the latest plan.
func (s *source) currentPlan() *plan { return s.plan.Load() }

// blocked reports whether a plugin on the way is failing.
func (s *source) blocked() bool {
	for _, o := range s.outlets {
		if o.health.failing() {
			return true
		}
	}
	return s.plan.Load().blocked()
}

func (s *source) run(running, alive context.Context) {
	watching, stopWatching := context.WithCancel(running)
	var watchers sync.WaitGroup
	watchers.Go(func() {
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
		watchers.Wait()
		return
	}
	watchers.Go(func() { s.showStatus(watching) })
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
		err = atNextTick(running, s.store, &s.input.Component, &s.health.meter.nextRun, time.Unix(0, 0), read)
	}
	stopWatching()
	watchers.Wait()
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
