package flow

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/datastream-director/datastream/director/config"
	"github.com/datastream-director/datastream/director/state"
)

// rebuilds holds the rebuilds of an engine. Only a rebuild's driver changes it, unless that is stopped.
type rebuilds struct {
	// asking is held to serve a request.
	asking sync.Mutex
	// inStandby has an engine in standby read for them.
	inStandby atomic.Bool
	// declared is the running config as the user wrote it. It is guarded by the engine's changing.
	declared *config.Config

	mu       sync.Mutex
	byTarget map[string]Rebuild
	drivers  map[string]*task // nil while none may be started
}

func (e *Engine) loadRebuilds(ctx context.Context) (err error) {
	all := map[string]Rebuild{}
	err = state.EachJSON(ctx, e.store, state.Rebuilds.Key(), func(_ []byte, r Rebuild) { all[r.Target] = r })
	maps.DeleteFunc(all, func(target string, _ Rebuild) bool { return !e.part.feedsAlone(target) })
	e.rebuilds.mu.Lock()
	defer e.rebuilds.mu.Unlock()
	e.rebuilds.byTarget, e.rebuilds.drivers = all, map[string]*task{}
	return err
}

func (rs *rebuilds) get(target string) Rebuild {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	return rs.byTarget[target]
}

func (rs *rebuilds) set(r Rebuild) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	rs.byTarget[r.Target] = r
}

func (rs *rebuilds) all() []Rebuild {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	return slices.SortedFunc(maps.Values(rs.byTarget), func(a, b Rebuild) int { return cmp.Compare(a.Target, b.Target) })
}

// withSuccessors returns what the engine runs for a config.
func (rs *rebuilds) withSuccessors(cfg *config.Config) *config.Config {
	for _, r := range rs.all() {
		if t := cfg.Target(r.Target); t != nil && r.Phase.hasSuccessor() {
			cfg = cfg.WithSuccessor(t, r.Suffix)
		}
	}
	return cfg
}

// driveRebuilds sees to it that each rebuild that has work to do has a driver.
func (e *Engine) driveRebuilds() {
	rs := &e.rebuilds
	rs.mu.Lock()
	defer rs.mu.Unlock()
	if rs.drivers == nil || e.once {
		return
	}
	for target, r := range rs.byTarget {
		if rs.drivers[target] == nil && r.Phase.HasWork() {
			rs.drivers[target] = startTask(func(running, _ context.Context) { e.drive(running, target) })
		}
	}
}

// stopDriving returns when no rebuild has a driver. None gets one until they are loaded again.
func (rs *rebuilds) stopDriving() {
	rs.mu.Lock()
	drivers := rs.drivers
	rs.drivers = nil
	rs.mu.Unlock()
	inParallel(drivers, func(t *task) { t.finish(context.Background()) })
}

// stopDriver leaves the stopped driver in its place, so that none is started until forgetDriver.
func (rs *rebuilds) stopDriver(target string) (forgetDriver func()) {
	rs.mu.Lock()
	driver := rs.drivers[target]
	rs.mu.Unlock()
	if driver != nil {
		driver.finish(context.Background())
	}
	return func() {
		rs.mu.Lock()
		defer rs.mu.Unlock()
		if rs.drivers[target] == driver {
			delete(rs.drivers, target)
		}
	}
}

// notes says what is under way, for a status.
func (rs *rebuilds) notes() (notes []string) {
	for _, r := range rs.all() {
		if !r.Phase.Over() {
			notes = append(notes, strings.TrimSuffix(fmt.Sprintf("the rebuild of %s is %s: %s", r.Target, r.Phase, cmp.Or(r.Trouble, r.Cause)), ": "))
		}
	}
	return notes
}
