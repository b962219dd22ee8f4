package script

import (
	"fmt"
	"runtime/metrics"
	"sync"
	"time"
)

// alarm rings when a call has used up its time or its memory. It counts ticks, so that a pause of the whole process,
// as when its machine is suspended, takes only one of them and fails no record.
type alarm struct {
	limit, tick time.Duration
	timer       *time.Timer

	mu   sync.Mutex
	left time.Duration // 0 while it is stopped
	// base is the heap at the first tick, so that a short call never pays for measuring it.
	base  uint64
	cause error
}

const (
	fewestTicks = 10
	longestTick = 50 * time.Millisecond
	// mostGrowth is that of the whole process, since Go cannot tell whose memory is whose.
	mostGrowth = 1 << 30
)

func newAlarm(limit time.Duration, heap func() uint64, ring func(cause error)) *alarm {
	a := &alarm{limit: limit, tick: min(limit/fewestTicks, longestTick)}
	a.timer = time.AfterFunc(LongestTimeout, func() {
		a.mu.Lock()
		defer a.mu.Unlock()
		if a.left == 0 {
			return
		}
		if a.cause == nil {
			a.cause = a.spend(heap())
		}
		if a.cause != nil {
			ring(a.cause)
		}
		a.timer.Reset(a.tick) // reading what was thrown may run more code
	})
	a.timer.Stop()
	return a
}

// spend counts one tick, and returns the limit that has been passed, if any.
func (a *alarm) spend(heap uint64) error {
	if a.base == 0 {
		a.base = heap
	}
	switch {
	case heap > a.base+mostGrowth:
		return fmt.Errorf("the script took more than %d GiB of memory; look for a list or a text that grows without end", mostGrowth>>30)
	case a.left <= a.tick:
		return fmt.Errorf("the script ran for more than %s; look for a loop that does not end, or raise timeout", a.limit)
	}
	a.left -= a.tick
	return nil
}

func liveHeap() uint64 {
	sample := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}

func (a *alarm) start() { a.allow(a.limit) }

func (a *alarm) allow(left time.Duration) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.left, a.base = left, 0
	a.timer.Reset(a.tick)
}

// pause stops the count until resume is called.
func (a *alarm) pause() (resume func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	left := a.left
	a.left = 0
	return func() { a.allow(left) }
}

// stop reports whether the alarm has ever rung.
func (a *alarm) stop() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.left = 0
	a.timer.Stop()
	return a.cause != nil
}
