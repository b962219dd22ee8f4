package script

import (
	"sync"
	"time"
)

// alarm rings when a call has used up its time. It counts ticks, so that a pause of the whole process, as when its
// machine is suspended, takes only one of them and fails no record.
type alarm struct {
	tick  time.Duration
	timer *time.Timer

	mu   sync.Mutex
	left int // 0 while it is stopped
	rang bool
}

const ticks = 10

func newAlarm(limit time.Duration, ring func()) *alarm {
	a := &alarm{tick: limit / ticks}
	a.timer = time.AfterFunc(LongestTimeout, func() {
		a.mu.Lock()
		defer a.mu.Unlock()
		switch {
		case a.left > 1:
			a.left--
			a.timer.Reset(a.tick)
		case a.left == 1:
			a.rang = true
			ring()
			a.timer.Reset(a.tick) // reading what was thrown may run more code
		}
	})
	a.timer.Stop()
	return a
}

func (a *alarm) start() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.left = ticks
	a.timer.Reset(a.tick)
}

// pause stops the count until resume is called.
func (a *alarm) pause() (resume func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	left := a.left
	a.left = 0
	return func() {
		a.mu.Lock()
		defer a.mu.Unlock()
		a.left = left
		a.timer.Reset(a.tick)
	}
}

// stop reports whether the alarm has ever rung.
func (a *alarm) stop() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.left = 0
	a.timer.Stop()
	return a.rang
}
