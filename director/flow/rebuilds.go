package flow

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
	"github.com/datastream-director/datastream/director/state"
)

// rebuildEnv is what rebuilds need of their engine.
type rebuildEnv struct {
	*shared
	engine  rebuildEngine
	log     *slog.Logger
	secrets *config.Redactor
	meters  *meters
}

// rebuildEngine is the engine as a rebuild drives it.
type rebuildEngine interface {
	// Locker is held to keep what runs from changing.
	sync.Locker
	Running() running
	// Reapply starts and stops successors, to suit the phases of their rebuilds.
	Reapply(ctx context.Context) error
	// Pause needs the lock. It drains and stops inputs until resume is called.
	Pause(ctx context.Context, inputs ...string) (resume func())
	// Copy has a target's inputs copy their documents to it.
	Copy(ctx context.Context, target string) error
	// Replay sends a target's dead letters again.
	Replay(ctx context.Context, target string) error
	Verify(ctx context.Context, v Verification) ([]Report, error)
}

// running is what an engine runs at one moment.
type running struct {
	config  *config.Config
	sources map[string]*source
	outlets outlets
}

// pollInterval spaces the looks at a copy that is under way.
const pollInterval = 100 * time.Millisecond

// rebuilds holds the rebuilds of an engine. Only a rebuild's driver changes it, unless that is stopped.
type rebuilds struct {
	rebuildEnv
	// asking is held to serve a request.
	asking sync.Mutex

	mu       sync.Mutex
	byTarget map[string]Rebuild
	drivers  map[string]*task // nil while none may be started
}

// newRebuilds returns rebuilds that have yet to be loaded.
func newRebuilds(env rebuildEnv) *rebuilds { return &rebuilds{rebuildEnv: env} }

// holdRequests keeps serve waiting until release is called.
func (m *rebuilds) holdRequests() (release func()) {
	m.asking.Lock()
	return m.asking.Unlock
}

// loadRebuilds reads them from the store. No driver may be running.
func (m *rebuilds) loadRebuilds(ctx context.Context) (err error) {
	all := map[string]Rebuild{}
	err = state.EachJSON(ctx, m.store, state.Rebuilds.Key(), func(_ []byte, r Rebuild) { all[r.Target] = r })
	maps.DeleteFunc(all, func(target string, _ Rebuild) bool { return !m.part.feedsAlone(target) })
	m.mu.Lock()
	defer m.mu.Unlock()
	m.byTarget, m.drivers = all, map[string]*task{}
	return err
}

func (m *rebuilds) get(target string) Rebuild {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.byTarget[target]
}

func (m *rebuilds) set(r Rebuild) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.byTarget[r.Target] = r
}

func (m *rebuilds) all() []Rebuild {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.SortedFunc(maps.Values(m.byTarget), func(a, b Rebuild) int { return cmp.Compare(a.Target, b.Target) })
}

// withSuccessors returns what the engine runs for a config.
func (m *rebuilds) withSuccessors(cfg *config.Config) *config.Config {
	for _, r := range m.all() {
		if t := cfg.Target(r.Target); t != nil && r.Phase.hasSuccessor() {
			cfg = cfg.WithSuccessor(t, r.Suffix)
		}
	}
	return cfg
}

// driveRebuilds sees to it that each rebuild that has work to do has a driver.
func (m *rebuilds) driveRebuilds() {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.drivers == nil || m.once {
		return
	}
	for target, r := range m.byTarget {
		if m.drivers[target] == nil && r.Phase.HasWork() {
			m.drivers[target] = startTask(func(running, _ context.Context) { m.drive(running, target) })
		}
	}
}

// stopDriving returns when no rebuild has a driver. None gets one until they are loaded again.
func (m *rebuilds) stopDriving() {
	m.mu.Lock()
	drivers := m.drivers
	m.drivers = nil
	m.mu.Unlock()
	inParallel(drivers, func(t *task) { t.finish(context.Background()) })
}

// stopDriver leaves the stopped driver in its place, so that none is started until forgetDriver.
func (m *rebuilds) stopDriver(target string) (forgetDriver func()) {
	m.mu.Lock()
	driver := m.drivers[target]
	m.mu.Unlock()
	if driver != nil {
		driver.finish(context.Background())
	}
	return func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		if m.drivers[target] == driver {
			delete(m.drivers, target)
		}
	}
}

// notes says what is under way, for a status.
func (m *rebuilds) notes() (notes []string) {
	for _, r := range m.all() {
		if !r.Phase.Over() {
			notes = append(notes, strings.TrimSuffix(fmt.Sprintf("the rebuild of %s is %s: %s", r.Target, r.Phase, cmp.Or(r.Trouble, r.Cause)), ": "))
		}
	}
	return notes
}
