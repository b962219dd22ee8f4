package task

import (
	"context"
	"sync"
)

// Signal wakes the goroutines that wait for a condition. Its zero value is ready for use.
type Signal struct {
	mu      sync.Mutex
	changed chan struct{}
}

// Notify has every waiter test its condition again.
func (s *Signal) Notify() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.changed != nil {
		close(s.changed)
		s.changed = nil
	}
}

// Until returns when holds is true, which it tests again after each notify.
func (s *Signal) Until(ctx context.Context, holds func() bool) error {
	for !holds() {
		s.mu.Lock()
		if s.changed == nil {
			s.changed = make(chan struct{})
		}
		changed := s.changed
		s.mu.Unlock()
		if holds() { // it may have come true before there was a channel to close
			break
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}
