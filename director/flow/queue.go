package flow

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/datastream-director/datastream/director/config"
	"github.com/datastream-director/datastream/director/schedule"
	"github.com/datastream-director/datastream/director/state"
	pb "github.com/datastream-director/datastream/plugins/proto"
	"github.com/datastream-director/datastream/plugins/record"
	"github.com/datastream-director/datastream/plugins/settings"
)

// queue is the records that wait in the store for one target. It outlives the target's outlets.
type queue struct {
	// adding makes entries appear in the order of their numbers.
	adding sync.Mutex
	packer pb.Packer

	head, end      atomic.Uint64 // the numbers of the first entry, and of the next to be added
	bytes, records atomic.Int64
	// oldest is the Since of the first entry or, while the queue is being delivered, of the one before it.
	oldest  atomic.Int64
	changed signal
}

func openQueues(ctx context.Context, store state.Store) (map[string]*queue, error) {
	queues := map[string]*queue{}
	return queues, state.QueueEntries(ctx, store, func(e state.QueueEntry) {
		q := queues[e.Target]
		if q == nil {
			q = new(queue)
			q.head.Store(e.Number)
			q.oldest.Store(e.Since)
			queues[e.Target] = q
		}
		q.end.Store(e.Number + 1)
		q.bytes.Add(int64(e.Bytes))
		q.records.Add(int64(e.Records))
	})
}

func (q *queue) empty() bool { return q.head.Load() == q.end.Load() }

var errQueueFull = errors.New("the queue has reached buffer_limit, so its inputs wait; raise the limit, or deliver more often")

// add stores shipments of one input in the queue. A drop is alone among them.
func (o *outlet) add(ctx context.Context, shipments []*shipment) error {
	q := o.queue
	if hasRoom := func() bool { return q.bytes.Load() < int64(o.target.Options.BufferLimit) }; !hasRoom() {
		o.health.report(queueing, errQueueFull)
		defer o.health.report(queueing, nil)
		if err := q.changed.until(ctx, hasRoom); err != nil {
			return err
		}
	}
	q.adding.Lock()
	defer q.adding.Unlock()
	for len(shipments) > 0 {
		alike := 1
		for alike < len(shipments) && shipments[alike].needsOriginals() == shipments[0].needsOriginals() {
			alike++
		}
		if err := o.addEntry(ctx, shipments[:alike]); err != nil {
			return err
		}
		shipments = shipments[alike:]
	}
	return nil
}

func (o *outlet) addEntry(ctx context.Context, shipments []*shipment) error {
	q := o.queue
	q.packer.Reset()
	for _, s := range shipments {
		for i := range s.records {
			q.packer.Add(&s.records[i])
		}
	}
	entry := state.QueueEntry{Target: o.target.Name, Number: q.end.Load(), Input: shipments[0].batch.input, Since: shipments[0].batch.since}
	if shipments[0].needsOriginals() {
		packOriginals(&entry, &q.packer, shipments)
	}
	changes, err := entry.Put(q.packer.Batch())
	if err == nil {
		err = o.store.Apply(ctx, changes)
	}
	if err != nil {
		return err
	}
	if q.empty() {
		q.oldest.Store(entry.Since)
	}
	q.bytes.Add(int64(entry.Bytes))
	q.records.Add(int64(entry.Records))
	q.end.Add(1)
	q.changed.notify()
	return nil
}

// drain delivers the queue, at each tick if there is a schedule and otherwise as it fills.
func (o *outlet) drain(running, alive context.Context) {
	if o.target.Options.Debug.DontSendLogs {
		return // what a real run has queued must wait for the next one
	}
	deliver := func() error { return o.deliverQueue(running, alive) }
	for running.Err() == nil {
		_ = o.health.retry(running, draining, func() error { // it fails only when running has ended
			if o.target.Schedule != nil && !o.once {
				return atNextTick(running, o.store, &o.target.Component, &o.health.meter.nextRun, time.Now(), deliver)
			}
			if err := o.queue.changed.until(running, func() bool { return !o.queue.empty() }); err != nil {
				return err
			}
			return deliver()
		})
	}
}

// atNextTick waits until a component's schedule is due, and runs it. A run counts only when it is complete, so one
// that was missed or cut short is made up for at once. A schedule that has never run counts from first.
// Next is set to when it is due.
func atNextTick(running context.Context, store state.Store, c *config.Component, next *atomic.Pointer[time.Time], first time.Time, run func() error) error {
	key, tick := state.Ticks.Key(c.Kind, c.Name), first
	found, err := state.GetJSON(running, store, key, &tick)
	if now := time.Now(); err == nil && (!found || tick.After(now.Add(maxClockStep))) {
		tick = first
		err = store.Apply(running, state.Changes{state.JSON(key, tick)})
	}
	if err == nil {
		next.Store(new(c.Schedule.Next(tick)))
		tick, err = schedule.Wait(running, c.Schedule, tick)
	}
	if err == nil {
		err = errors.Join(run(), running.Err())
	}
	if err != nil {
		return err
	}
	return store.Apply(running, state.Changes{state.JSON(key, tick)})
}

// maxClockStep is how far back the clock may be set with no run repeated. A later tick is taken for a wrong one.
const maxClockStep = 24 * time.Hour

// deliverQueue delivers what the queue holds now.
func (o *outlet) deliverQueue(running, alive context.Context) error {
	q, end := o.queue, o.queue.end.Load()
	var mu sync.Mutex
	inFlight := map[uint64]state.QueueEntry{}
	to := &config.Link{Target: o.target}
	l := newLedger(o.shared, o.only(), func(mark uint64) {
		mu.Lock()
		defer mu.Unlock()
		for number := q.head.Load(); number < mark; number++ {
			entry := inFlight[number]
			q.bytes.Add(-int64(entry.Bytes))
			q.records.Add(-int64(entry.Records))
			q.oldest.Store(entry.Since)
			delete(inFlight, number)
		}
		q.head.Store(mark)
		q.changed.notify()
	})
	group, ctx := errgroup.WithContext(alive)
	group.Go(func() error { return l.run(ctx) })
	group.Go(func() error {
		defer l.close()
		for number := q.head.Load(); number < end && running.Err() == nil; number++ {
			entry, packed, err := state.ReadQueue(ctx, o.store, o.target.Name, number)
			var records []record.Record
			if err == nil {
				records, err = packed.Unpack(o.records.get(entry.Records + entry.Originals))
			}
			if err = cmp.Or(err, o.target.CheckContainers(packed.GetContainers().GetNames())); err != nil {
				return err
			}
			mu.Lock()
			inFlight[number] = entry
			mu.Unlock()
			b := newProcessedBatch(ctx, entry.Input, to, records)
			b.unpackOriginals(&entry)
			b.changes, b.mark, b.since = entry.Remove(), number+1, entry.Since
			if err := l.send(ctx, b); err != nil {
				return err
			}
		}
		return nil
	})
	return group.Wait()
}

// awaitEmpty returns when all that is queued has been delivered.
func (q *queue) awaitEmpty(ctx context.Context) error { return q.changed.until(ctx, q.empty) }

// size is that of the entries in the store.
func (q *queue) size() settings.Size { return settings.Size(q.bytes.Load()) }

// eachQueued visits the records that an input has in the queue now.
func (o *outlet) eachQueued(ctx context.Context, input string, visit func([]record.Record) error) error {
	for number, end := o.queue.head.Load(), o.queue.end.Load(); number < end; number++ {
		entry, packed, err := state.ReadQueue(ctx, o.store, o.target.Name, number)
		if errors.Is(err, state.ErrNotQueued) || err == nil && entry.Input != input { // the first has been delivered since
			continue
		}
		var records []record.Record
		if err == nil {
			records, err = packed.Unpack(nil)
		}
		if err == nil {
			err = visit(records[:min(entry.Records, len(records))]) // the rest are their originals
		}
		if err != nil {
			return err
		}
	}
	return nil
}
