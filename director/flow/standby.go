package flow

import (
	"context"
	"errors"
	"slices"

	"github.com/datastream-director/datastream/director/config"
)

// Standby is Apply for a command that works on a stopped director's state. The inputs serve lookups, and read only
// for a rebuild. Nobody watches such an engine, so a plugin that fails its check is an error and is not waited for.
func (e *Engine) Standby(ctx context.Context, cfg *config.Config) error {
	e.secrets.Add(cfg.Secrets...)
	e.idle = func(in *config.Input) bool {
		return !e.rebuildInStandby.Load() || !slices.ContainsFunc(in.Links, func(l *config.Link) bool { return l.Target.IsSuccessor() })
	}
	e.changing.Lock()
	defer e.changing.Unlock()
	if _, err := e.apply(ctx, cfg, true); err != nil {
		return errors.New(e.secrets.Redact(err.Error()))
	}
	return nil
}

// RebuildInStandby has the inputs of a later Standby read, if they feed a rebuild.
func (e *Engine) RebuildInStandby() { e.rebuildInStandby.Store(true) }

// Started reports whether the engine has a config.
func (e *Engine) Started() bool { return e.running.Load().config != nil }
