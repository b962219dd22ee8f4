package monitor

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/datastream-director/datastream/director/flow/task"
	"github.com/datastream-director/datastream/director/host"
	"github.com/datastream-director/datastream/plugins/wait"
)

// Activity is one of the things that a component does at once. Lanes count from firstLane.
type Activity int

const (
	Reading Activity = iota
	Checking
	Sweeping
	Draining
	Queueing
	FirstLane
)

const (
	CheckInterval = 5 * time.Second
	// logInterval spaces the lines about trouble that lasts.
	logInterval = 30 * time.Second
)

var errStarting = errors.New("starting")

// Health knows what is wrong with a component, and says so in the log without flooding it.
type Health struct {
	log   *slog.Logger
	Meter *Meter
	// OnFatal, if set, is told of each error that trying again cannot cure.
	OnFatal func(error)

	mu       sync.Mutex
	troubles map[Activity]error
	// since is when the present trouble began.
	since, logged time.Time
	owesNews      bool
}

// NewHealth returns the health of a component that is not ready until it has succeeded at one thing.
func NewHealth(log *slog.Logger, m *Meter, first Activity) *Health {
	return &Health{log: log, Meter: m, troubles: map[Activity]error{first: errStarting}}
}

// Report notes the outcome of an attempt.
func (h *Health) Report(a Activity, err error) {
	if h.OnFatal != nil && errors.Is(err, host.ErrFatal) {
		h.OnFatal(err)
		return
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if err == nil {
		if delete(h.troubles, a); len(h.troubles) > 0 {
			return
		}
		if h.since = (time.Time{}); h.owesNews {
			h.owesNews = false
			h.log.Info("recovered")
		}
		return
	}
	h.note(err)
	if h.troubles[a] = err; time.Since(h.logged) >= logInterval {
		h.logged, h.owesNews = time.Now(), true
		h.log.Warn("failed, and will keep trying", "error", err)
	}
}

// Stopped notes an error after which nothing is tried again.
func (h *Health) Stopped(err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.note(err)
}

func (h *Health) note(err error) {
	if h.Meter.failed(err); h.since.IsZero() {
		h.since = time.Now()
	}
}

// TroubledFor returns how long the present trouble has lasted.
func (h *Health) TroubledFor(now time.Time) time.Duration {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.since.IsZero() {
		return 0
	}
	return now.Sub(h.since)
}

// Trouble returns what is wrong now, or nil.
func (h *Health) Trouble() error {
	h.mu.Lock()
	defer h.mu.Unlock()
	var found error
	for _, a := range slices.Sorted(maps.Keys(h.troubles)) {
		if found == nil || errors.Is(found, errStarting) {
			found = h.troubles[a]
		}
	}
	return found
}

// Failing reports whether something has gone wrong, as opposed to not having been tried.
func (h *Health) Failing() bool {
	err := h.Trouble()
	return err != nil && !errors.Is(err, errStarting)
}

// Retry repeats an attempt until it succeeds or ctx ends.
func (h *Health) Retry(ctx context.Context, a Activity, attempt func() error) error {
	for pause := task.NewBackoff(); ; {
		err := attempt()
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if h.Report(a, err); err == nil {
			return nil
		}
		if err := wait.For(ctx, pause.NextBackOff()); err != nil {
			return err
		}
	}
}

// Monitor checks a component until ctx ends.
func (h *Health) Monitor(ctx context.Context, s *host.Supervisor) {
	check := func() error {
		counts, err := s.Poll(ctx)
		h.Meter.AddOwn(counts)
		return err
	}
	for h.Retry(ctx, Checking, check) == nil && wait.For(ctx, CheckInterval) == nil {
		continue
	}
}

// Describe returns what components of all kinds have in common.
func (h *Health) Describe(typeName string, trouble error, now time.Time) Component {
	c := h.Meter.Read(now)
	c.Type = typeName
	switch {
	case errors.Is(trouble, errStarting):
		c.Condition = Starting
	case trouble != nil:
		c.Condition, c.Trouble = Failing, trouble.Error()
	case c.NextRun.After(now):
		c.Condition = Waiting
	default:
		c.Condition = Running
	}
	return c
}
