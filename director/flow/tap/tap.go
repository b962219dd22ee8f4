// Package tap holds samples of the records that are being routed, for director tap and the console. Package route fills
// them, and never waits for one.
package tap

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
	// MostRate is the most records that a tap shows in a second.
	MostRate = 1000
	mostTaps = 4
	// MostBytes is how much may wait for one call.
	MostBytes = 1 << 20
	// Lease is how long a tap outlasts its last call.
	Lease = 10 * time.Second
)

// Request asks for a sample of the records that are being routed. An empty field selects all.
type Request struct {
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

// Sample is what a tap has seen.
type Sample struct {
	Sightings []Sighting `json:"sightings"`
	// Skipped counts the records that went by unexamined, because the tap was full.
	Skipped int `json:"skipped"`
}

// Tap is an open request, and what has gathered for it.
type Tap struct {
	Request
	limiter *rate.Limiter
	expiry  *time.Timer

	mu    sync.Mutex
	seen  Sample
	bytes int
}

// New returns a tap that is in no set, and so never expires.
func New(request Request) *Tap {
	perSecond := min(max(request.Rate, 1), MostRate)
	return &Tap{Request: request, limiter: rate.NewLimiter(rate.Limit(perSecond), perSecond)}
}

// Room returns how many sightings, and how many bytes of them, it would take now.
func (t *Tap) Room() (sightings, bytes int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return int(t.limiter.Tokens()), MostBytes - t.bytes
}

// Put may find less room than there was, since batches are routed in parallel.
func (t *Tap) Put(sightings []Sighting, skipped int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.seen.Skipped += skipped
	for _, s := range sightings {
		if t.bytes < MostBytes && t.limiter.Allow() {
			t.seen.Sightings, t.bytes = append(t.seen.Sightings, s), t.bytes+s.Size()
		} else {
			t.seen.Skipped++
		}
	}
}

// Take returns what has gathered since it was last called.
func (t *Tap) Take() (seen Sample) {
	t.mu.Lock()
	defer t.mu.Unlock()
	seen, t.seen, t.bytes = t.seen, Sample{}, 0
	return seen
}

// Set holds the open taps. Its zero value is ready for use.
type Set struct {
	changing sync.Mutex
	open     atomic.Pointer[[]*Tap] // replaced, never changed
}

// All takes no lock.
func (s *Set) All() []*Tap {
	if open := s.open.Load(); open != nil {
		return *open
	}
	return nil
}

// renew returns the tap with the request's id, which it opens if need be.
func (s *Set) renew(request Request) (*Tap, error) {
	s.changing.Lock()
	defer s.changing.Unlock()
	open := s.All()
	if at := slices.IndexFunc(open, func(t *Tap) bool { return t.ID == request.ID }); at >= 0 {
		open[at].expiry.Reset(Lease)
		return open[at], nil
	}
	if len(open) == mostTaps {
		return nil, fmt.Errorf("%d taps are open, which is the limit; end one", mostTaps)
	}
	t := New(request)
	t.expiry = time.AfterFunc(Lease, func() { s.close(t) })
	s.open.Store(new(append(slices.Clone(open), t)))
	return t, nil
}

func (s *Set) close(t *Tap) {
	s.changing.Lock()
	defer s.changing.Unlock()
	t.expiry.Stop()
	s.open.Store(new(slices.DeleteFunc(slices.Clone(s.All()), func(other *Tap) bool { return other == t })))
}

// Serve opens, renews or closes a tap, and returns what it has seen since the last call.
func (s *Set) Serve(request Request, secrets *config.Redactor) (Sample, error) {
	t, err := s.renew(request)
	if err != nil {
		return Sample{}, err
	}
	if request.Close {
		s.close(t)
	}
	seen := t.Take()
	for i := range seen.Sightings {
		seen.Sightings[i].Redact(secrets)
	}
	return seen, nil
}
