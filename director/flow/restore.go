package flow

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"

	"github.com/datastream-director/datastream/director/flow/deliver"
	"github.com/datastream-director/datastream/director/state"
)

// load reads what the engine keeps in memory of its store. Nothing may be running.
func (e *Engine) load(ctx context.Context) (err error) {
	e.queues, err = deliver.OpenQueues(ctx, e.store)
	maps.DeleteFunc(e.queues, func(target string, _ *deliver.Queue) bool { return !e.scope.Delivers(target) })
	return cmp.Or(err, e.letters.Load(ctx), e.rebuilds.Load(ctx))
}

var errOnce = errors.New("a run with --once is using the state; try again when it has ended")

// Restore replaces the whole state by an export, or by nothing if that is nil, and counts its entries. What runs
// is stopped only once the export has proved sound, and starts again from the new state.
func (e *Engine) Restore(ctx context.Context, export io.Reader) (entries int, err error) {
	if e.once {
		return 0, errOnce
	}
	defer e.rebuilds.HoldRequests()()
	if entries, err = state.Stage(ctx, e.store, export); err != nil {
		return 0, err
	}
	e.rebuilds.Stop()
	e.changing.Lock()
	defer e.changing.Unlock()
	declared, running := e.declared, e.Started()
	if running {
		nothing := *declared
		nothing.Inputs, nothing.Targets, e.queues = nil, nil, map[string]*deliver.Queue{}
		_, err = e.apply(ctx, &nothing, false)
	}
	if err == nil {
		err = state.Commit(ctx, e.store)
	}
	if err == nil {
		err = e.load(ctx)
	}
	if err == nil && running {
		_, err = e.apply(ctx, declared, false)
	}
	if err != nil {
		err = fmt.Errorf("replace the state: %w; the next start completes that", err)
		e.failure.CompareAndSwap(nil, &err)
		e.changed.Notify()
		return 0, err
	}
	e.log.Info("the state has been replaced", "entries", entries)
	return entries, nil
}
