// Package flow moves records from inputs to targets, and stores a position only when all before it has arrived.
// docs/architecture.md follows a record through it.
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
	"github.com/datastream-director/datastream/director/state"
)

// drainLimit is how long work under way may take to finish, at a stop or a reload. What is left is read again.
const drainLimit = 10 * time.Second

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
	Part *Part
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
func (e *Engine) healthOf(c *config.Component, log *slog.Logger) *health {
	h := newHealth(log, e.meters.of(c.Kind, c.Name), checking)
	if e.once {
		h.onFatal = func(err error) {
			e.failure.CompareAndSwap(nil, new(fmt.Errorf("%s %s: %w", c.Kind, c.Name, err)))
			e.changed.notify()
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
	// part is nil outside a cluster.
	part *part
	// idle, if set, reports the inputs that are started only to serve commands.
	idle func(*config.Input) bool
	// rebuildInStandby has an engine in standby read for its rebuilds.
	rebuildInStandby atomic.Bool

	letters *letterbox
	claims  *claims
	records recordPool
	meters  meters
	taps    taps
	started time.Time
	// changed tells Wait that an input has ended, or that failure is set.
	changed signal
	failure atomic.Pointer[error]
	// replaying is held for a replay, so that each can tell its own failures.
	replaying *semaphore.Weighted

	// changing is held while inputs and targets are started or stopped.
	changing sync.Mutex
	// declared is the running config as the user wrote it.
	declared *config.Config
	// verifying is shared by the verifies under way, which must be over before the store is closed.
	verifying sync.RWMutex
	queues    map[string]*queue
	running   atomic.Pointer[topology]
	rebuilds  *rebuilds
}

// topology is all that runs for one config. Its maps never change.
type topology struct {
	config  *config.Config
	sources map[string]*source
	outlets map[string]*outlet
	// processors go by fingerprint, since steps have no names.
	processors map[string]*processor
}

// without returns a topology that lacks some inputs, for start to complete.
func (t *topology) without(paused map[string]*source) *topology {
	next := *t
	next.sources = maps.Clone(t.sources)
	maps.DeleteFunc(next.sources, func(name string, _ *source) bool { return paused[name] != nil })
	return &next
}

// Open returns an engine that runs nothing yet.
func Open(ctx context.Context, o Options) (e *Engine, err error) {
	part := newPart(o.Part, o.Log, o.Doubted)
	store := part.view(o.Store)
	e = &Engine{
		store: store, log: o.Log, debugLog: o.DebugLog, secrets: o.Secrets, once: o.Once, part: part, started: time.Now(),
		letters: newLetterbox(store, o.Log, o.Secrets, int(part.shard().GetIndex())), claims: newClaims(store, o.Log), replaying: semaphore.NewWeighted(1),
	}
	e.running.Store(new(topology))
	e.rebuilds = newRebuilds(rebuildEnv{shared: e.shared(), engine: rebuildAdapter{e}, log: o.Log, secrets: o.Secrets, meters: &e.meters})
	if err = e.load(ctx); err != nil {
		part.close()
	}
	return e, err
}

// Wait returns when there is no reason to go on. With Once, that is when all has been delivered. Otherwise it is
// when every input has ended and one has failed.
func (e *Engine) Wait(ctx context.Context) error {
	var failures error
	if err := e.changed.until(ctx, func() (over bool) {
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
		_ = e.changed.until(delivering, func() bool { return e.failure.Load() != nil })
		cancel()
	}()
	for _, o := range e.running.Load().outlets {
		if e.once && !o.target.Options.Debug.DontSendLogs {
			_ = o.queue.awaitEmpty(delivering) // the reasons to give up are returned below
		}
	}
	if failure := e.failure.Load(); failure != nil {
		return *failure
	}
	return errors.Join(failures, ctx.Err())
}

// outcome reports whether every input has ended, and why those that failed did.
func (t *topology) outcome() (over bool, failures error) {
	for _, name := range slices.Sorted(maps.Keys(t.sources)) {
		outcome := t.sources[name].outcome.Load()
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
	e.rebuilds.stopDriving()
	e.changing.Lock()
	defer e.changing.Unlock()
	patience, cancel := context.WithTimeout(ctx, drainLimit)
	defer cancel()
	if e.failure.Load() != nil {
		cancel()
	}
	t := e.running.Swap(new(topology))
	inParallel(t.sources, func(s *source) {
		s.finish(patience)
		s.supervisor.Close()
	})
	inParallel(t.outlets, func(o *outlet) { o.close(patience) })
	inParallel(t.processors, (*processor).close)
	e.verifying.Lock()
	defer e.verifying.Unlock()
	e.part.close()
	if patience.Err() != nil && e.failure.Load() == nil {
		e.log.Warn("some records were not delivered in time, and will be read again at the next start")
	}
}

func inParallel[T any](values map[string]T, do func(T)) {
	var group sync.WaitGroup
	for _, value := range values {
		group.Go(func() { do(value) })
	}
	group.Wait()
}

// Purge removes the dead letters that match, and counts them.
func (e *Engine) Purge(ctx context.Context, matches func(*state.Letter) bool) (int, error) {
	return e.letters.purge(ctx, matches)
}

func (e *Engine) shared() *shared {
	return &shared{store: e.store, letters: e.letters, claims: e.claims, records: &e.records, part: e.part, once: e.once}
}

func (e *Engine) inputEnv() *inputEnv {
	env := &inputEnv{shared: e.shared(), meters: &e.meters, taps: &e.taps, idle: e.idle, engineStatus: e.Status, changed: &e.changed, pruneTarget: pruneTarget}
	if e.part != nil && e.part.Status != nil {
		env.engineStatus = e.part.Status
	}
	return env
}
