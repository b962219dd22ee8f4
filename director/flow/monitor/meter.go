package monitor

import (
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// KindRoute is the kind of a route's meter, beside those of the plugins.
const KindRoute = "route"

// Meters holds a meter for each component that has run, so that a reload resets no count. Its zero value is ready.
type Meters struct {
	mu     sync.Mutex
	byName map[[2]string]*Meter
}

// Of returns the meter of a component, which it makes if need be.
func (ms *Meters) Of(kind, name string) *Meter {
	ms.mu.Lock()
	defer ms.mu.Unlock()
	if ms.byName == nil {
		ms.byName = map[[2]string]*Meter{}
	}
	key := [2]string{kind, name}
	if ms.byName[key] == nil {
		ms.byName[key] = &Meter{counted: Component{Kind: kind, Name: name}}
	}
	return ms.byName[key]
}

// All returns them in no order.
func (ms *Meters) All() []*Meter {
	ms.mu.Lock()
	defer ms.mu.Unlock()
	return slices.Collect(maps.Values(ms.byName))
}

// Meter counts what one component does. It is told of batches, never of single records.
type Meter struct {
	NextRun atomic.Pointer[time.Time]
	// These are as in Component.
	Backlog atomic.Int64
	Drift   atomic.Pointer[Drift]

	mu      sync.Mutex
	counted Component
	recent  window
	// arrived is when the last delivery ended.
	arrived time.Time
}

// Count adds to the records, whose rate is that at which they come in.
func (m *Meter) Count(more Records) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.counted.Records.add(more); more.In > 0 {
		m.recent.add(time.Now(), more.In)
	}
}

// Delivered notes the end of a delivery whose first change was at since. Its lag stands for a moment, because a
// component that is far behind has nothing under way while it waits for the next batch.
func (m *Meter) Delivered(since int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.arrived = time.Now()
	m.counted.Lag = SecondsSince(since, m.arrived)
}

// Called notes a call to the plugin that has ended now.
func (m *Meter) Called(began time.Time) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.counted.Calls++
	m.counted.CallSeconds += time.Since(began).Seconds()
}

func (m *Meter) failed(err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.counted.Errors++
	m.counted.LastError = &Incident{time.Now(), err.Error()}
}

// A plugin that names counters after its records must not fill the memory, or a metrics server.
const mostCounters, longestCounterName = 100, 100

// AddOwn adds what the plugin has counted by itself.
func (m *Meter) AddOwn(more map[string]uint64) {
	if len(more) == 0 {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.counted.Counters == nil {
		m.counted.Counters = map[string]uint64{}
	}
	own := m.counted.Counters
	for name, n := range more {
		if _, known := own[name]; !known && (len(own) >= mostCounters || len(name) > longestCounterName) {
			name = "other"
		}
		own[name] += n
	}
}

// Read returns the part of a component's status that is counted.
func (m *Meter) Read(now time.Time) Component {
	m.mu.Lock()
	defer m.mu.Unlock()
	c := m.counted
	c.Counters, c.Rate, c.Backlog, c.Drift = maps.Clone(c.Counters), m.recent.rate(now), m.Backlog.Load(), m.Drift.Load()
	if moment := 2 * time.Second; now.Sub(m.arrived) >= moment {
		c.Lag = 0
	}
	if next := m.NextRun.Load(); next != nil {
		c.NextRun = *next
	}
	return c
}

// WindowSeconds is the time over which a rate is taken.
const WindowSeconds = 5

// window counts by the second, for a rate that needs no goroutine to keep it.
type window [WindowSeconds + 1]struct {
	second int64
	count  uint64
}

func (w *window) add(now time.Time, n uint64) {
	bucket := &w[now.Unix()%int64(len(w))]
	if bucket.second != now.Unix() {
		bucket.second, bucket.count = now.Unix(), 0
	}
	bucket.count += n
}

// rate is of the last whole seconds.
func (w *window) rate(now time.Time) float64 {
	var sum uint64
	for _, bucket := range w {
		if age := now.Unix() - bucket.second; age >= 1 && age <= WindowSeconds {
			sum += bucket.count
		}
	}
	return float64(sum) / WindowSeconds
}

// SecondsSince takes Unix milliseconds, of which 0 is no time. A source's clock may be ahead of ours.
func SecondsSince(then int64, now time.Time) float64 {
	if then == 0 {
		return 0
	}
	return float64(max(now.UnixMilli()-then, 0)) / 1000
}
