package flow

import (
	"context"
	"errors"

	"github.com/datastream-director/datastream/director/config"
)

// Standby is Apply for a command that works on a stopped director's state. The inputs serve lookups, and read only
// for a rebuild. Nobody watches such an engine, so a plugin that fails its check is an error and is not waited for.
func (e *Engine) Standby(ctx context.Context, cfg *config.Config) error {
	e.secrets.Add(cfg.Secrets...)
	e.idle = func(*config.Input) bool { return true }
	e.running.Store(&topology{config: new(config.Config)}) // which makes Apply check first, as for a reload
	if _, err := e.Apply(ctx, cfg); err != nil {
		e.running.Store(new(topology))
		return errors.New(e.secrets.Redact(err.Error()))
	}
	return nil
}

// Started reports whether the engine has a config.
func (e *Engine) Started() bool { return e.running.Load().config != nil }
