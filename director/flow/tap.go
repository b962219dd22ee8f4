package flow

import (
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/datastream-director/datastream/director/config"
)

// These bound what taps can cost the flow.
const (
	// MostTapRate is the most records that a tap shows in a second.
	MostTapRate = 1000
	mostTaps    = 4
	// tapBytes is how much may wait for one call.
	tapBytes = 1 << 20
	// tapLease is how long a tap outlasts its last call.
	tapLease = 10 * time.Second
)

// Tap asks for a sample of the records that are being routed. An empty field selects all.
type Tap struct {
	// ID is the caller's own. The first call with it opens the tap, and each takes what has gathered since the last.
	ID                                   string
	Input, Route, Target, Namespace, Key string
	// Pipeline asks for records as they enter and leave it, in place of as they are read and written.
	Pipeline string
	// Rate is the most records to show in a second.
	Rate int
	// Close ends the tap.
	Close bool
}

// Tapped is what a tap has seen.
type Tapped struct {
	Sightings []Sighting `json:"sightings"`
	// Skipped counts the records that went by unexamined, because the tap was full.
	Skipped int `json:"skipped"`
}

type tap struct {
	Tap
	limiter *rate.Limiter
	expiry  *time.Timer

	mu    sync.Mutex
	seen  Tapped
	bytes int
}

func newTap(request Tap) *tap {
	perSecond := min(max(request.Rate, 1), MostTapRate)
	return &tap{Tap: request, limiter: rate.NewLimiter(rate.Limit(perSecond), perSecond)}
}

// room returns how many sightings, and how many bytes of them, it would take now.
func (t *tap) room() (sightings, bytes int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return int(t.limiter.Tokens()), tapBytes - t.bytes
}

// put may find less room than there was, since batches are routed in parallel.
func (t *tap) put(sightings []Sighting, skipped int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.seen.Skipped += skipped
	for _, s := range sightings {
		if t.bytes < tapBytes && t.limiter.Allow() {
			t.seen.Sightings, t.bytes = append(t.seen.Sightings, s), t.bytes+s.size()
		} else {
			t.seen.Skipped++
		}
	}
}

func (t *tap) take() (seen Tapped) {
	t.mu.Lock()
	defer t.mu.Unlock()
	seen, t.seen, t.bytes = t.seen, Tapped{}, 0
	return seen
}

// taps holds the open taps. Its zero value is ready for use.
type taps struct {
	changing sync.Mutex
	open     atomic.Pointer[[]*tap] // replaced, never changed
}

func (ts *taps) all() []*tap {
	if open := ts.open.Load(); open != nil {
		return *open
	}
	return nil
}

// renew returns the tap with the request's id, which it opens if need be.
func (ts *taps) renew(request Tap) (*tap, error) {
	ts.changing.Lock()
	defer ts.changing.Unlock()
	open := ts.all()
	if at := slices.IndexFunc(open, func(t *tap) bool { return t.ID == request.ID }); at >= 0 {
		open[at].expiry.Reset(tapLease)
		return open[at], nil
	}
	if len(open) == mostTaps {
		return nil, fmt.Errorf("%d taps are open, which is the limit; end one", mostTaps)
	}
	t := newTap(request)
	t.expiry = time.AfterFunc(tapLease, func() { ts.close(t) })
	ts.open.Store(new(append(slices.Clone(open), t)))
	return t, nil
}

func (ts *taps) close(t *tap) {
	ts.changing.Lock()
	defer ts.changing.Unlock()
	t.expiry.Stop()
	ts.open.Store(new(slices.DeleteFunc(slices.Clone(ts.all()), func(other *tap) bool { return other == t })))
}

// serve opens, renews or closes a tap, and returns what it has seen since the last call.
func (ts *taps) serve(request Tap, secrets *config.Redactor) (Tapped, error) {
	t, err := ts.renew(request)
	if err != nil {
		return Tapped{}, err
	}
	if request.Close {
		ts.close(t)
	}
	seen := t.take()
	for i := range seen.Sightings {
		seen.Sightings[i].redact(secrets)
	}
	return seen, nil
}
