package admin

import (
	"context"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/datastream-director/datastream/director/config"
	"github.com/datastream-director/datastream/director/flow"
)

// retryInterval spaces the attempts to apply a valid config whose servers were away.
const retryInterval = 10 * time.Second

// Reloader keeps an engine running the latest good config. Start-up is a load like any other.
type Reloader struct {
	Path    string
	Options config.Options
	Secrets *config.Redactor
	// Log and Engine must be set before Reload or Watch is called.
	Log    *slog.Logger
	Engine interface {
		Apply(context.Context, *config.Config) (flow.Changes, error)
	}
	// Reloading, if set, is told when a reload begins, and returns what to call when it is over.
	Reloading func() (done func())

	mu       sync.Mutex
	first    *config.Config
	watched  []string
	stamp    string
	retryAt  time.Time
	accepted atomic.Pointer[config.Config]
	refusal  atomic.Pointer[string]
	// unstartable are the faults with which the running config was accepted.
	unstartable atomic.Pointer[config.Problems]
}

// Outcome is what came of a reload.
type Outcome struct {
	Applied bool `json:"applied"`
	flow.Changes
	Problems config.Problems `json:"problems,omitempty"`
	// Failure says why a valid config was not applied.
	Failure string `json:"failure,omitempty"`
}

// Load reads the config, and notes which files it came from.
func (r *Reloader) Load(ctx context.Context) (*config.Config, config.Problems) {
	// The stamp is taken first, so that an edit made while loading shows as a change.
	before, yaml := config.Stamp(r.Path, r.watched), config.Stamp(r.Path, nil)
	cfg, problems := config.Load(ctx, r.Path, r.Options)
	r.Secrets.Add(cfg.Secrets...)
	if r.stamp = before; !slices.Equal(cfg.Watched, r.watched) && yaml == config.Stamp(r.Path, nil) {
		r.stamp = config.Stamp(r.Path, cfg.Watched)
	}
	if r.watched = cfg.Watched; r.first == nil {
		r.first = cfg
	}
	return cfg, problems
}

// Accept reports whether a config may run. A plugin that cannot start holds back only the inputs that need it,
// but an edit that would bring such a plugin in is refused, since the running config does better.
func (r *Reloader) Accept(cfg *config.Config, problems config.Problems, first bool) bool {
	faults := problems.Faults()
	for _, fault := range faults {
		known := first || slices.ContainsFunc(*r.unstartable.Load(), func(p config.Problem) bool { return p.Message == fault.Message })
		if !fault.Unstartable || !known || len(cfg.Inputs) == 0 {
			return false
		}
	}
	if first {
		r.unstartable.Store(&faults)
		r.accepted.Store(cfg)
	}
	return true
}

// Troubles names the plugins without which the config is running.
func (r *Reloader) Troubles() (lines []string) {
	for _, p := range *r.unstartable.Load() {
		lines = append(lines, p.String())
	}
	return lines
}

// Reload applies the config as it is now, or else leaves the old one running and says why.
func (r *Reloader) Reload(ctx context.Context) (outcome Outcome) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.Reloading != nil {
		defer r.Reloading()()
	}
	cfg, problems := r.Load(ctx)
	outcome.Problems, r.retryAt = problems, time.Time{}
	err := problems.Err()
	if r.Accept(cfg, problems, false) {
		if outcome.Changes, err = r.Engine.Apply(ctx, cfg); err != nil {
			outcome.Failure, r.retryAt = r.Secrets.Redact(err.Error()), time.Now().Add(retryInterval)
		}
	}
	if err != nil {
		why := r.Secrets.Redact(err.Error())
		if last := r.refusal.Swap(&why); last == nil || *last != why || outcome.Failure == "" {
			r.Log.Error("the new config was not applied, and the old one keeps running", "error", why)
		}
		return outcome
	}
	r.refusal.Store(nil)
	r.accepted.Store(cfg)
	r.unstartable.Store(new(problems.Faults()))
	LogProblems(r.Log, problems)
	if cfg.State != r.first.State || cfg.Lease != r.first.Lease || cfg.Listen != r.first.Listen || cfg.Log != r.first.Log {
		r.Log.Warn("state, lease, listen and log take effect only when director is started again")
	}
	r.Log.Info("reloaded", "started", strings.Join(outcome.Started, ", "), "restarted", strings.Join(outcome.Restarted, ", "), "stopped", strings.Join(outcome.Stopped, ", "))
	outcome.Applied = true
	return outcome
}

// LogProblems logs the problems of a config that has been accepted.
func LogProblems(log *slog.Logger, problems config.Problems) {
	for _, p := range problems {
		if p.Warning {
			log.Warn(p.Message, "place", p.Place())
		} else {
			log.Error("a plugin cannot be started, so the inputs that need it wait for a reload", "error", p.Message, "place", p.Place())
		}
	}
}

// Watch reloads whenever a file has changed, until ctx ends.
func (r *Reloader) Watch(ctx context.Context) {
	config.Watch(ctx, func() (now, loaded string) {
		r.mu.Lock()
		defer r.mu.Unlock()
		if now = config.Stamp(r.Path, r.watched); !r.retryAt.IsZero() && time.Now().After(r.retryAt) {
			return now, ""
		}
		return now, r.stamp
	}, func() { r.Reload(ctx) })
}

// Notes says why the config on disk is not the running one, if it is not.
func (r *Reloader) Notes() []string {
	if why := r.refusal.Load(); why != nil {
		return []string{"the last reload was refused: " + *why}
	}
	return nil
}
