package flow

import (
	"context"

	"github.com/datastream-director/datastream/director/flow/rebuild"
	"github.com/datastream-director/datastream/director/state"
)

// Rebuilds returns the latest rebuild of each target that has had one.
func (e *Engine) Rebuilds() []rebuild.Rebuild { return e.rebuilds.List() }

// Rebuild carries out a request. The work goes on after it returns, and after a restart.
func (e *Engine) Rebuild(ctx context.Context, request rebuild.Request) (rebuild.Rebuild, error) {
	if e.once {
		return rebuild.Rebuild{}, errOnce
	}
	return e.rebuilds.Serve(ctx, request)
}

// rebuildAdapter lends a rebuild what the engine keeps from its other callers.
type rebuildAdapter struct{ *Engine }

func (e rebuildAdapter) Lock()   { e.changing.Lock() }
func (e rebuildAdapter) Unlock() { e.changing.Unlock() }

func (e rebuildAdapter) Running() rebuild.Running {
	t := e.running.Load()
	return rebuild.Running{Config: t.config, Inputs: t.inputs, Targets: t.targets}
}

func (e rebuildAdapter) Reapply(ctx context.Context) error {
	_, err := e.Apply(ctx, nil)
	return err
}

func (e rebuildAdapter) Pause(ctx context.Context, inputs ...string) (resume func()) {
	return e.pause(ctx, inputs...)
}

func (e rebuildAdapter) Copy(ctx context.Context, target string) error {
	_, err := e.Resync(ctx, nil, Resync{Target: target})
	return err
}

func (e rebuildAdapter) Replay(ctx context.Context, target string) error {
	_, err := e.Engine.Replay(ctx, func(l *state.Letter) bool { return l.Target == target }, false)
	return err
}
