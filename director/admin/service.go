package admin

import (
	"context"
	"sync"

	"github.com/datastream-director/datastream/director/config"
	"github.com/datastream-director/datastream/director/flow"
	"github.com/datastream-director/datastream/director/state"
)

// Service carries out commands, in a running director or on a stopped one's state. Its methods have the form that
// net/rpc asks for.
type Service struct {
	Store  state.Store
	Engine *flow.Engine
	// Load serves only where no director runs.
	Load Loader
	// Reloader is nil where no director runs.
	Reloader *Reloader

	verifies sync.Map // of *verifyJob, by id
	// Listen is the address of the director's HTTP server, if it has one.
	Listen string
}

// Loader returns the config. With noSecrets it passes over those that are absent, and the result must not be run.
type Loader func(ctx context.Context, noSecrets bool) (*config.Config, error)

// awake sees to it that the config's plugins run, for a command that needs them.
func (s *Service) awake(ctx context.Context) error {
	if s.Reloader != nil || s.Engine.Started() {
		return nil
	}
	cfg, err := s.Load(ctx, false)
	if err != nil {
		return err
	}
	return s.Engine.Standby(ctx, cfg)
}

// Resynced says which inputs will copy.
type Resynced struct {
	Inputs  []string `json:"inputs"`
	Running bool     `json:"running"`
}

// Resync asks for a copy.
func (s *Service) Resync(r flow.Resync, result *Resynced) (err error) {
	var cfg *config.Config
	if result.Running = s.Reloader != nil; !result.Running {
		if cfg, err = s.Load(context.Background(), true); err != nil {
			return err
		}
	}
	result.Inputs, err = s.Engine.Resync(context.Background(), cfg, r)
	return err
}

// Reset forgets an input's positions.
func (s *Service) Reset(input string, found *bool) (err error) {
	*found, err = s.Engine.Reset(context.Background(), input)
	return err
}

// Reload loads the config again.
func (s *Service) Reload(_ struct{}, outcome *Outcome) error {
	if s.Reloader == nil {
		return errNotRunning
	}
	*outcome = s.Reloader.Reload(context.Background())
	return nil
}
