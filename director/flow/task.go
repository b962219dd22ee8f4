package flow

import (
	"context"
	"sync"
)

// task is a goroutine that can be asked to finish what it has begun, or told to abandon it.
type task struct {
	stop, abandon context.CancelFunc
	ended         chan struct{}
}

// startTask runs work, which takes on nothing new once running has ended, and returns at once when alive has.
func startTask(work func(running, alive context.Context)) *task {
	alive, abandon := context.WithCancel(context.Background())
	running, stop := context.WithCancel(alive)
	t := &task{stop: stop, abandon: abandon, ended: make(chan struct{})}
	go func() {
		defer close(t.ended)
		defer abandon()
		work(running, alive)
	}()
	return t
}

// finish stops the task and waits for it. It is abandoned when patience ends.
func (t *task) finish(patience context.Context) {
	t.stop()
	defer context.AfterFunc(patience, t.abandon)()
	<-t.ended
}

// signal wakes the goroutines that wait for a condition. Its zero value is ready for use.
type signal struct {
	mu      sync.Mutex
	changed chan struct{}
}

func (s *signal) notify() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.changed != nil {
		close(s.changed)
		s.changed = nil
	}
}

// until returns when holds is true, which it tests again after each notify.
func (s *signal) until(ctx context.Context, holds func() bool) error {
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
