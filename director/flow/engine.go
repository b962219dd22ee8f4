package flow

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/datastream-director/datastream/director/config"
	"github.com/datastream-director/datastream/director/flow/address"
	"github.com/datastream-director/datastream/director/flow/batch"
	"github.com/datastream-director/datastream/director/flow/deadletter"
	"github.com/datastream-director/datastream/director/flow/deliver"
	"github.com/datastream-director/datastream/director/flow/monitor"
	"github.com/datastream-director/datastream/director/flow/read"
	"github.com/datastream-director/datastream/director/flow/rebuild"
	"github.com/datastream-director/datastream/director/flow/route"
	"github.com/datastream-director/datastream/director/flow/scope"
	"github.com/datastream-director/datastream/director/flow/tap"
	"github.com/datastream-director/datastream/director/flow/task"
	"github.com/datastream-director/datastream/director/flow/verify"
	"github.com/datastream-director/datastream/director/state"
)

// Options say how an engine runs.
type Options struct {
	Store state.Store
	Log   *slog.Logger
	// DebugLog serves the targets that ask for debug lines. Unset, it is Log.
	DebugLog *slog.Logger
	Secrets  *config.Redactor
	// Once delivers what the sources hold now, whatever the schedules say.
	Once bool
	// Part is set for an engine in a cluster.
	Part *scope.Part
	// Doubted, with Part, is told by Close of the writes that may yet arrive. They belong in the store, though the lease be lost.
	Doubted func(state.Changes)
}

func (e *Engine) logOf(c *config.Component, debug bool) *slog.Logger {
	if debug && e.debugLog != nil {
		return e.debugLog.With(c.Kind, c.Name)
	}
	return e.log.With(c.Kind, c.Name)
}

// healthOf returns the health of a target or a processor. A fatal error of theirs ends a run that is meant to end.
// Any other run keeps trying, since it could not go on without them.
func (e *Engine) healthOf(c *config.Component, log *slog.Logger) *monitor.Health {
	h := monitor.NewHealth(log, e.meters.Of(c.Kind, c.Name), monitor.Checking)
	if e.once {
		h.OnFatal = func(err error) {
			e.failure.CompareAndSwap(nil, new(fmt.Errorf("%s %s: %w", c.Kind, c.Name, err)))
			e.changed.Notify()
		}
	}
	return h
}

// Engine runs one config at a time. Its methods are safe for concurrent use.
type Engine struct {
	store         state.Store
	log, debugLog *slog.Logger
	secrets       *config.Redactor
	once          bool
	// scope is nil outside a cluster.
	scope *scope.Scope
	// idle, if set, reports the inputs that are started only to serve commands.
	idle func(*config.Input) bool
	// rebuildInStandby has an engine in standby read for its rebuilds.
	rebuildInStandby atomic.Bool

	letters *deadletter.Box
	claims  *address.Claims
	records batch.Pool
	meters  monitor.Meters
	taps    tap.Set
	started time.Time
	// changed tells Wait that an input has ended, or that failure is set.
	changed task.Signal
	failure atomic.Pointer[error]
	// replaying is held for a replay, so that each can tell its own failures.
	replaying *semaphore.Weighted

	// changing is held while inputs and targets are started or stopped.
	changing sync.Mutex
	// declared is the running config as the user wrote it.
	declared *config.Config
	// verifying is shared by the verifies under way, which must be over before the store is closed.
	verifying sync.RWMutex
	queues    map[string]*deliver.Queue
	running   atomic.Pointer[topology]
	rebuilds  *rebuild.Manager
}

// topology is all that runs for one config. Its maps never change.
type topology struct {
	config  *config.Config
	inputs  map[string]*read.Input
	targets map[string]*deliver.Target
	// processors go by fingerprint, since steps have no names.
	processors map[string]*route.Processor
}

// without returns a topology that lacks some inputs, for start to complete.
func (t *topology) without(paused map[string]*read.Input) *topology {
	next := *t
	next.inputs = maps.Clone(t.inputs)
	maps.DeleteFunc(next.inputs, func(name string, _ *read.Input) bool { return paused[name] != nil })
	return &next
}

// Open returns an engine that runs nothing yet.
func Open(ctx context.Context, o Options) (e *Engine, err error) {
	part := scope.New(o.Part, o.Log, o.Doubted)
	store := part.View(o.Store)
	e = &Engine{
		store: store, log: o.Log, debugLog: o.DebugLog, secrets: o.Secrets, once: o.Once, scope: part, started: time.Now(),
		letters: deadletter.NewBox(store, o.Log, o.Secrets, int(part.InputShard().GetIndex())), claims: address.NewClaims(store, o.Log), replaying: semaphore.NewWeighted(1),
	}
	e.running.Store(new(topology))
	e.rebuilds = rebuild.NewManager(rebuild.Env{Shared: e.shared(), Engine: rebuildAdapter{e}, Log: o.Log, Secrets: o.Secrets, Meters: &e.meters})
	if err = e.load(ctx); err != nil {
		part.Close()
	}
	return e, err
}

// Wait returns when there is no reason to go on. With Once, that is when all has been delivered. Otherwise it is
// when every input has ended and one has failed.
func (e *Engine) Wait(ctx context.Context) error {
	var failures error
	if err := e.changed.Until(ctx, func() (over bool) {
		e.changing.Lock()
		defer e.changing.Unlock()
		over, failures = e.running.Load().outcome()
		return e.failure.Load() != nil || over && (e.once || failures != nil)
	}); err != nil {
		return err
	}
	delivering, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		_ = e.changed.Until(delivering, func() bool { return e.failure.Load() != nil })
		cancel()
	}()
	for _, o := range e.running.Load().targets {
		if e.once && !o.Config.Options.Debug.DontSendLogs {
			_ = o.Queue.AwaitEmpty(delivering) // the reasons to give up are returned below
		}
	}
	if failure := e.failure.Load(); failure != nil {
		return *failure
	}
	return errors.Join(failures, ctx.Err())
}

// outcome reports whether every input has ended, and why those that failed did.
func (t *topology) outcome() (over bool, failures error) {
	for _, name := range slices.Sorted(maps.Keys(t.inputs)) {
		outcome := t.inputs[name].Outcome.Load()
		if outcome == nil {
			return false, nil
		}
		if *outcome != nil {
			failures = errors.Join(failures, fmt.Errorf("input %s: %w", name, *outcome))
		}
	}
	return true, failures
}

// Close delivers what is under way, within a limit or until ctx ends, and stops every plugin.
func (e *Engine) Close(ctx context.Context) {
	e.rebuilds.Stop()
	e.changing.Lock()
	defer e.changing.Unlock()
	patience, cancel := context.WithTimeout(ctx, task.DrainLimit)
	defer cancel()
	if e.failure.Load() != nil {
		cancel()
	}
	t := e.running.Swap(new(topology))
	task.InParallel(t.inputs, func(s *read.Input) {
		s.Finish(patience)
		s.Supervisor.Close()
	})
	task.InParallel(t.targets, func(o *deliver.Target) { o.Close(patience) })
	task.InParallel(t.processors, (*route.Processor).Close)
	e.verifying.Lock()
	defer e.verifying.Unlock()
	e.scope.Close()
	if patience.Err() != nil && e.failure.Load() == nil {
		e.log.Warn("some records were not delivered in time, and will be read again at the next start")
	}
}

// Purge removes the dead letters that match, and counts them.
func (e *Engine) Purge(ctx context.Context, matches func(*state.Letter) bool) (int, error) {
	return e.letters.Purge(ctx, matches)
}

func (e *Engine) shared() *deliver.Shared {
	return &deliver.Shared{Store: e.store, Letters: e.letters, Claims: e.claims, Records: &e.records, Scope: e.scope, Once: e.once}
}

func (e *Engine) inputEnv() *read.Env {
	env := &read.Env{Shared: e.shared(), Meters: &e.meters, Taps: &e.taps, Idle: e.idle, EngineStatus: e.Status, Changed: &e.changed, PruneTarget: verify.Prune}
	if e.scope != nil && e.scope.Status != nil {
		env.EngineStatus = e.scope.Status
	}
	return env
}
