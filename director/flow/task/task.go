// Package task starts, paces and ends the goroutines of an engine.
package task

import (
	"context"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v5"
)

// Task is a goroutine that can be asked to finish what it has begun, or told to abandon it.
type Task struct {
	stop, Abandon context.CancelFunc
	Ended         chan struct{}
}

// Start runs work, which takes on nothing new once running has ended, and returns at once when alive has.
func Start(work func(running, alive context.Context)) *Task {
	alive, abandon := context.WithCancel(context.Background())
	running, stop := context.WithCancel(alive)
	t := &Task{stop: stop, Abandon: abandon, Ended: make(chan struct{})}
	go func() {
		defer close(t.Ended)
		defer abandon()
		work(running, alive)
	}()
	return t
}

// Finish stops the task and waits for it. It is abandoned when patience ends.
func (t *Task) Finish(patience context.Context) {
	t.stop()
	defer context.AfterFunc(patience, t.Abandon)()
	<-t.Ended
}

// DrainLimit is how long work under way may take to finish, at a stop or a reload. What is left is read again.
const DrainLimit = 10 * time.Second

// InParallel returns when do has returned for each value.
func InParallel[T any](values map[string]T, do func(T)) {
	var group sync.WaitGroup
	for _, value := range values {
		group.Go(func() { do(value) })
	}
	group.Wait()
}

// NewBackoff keeps its longest wait short, so that work resumes within seconds of a long outage.
func NewBackoff() *backoff.ExponentialBackOff {
	return &backoff.ExponentialBackOff{InitialInterval: 50 * time.Millisecond, Multiplier: 2, RandomizationFactor: 0.25, MaxInterval: 2 * time.Second}
}
