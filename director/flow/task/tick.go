package task

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/datastream-director/datastream/director/config"
	"github.com/datastream-director/datastream/director/schedule"
	"github.com/datastream-director/datastream/director/state"
)

// AtNextTick waits until a component's schedule is due, and runs it. A run counts only when it is complete, so one
// that was missed or cut short is made up for at once. A schedule that has never run counts from first.
// Next is set to when it is due.
func AtNextTick(running context.Context, store state.Store, c *config.Component, next *atomic.Pointer[time.Time], first time.Time, run func() error) error {
	key, tick := state.Ticks.Key(c.Kind, c.Name), first
	found, err := state.GetJSON(running, store, key, &tick)
	if now := time.Now(); err == nil && (!found || tick.After(now.Add(maxClockStep))) {
		tick = first
		err = store.Apply(running, state.Changes{state.JSON(key, tick)})
	}
	if err == nil {
		next.Store(new(c.Schedule.Next(tick)))
		tick, err = schedule.Wait(running, c.Schedule, tick)
	}
	if err == nil {
		err = errors.Join(run(), running.Err())
	}
	if err != nil {
		return err
	}
	return store.Apply(running, state.Changes{state.JSON(key, tick)})
}

// maxClockStep is how far back the clock may be set with no run repeated. A later tick is taken for a wrong one.
const maxClockStep = 24 * time.Hour
