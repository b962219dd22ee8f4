package admin

import (
	"context"
	"errors"
	"strings"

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

// Filter selects dead letters. An empty field selects all.
type Filter struct{ IDPrefix, Input, Target string }

func (f Filter) matches(l *state.Letter) bool {
	return strings.HasPrefix(l.ID(), f.IDPrefix) && (f.Input == "" || f.Input == l.Input) && (f.Target == "" || f.Target == l.Target)
}

// LetterPage asks for the dead letters that come after an id.
type LetterPage struct {
	Filter
	After string
}

// Letters returns some of the letters, and none at the end.
func (s *Service) Letters(page LetterPage, letters *[]state.Letter) error {
	room := 4 << 20
	return state.Letters(context.Background(), s.Store, max(page.IDPrefix, page.After), func(l *state.Letter, size int) bool {
		if l.ID() != page.After && page.matches(l) {
			*letters, room = append(*letters, *l), room-size
		}
		return room > 0 && strings.HasPrefix(l.ID(), page.IDPrefix)
	})
}

// Purge removes dead letters, and counts them.
func (s *Service) Purge(f Filter, removed *int) (err error) {
	*removed, err = s.Engine.Purge(context.Background(), f.matches)
	return err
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
		return errors.New("no director is running with this state; start one with director run, or give the --state that it has")
	}
	*outcome = s.Reloader.Reload(context.Background())
	return nil
}
