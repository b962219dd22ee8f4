package rebuild

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/datastream-director/datastream/director/config"
	"github.com/datastream-director/datastream/director/flow/deliver"
	"github.com/datastream-director/datastream/director/flow/monitor"
	"github.com/datastream-director/datastream/director/flow/read"
	"github.com/datastream-director/datastream/director/flow/task"
	"github.com/datastream-director/datastream/director/flow/verify"
	"github.com/datastream-director/datastream/director/state"
)

// Env is what rebuilds need of their engine.
type Env struct {
	*deliver.Shared
	Engine  Engine
	Log     *slog.Logger
	Secrets *config.Redactor
	Meters  *monitor.Meters
}

// Engine is the engine as a rebuild drives it.
type Engine interface {
	// Locker is held to keep what runs from changing.
	sync.Locker
	Running() Running
	// Reapply starts and stops successors, to suit the phases of their rebuilds.
	Reapply(ctx context.Context) error
	// Pause needs the lock. It drains and stops inputs until resume is called.
	Pause(ctx context.Context, inputs ...string) (resume func())
	// Copy has a target's inputs copy their documents to it.
	Copy(ctx context.Context, target string) error
	// Replay sends a target's dead letters again.
	Replay(ctx context.Context, target string) error
	Verify(ctx context.Context, v verify.Request) ([]verify.Report, error)
}

// Running is what an engine runs at one moment.
type Running struct {
	Config  *config.Config
	Inputs  map[string]*read.Input
	Targets deliver.Targets
}

// pollInterval spaces the looks at a copy that is under way.
const pollInterval = 100 * time.Millisecond

// Manager holds the rebuilds of an engine. Only a rebuild's driver changes it, unless that is stopped.
type Manager struct {
	Env
	// asking is held to serve a request.
	asking sync.Mutex

	mu       sync.Mutex
	byTarget map[string]Rebuild
	drivers  map[string]*task.Task // nil while none may be started
}

// NewManager returns rebuilds that have yet to be loaded.
func NewManager(env Env) *Manager { return &Manager{Env: env} }

// HoldRequests keeps serve waiting until release is called.
func (m *Manager) HoldRequests() (release func()) {
	m.asking.Lock()
	return m.asking.Unlock
}

// Load reads them from the store. No driver may be running.
func (m *Manager) Load(ctx context.Context) (err error) {
	all := map[string]Rebuild{}
	err = state.EachJSON(ctx, m.Store, state.Rebuilds.Key(), func(_ []byte, r Rebuild) { all[r.Target] = r })
	maps.DeleteFunc(all, func(target string, _ Rebuild) bool { return !m.Scope.FeedsAlone(target) })
	m.mu.Lock()
	defer m.mu.Unlock()
	m.byTarget, m.drivers = all, map[string]*task.Task{}
	return err
}

func (m *Manager) get(target string) Rebuild {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.byTarget[target]
}

func (m *Manager) set(r Rebuild) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.byTarget[r.Target] = r
}

func (m *Manager) all() []Rebuild {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.SortedFunc(maps.Values(m.byTarget), func(a, b Rebuild) int { return cmp.Compare(a.Target, b.Target) })
}

// WithSuccessors returns what the engine runs for a config.
func (m *Manager) WithSuccessors(cfg *config.Config) *config.Config {
	for _, r := range m.all() {
		if t := cfg.Target(r.Target); t != nil && r.Phase.hasSuccessor() {
			cfg = cfg.WithSuccessor(t, r.Suffix)
		}
	}
	return cfg
}

// Resume sees to it that each rebuild that has work to do has a driver.
func (m *Manager) Resume() {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.drivers == nil || m.Once {
		return
	}
	for target, r := range m.byTarget {
		if m.drivers[target] == nil && r.Phase.HasWork() {
			m.drivers[target] = task.Start(func(running, _ context.Context) { m.drive(running, target) })
		}
	}
}

// Stop returns when no rebuild has a driver. None gets one until they are loaded again.
func (m *Manager) Stop() {
	m.mu.Lock()
	drivers := m.drivers
	m.drivers = nil
	m.mu.Unlock()
	task.InParallel(drivers, func(t *task.Task) { t.Finish(context.Background()) })
}

// stopDriver leaves the stopped driver in its place, so that none is started until forgetDriver.
func (m *Manager) stopDriver(target string) (forgetDriver func()) {
	m.mu.Lock()
	driver := m.drivers[target]
	m.mu.Unlock()
	if driver != nil {
		driver.Finish(context.Background())
	}
	return func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		if m.drivers[target] == driver {
			delete(m.drivers, target)
		}
	}
}

// Notes says what is under way, for a status.
func (m *Manager) Notes() (notes []string) {
	for _, r := range m.all() {
		if !r.Phase.Over() {
			notes = append(notes, strings.TrimSuffix(fmt.Sprintf("the rebuild of %s is %s: %s", r.Target, r.Phase, cmp.Or(r.Trouble, r.Cause)), ": "))
		}
	}
	return notes
}
