package flow

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/datastream-director/datastream/director/host"
	"github.com/datastream-director/datastream/plugins/wait"
)

// aspect is one of the things that a component does at once. Lanes count from firstLane.
type aspect int

const (
	reading aspect = iota
	checking
	sweeping
	draining
	queueing
	firstLane
)

const (
	checkInterval = 5 * time.Second
	// logInterval spaces the lines about trouble that lasts.
	logInterval = 30 * time.Second
)

var errStarting = errors.New("starting")

// health knows what is wrong with a component, and says so in the log without flooding it.
type health struct {
	log   *slog.Logger
	meter *meter
	// onFatal, if set, is told of each error that trying again cannot cure.
	onFatal func(error)

	mu       sync.Mutex
	troubles map[aspect]error
	// since is when the present trouble began.
	since, logged time.Time
	owesNews      bool
}

// newHealth returns the health of a component that is not ready until it has succeeded at one thing.
func newHealth(log *slog.Logger, m *meter, first aspect) *health {
	return &health{log: log, meter: m, troubles: map[aspect]error{first: errStarting}}
}

// report notes the outcome of an attempt.
func (h *health) report(a aspect, err error) {
	if h.onFatal != nil && errors.Is(err, host.ErrFatal) {
		h.onFatal(err)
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

// stopped notes an error after which nothing is tried again.
func (h *health) stopped(err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.note(err)
}

func (h *health) note(err error) {
	if h.meter.failed(err); h.since.IsZero() {
		h.since = time.Now()
	}
}

// troubledFor returns how long the present trouble has lasted.
func (h *health) troubledFor(now time.Time) time.Duration {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.since.IsZero() {
		return 0
	}
	return now.Sub(h.since)
}

// trouble returns what is wrong now, or nil.
func (h *health) trouble() error {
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

// failing reports whether something has gone wrong, as opposed to not having been tried.
func (h *health) failing() bool {
	err := h.trouble()
	return err != nil && !errors.Is(err, errStarting)
}

// retry repeats an attempt until it succeeds or ctx ends.
func (h *health) retry(ctx context.Context, a aspect, attempt func() error) error {
	for pause := newPause(); ; {
		err := attempt()
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if h.report(a, err); err == nil {
			return nil
		}
		if err := wait.For(ctx, pause.NextBackOff()); err != nil {
			return err
		}
	}
}

// monitor checks a component until ctx ends.
func (h *health) monitor(ctx context.Context, s *host.Supervisor) {
	check := func() error {
		counts, err := s.Poll(ctx)
		h.meter.addOwn(counts)
		return err
	}
	for h.retry(ctx, checking, check) == nil && wait.For(ctx, checkInterval) == nil {
		continue
	}
}

// newPause keeps its longest wait short, so that work resumes within seconds of a long outage.
func newPause() *backoff.ExponentialBackOff {
	return &backoff.ExponentialBackOff{InitialInterval: 50 * time.Millisecond, Multiplier: 2, RandomizationFactor: 0.25, MaxInterval: 2 * time.Second}
}
