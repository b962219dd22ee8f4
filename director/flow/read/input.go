// Package read runs inputs. Start at [Start]: an [Input] runs one session after another, each of which is one Read of
// its plugin. A session cuts what it receives into batches, and its conveyor routes them in parallel and dispatches
// them in order. A [Resend] puts documents among them that are to be sent again.
package read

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
	"github.com/datastream-director/datastream/director/flow/batch"
	"github.com/datastream-director/datastream/director/flow/copies"
	"github.com/datastream-director/datastream/director/flow/deliver"
	"github.com/datastream-director/datastream/director/flow/joins"
	"github.com/datastream-director/datastream/director/flow/monitor"
	"github.com/datastream-director/datastream/director/flow/route"
	"github.com/datastream-director/datastream/director/flow/tap"
	"github.com/datastream-director/datastream/director/flow/task"
	"github.com/datastream-director/datastream/director/host"
	pb "github.com/datastream-director/datastream/plugins/proto"
	"github.com/datastream-director/datastream/plugins/wait"
)

// Env is what an input needs of its engine.
type Env struct {
	*deliver.Shared
	Meters *monitor.Meters
	Taps   *tap.Set
	// Idle, if set, reports the inputs that are started only to serve commands.
	Idle         func(*config.Input) bool
	EngineStatus func() monitor.Status
	// Changed is notified when an input ends by itself.
	Changed *task.Signal
	// PruneTarget removes from a target what the input's source no longer holds.
	PruneTarget func(ctx context.Context, s *Input, target string, d copies.Pruning) error
}

// Input is a running input.
type Input struct {
	*Env
	*task.Task
	Config     *config.Input // as it was started; the plan has the latest pipelines
	Supervisor *host.Supervisor
	Log        *slog.Logger
	health     *monitor.Health
	// Targets are those that it feeds, under any plan.
	Targets      deliver.Targets
	plan         atomic.Pointer[route.Plan]
	CopyProgress atomic.Pointer[pb.Progress]
	flight       batch.Flight
	resends      chan *Resend
	Prunings     *copies.Prunings
	witnesses    witnesses
	// joinRounds counts the rounds that the backlog has finished.
	joinRounds atomic.Uint64
	// turn is held by a read or an audit of an input that does not follow.
	turn *semaphore.Weighted
	// Outcome is set when the input has ended by itself, to the error that stopped it or to nil.
	Outcome atomic.Pointer[error]
}

// Start reads an input until it is finished. Running has at least the targets that it feeds.
func Start(env *Env, p *route.Plan, supervisor *host.Supervisor, running deliver.Targets, log *slog.Logger) *Input {
	name := p.Input.Name
	s := &Input{
		Env: env, Config: p.Input, Supervisor: supervisor, Log: log, Targets: deliver.Targets{},
		resends: make(chan *Resend), Prunings: copies.NewPrunings(env.Store, name), turn: semaphore.NewWeighted(1),
	}
	for _, l := range p.Links {
		s.Targets[l.Target.Name] = running[l.Target.Name]
	}
	s.flight.Meter = env.Meters.Of(pb.KindInput, name)
	s.health = monitor.NewHealth(log, s.flight.Meter, monitor.Reading)
	s.plan.Store(p)
	s.Task = task.Start(s.run)
	return s
}

// CanTakeOn reports whether the read under way would be the same for another config of the input.
func (s *Input) CanTakeOn(in *config.Input) bool {
	before := s.plan.Load().Input
	return !s.Failed() && before.Options == in.Options && joins.Same(before, in) && wantsChanged(before) == wantsChanged(in) && wantsMeta(before) == wantsMeta(in) &&
		slices.EqualFunc(before.Links, in.Links, func(a, b *config.Link) bool {
			earlier, now := copies.CoveredBy(a), copies.CoveredBy(b)
			return a.Target.Name == b.Target.Name && earlier.Covers(now) && now.Covers(earlier)
		})
}

// TakeOn routes the next batches by a plan for which canTakeOn holds.
func (s *Input) TakeOn(p *route.Plan) {
	for i, before := range s.plan.Swap(p).Links {
		if p.Input.Traits.Changes && before.Logic != p.Links[i].Logic {
			s.logEdit(before.Target.Name)
		}
	}
}

// Plan returns the latest plan.
func (s *Input) Plan() *route.Plan { return s.plan.Load() }

// Blocked reports whether a plugin on the way is failing.
func (s *Input) Blocked() bool {
	for _, o := range s.Targets {
		if o.Health.Failing() {
			return true
		}
	}
	return s.plan.Load().Blocked()
}

func (s *Input) run(running, alive context.Context) {
	watching, stopWatching := context.WithCancel(running)
	var watchers sync.WaitGroup
	watchers.Go(func() {
		if wait.For(watching, monitor.CheckInterval) == nil { // until then, reading tells more
			s.health.Monitor(watching, s.Supervisor)
		}
	})
	stopResending := s.resendBetweenReads(running, alive)
	defer func() {
		<-running.Done()
		stopResending()
	}()
	if s.Idle != nil && s.Idle(s.Config) {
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
	if s.Config.Schedule == nil || s.Once {
		err = read()
	}
	for s.Config.Schedule != nil && !s.Once && err == nil {
		s.health.Report(monitor.Reading, nil)
		err = task.AtNextTick(running, s.Store, &s.Config.Component, &s.health.Meter.NextRun, time.Unix(0, 0), read)
	}
	stopWatching()
	watchers.Wait()
	switch {
	case running.Err() != nil:
		return
	case err != nil:
		s.health.Stopped(err)
		s.Log.Error("the input has stopped", "error", err)
	case !s.Once:
		s.Log.Info("the input has no more records")
	}
	s.Outcome.Store(&err)
	s.Changed.Notify()
}

// readToEnd reads until the input has no more. After a failure it reads again from the stored positions.
func (s *Input) readToEnd(running, alive context.Context) error {
	for pause := task.NewBackoff(); ; {
		began := time.Now()
		err := s.read(running, alive)
		if err == nil || errors.Is(err, host.ErrFatal) || running.Err() != nil {
			return err
		}
		if s.health.Report(monitor.Reading, err); time.Since(began) > monitor.CheckInterval {
			pause.Reset()
		}
		if err := wait.For(running, pause.NextBackOff()); err != nil {
			return err
		}
	}
}

// Trouble returns why the input is not working, or nil.
func (s *Input) Trouble() error {
	if outcome := s.Outcome.Load(); outcome != nil {
		return *outcome
	}
	return s.health.Trouble()
}

// Failed reports whether it has stopped for an error.
func (s *Input) Failed() bool { return s.Outcome.Load() != nil && s.Trouble() != nil }

// IsFollowing reports whether changes that are made now will be delivered.
func (s *Input) IsFollowing() bool {
	return s.Config.Traits.Follows && s.Outcome.Load() == nil && (s.Idle == nil || !s.Idle(s.Config)) && !s.Config.DryRun()
}

// read runs sessions until one ends for another reason than its joins.
func (s *Input) read(running, alive context.Context) error {
	for again := false; ; again = true {
		if err := (&session{conveyor: newConveyor(s), again: again}).run(running, alive); !errors.Is(err, joins.ErrReadAgain) {
			return err
		}
	}
}
