package flow

import (
	"slices"
	"sync"
	"time"

	"github.com/datastream-director/datastream/plugins/record"
)

// flight accounts for an input's records from when they are received until they are settled.
type flight struct {
	meter *meter

	mu      sync.Mutex
	records int
	// since has that of each batch under way, in order.
	since []int64
}

func (f *flight) depart(b *batch) {
	if len(b.records) == 0 {
		return
	}
	b.flight, b.since = f, time.Now().UnixMilli()
	if first := &b.records[0]; first.Op > record.Copy && first.Time > 0 && !b.repeated && !b.requested {
		b.since = min(b.since, first.Time)
	}
	f.meter.count(Records{In: uint64(len(b.records))})
	f.mu.Lock()
	defer f.mu.Unlock()
	f.records, f.since = f.records+len(b.records), append(f.since, b.since)
}

// arrive counts the outcomes of a batch that has departed, and ignores any other.
func (b *batch) arrive() {
	f := b.flight
	if f == nil {
		return
	}
	f.meter.count(b.outcomes())
	f.meter.delivered(b.since)
	f.mu.Lock()
	defer f.mu.Unlock()
	f.records, f.since = f.records-len(b.records), f.since[1:]
}

// abandon gives up all that is under way.
func (f *flight) abandon() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.meter.count(Records{Abandoned: uint64(f.records)})
	f.records, f.since = 0, nil
}

// lag is the age of the oldest change under way.
func (f *flight) lag(now time.Time) float64 {
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(f.since) == 0 {
		return 0
	}
	return secondsSince(slices.Min(f.since), now)
}

// outcomes gives each record of a delivered batch one outcome.
func (b *batch) outcomes() (total Records) {
	if len(b.letters) == 0 && !slices.ContainsFunc(b.shipments, (*shipment).queued) {
		return Records{Written: uint64(len(b.records) - len(b.filtered)), Filtered: uint64(len(b.filtered))}
	}
	counters := [...]*uint64{&total.Written, &total.Queued, &total.Filtered, &total.DeadLettered}
	const queued, filtered, deadLettered = 1, 2, 3 // of several, the last stands
	outcomes := make([]uint8, len(b.records))
	for _, s := range b.shipments {
		if s.queued() {
			for _, origin := range s.origins {
				outcomes[origin] = queued
			}
		}
	}
	for _, origin := range b.filtered {
		outcomes[origin] = filtered
	}
	for _, l := range b.letters {
		outcomes[l.origin] = deadLettered
	}
	for _, outcome := range outcomes {
		*counters[outcome]++
	}
	return total
}

func (s *shipment) queued() bool {
	return s.link.Target.Queued() && !s.link.Target.Options.Debug.DontSendLogs
}

// routeCounts is what a router's pass over a batch adds to the meters of routes.
type routeCounts struct {
	byRoute []Records // by the route's place among the input's
	met     []*branch
}

// took notes that a route has taken an item, and how many came out of its pipelines.
func (c *routeCounts) took(b *branch, yielded int, err error) {
	if b.index >= len(c.byRoute) {
		c.byRoute = append(c.byRoute, make([]Records, b.index+1-len(c.byRoute))...)
	}
	counted := &c.byRoute[b.index]
	if counted.In++; counted.In == 1 {
		c.met = append(c.met, b)
	}
	if yielded == 0 && err == nil {
		counted.Filtered++
	}
}

// reset forgets a pass, after adding it to the meters if there are any.
func (c *routeCounts) reset(ms *meters) {
	for _, b := range c.met {
		if ms != nil {
			ms.of(kindRoute, b.Name).count(c.byRoute[b.index])
		}
		c.byRoute[b.index] = Records{}
	}
	c.met = c.met[:0]
}
