package batch

import (
	"slices"
	"sync"
	"time"

	"github.com/datastream-director/datastream/director/flow/monitor"
	"github.com/datastream-director/datastream/plugins/record"
)

// Flight accounts for an input's records from when they are received until they are settled.
type Flight struct {
	Meter *monitor.Meter

	mu      sync.Mutex
	records int
	// since has that of each batch under way, in order.
	since []int64
}

// Depart counts a batch in. Batches must arrive in the order in which they depart.
func (f *Flight) Depart(b *Batch) {
	if len(b.Records) == 0 {
		return
	}
	b.flight, b.Since = f, time.Now().UnixMilli()
	if first := &b.Records[0]; first.Op > record.Copy && first.Time > 0 && !b.Repeated && !b.Requested {
		b.Since = min(b.Since, first.Time)
	}
	f.Meter.Count(monitor.Records{In: uint64(len(b.Records))})
	f.mu.Lock()
	defer f.mu.Unlock()
	f.records, f.since = f.records+len(b.Records), append(f.since, b.Since)
}

// Arrive counts the outcomes of a batch that has departed, and ignores any other.
func (b *Batch) Arrive() {
	f := b.flight
	if f == nil {
		return
	}
	f.Meter.Count(b.outcomes())
	f.Meter.Delivered(b.Since)
	f.mu.Lock()
	defer f.mu.Unlock()
	f.records, f.since = f.records-len(b.Records), f.since[1:]
}

// Abandon gives up all that is under way.
func (f *Flight) Abandon() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.Meter.Count(monitor.Records{Abandoned: uint64(f.records)})
	f.records, f.since = 0, nil
}

// Lag is the age of the oldest change under way.
func (f *Flight) Lag(now time.Time) float64 {
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(f.since) == 0 {
		return 0
	}
	return monitor.SecondsSince(slices.Min(f.since), now)
}

// outcomes gives each record of a delivered batch one outcome.
func (b *Batch) outcomes() (total monitor.Records) {
	if len(b.Letters) == 0 && !slices.ContainsFunc(b.Shipments, (*Shipment).queued) {
		return monitor.Records{Written: uint64(len(b.Records) - len(b.Filtered)), Filtered: uint64(len(b.Filtered))}
	}
	counters := [...]*uint64{&total.Written, &total.Queued, &total.Filtered, &total.DeadLettered}
	const queued, filtered, deadLettered = 1, 2, 3 // of several, the last stands
	outcomes := make([]uint8, len(b.Records))
	for _, s := range b.Shipments {
		if s.queued() {
			for _, origin := range s.Origins {
				outcomes[origin] = queued
			}
		}
	}
	for _, origin := range b.Filtered {
		outcomes[origin] = filtered
	}
	for _, l := range b.Letters {
		outcomes[l.Origin] = deadLettered
	}
	for _, outcome := range outcomes {
		*counters[outcome]++
	}
	return total
}
