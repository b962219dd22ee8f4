package deliver

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/datastream-director/datastream/director/config"
	"github.com/datastream-director/datastream/director/flow/batch"
	"github.com/datastream-director/datastream/director/flow/monitor"
	"github.com/datastream-director/datastream/director/flow/task"
	"github.com/datastream-director/datastream/director/state"
	"github.com/datastream-director/datastream/plugins/record"
)

// drain delivers the queue, at each tick if there is a schedule and otherwise as it fills.
func (t *Target) drain(running, alive context.Context) {
	if t.Config.Options.Debug.DontSendLogs {
		return // what a real run has queued must wait for the next one
	}
	deliver := func() error { return t.deliverQueue(running, alive) }
	for running.Err() == nil {
		_ = t.Health.Retry(running, monitor.Draining, func() error { // it fails only when running has ended
			if t.Config.Schedule != nil && !t.Once {
				return task.AtNextTick(running, t.Store, &t.Config.Component, &t.Health.Meter.NextRun, time.Now(), deliver)
			}
			if err := t.Queue.changed.Until(running, func() bool { return !t.Queue.Empty() }); err != nil {
				return err
			}
			return deliver()
		})
	}
}

// deliverQueue delivers what the queue holds now.
func (t *Target) deliverQueue(running, alive context.Context) error {
	q, end := t.Queue, t.Queue.end.Load()
	var mu sync.Mutex
	inFlight := map[uint64]state.QueueEntry{}
	to := &config.Link{Target: t.Config}
	l := NewLedger(t.Shared, t.only(), func(mark uint64) {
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
		q.changed.Notify()
	})
	group, ctx := errgroup.WithContext(alive)
	group.Go(func() error { return l.Run(ctx) })
	group.Go(func() error {
		defer l.Close()
		for number := q.head.Load(); number < end && running.Err() == nil; number++ {
			entry, packed, err := state.ReadQueue(ctx, t.Store, t.Config.Name, number)
			var records []record.Record
			if err == nil {
				records, err = packed.Unpack(t.Records.Get(entry.Records + entry.Originals))
			}
			if err = cmp.Or(err, t.Config.CheckContainers(packed.GetContainers().GetNames())); err != nil {
				return err
			}
			mu.Lock()
			inFlight[number] = entry
			mu.Unlock()
			b := batch.NewProcessed(ctx, entry.Input, to, records)
			b.UnpackOriginals(&entry)
			b.Changes, b.Mark, b.Since = entry.Remove(), number+1, entry.Since
			if err := l.Send(ctx, b); err != nil {
				return err
			}
		}
		return nil
	})
	return group.Wait()
}

// ErrStillQueued says that a Flush has run out of time, and may be called again.
var ErrStillQueued = errors.New("the queue is still being delivered")

// Flush delivers what is queued now, whatever the schedule. After a swap, what earlier pipelines have made would land
// in the new containers. It needs the engine's changing, which it holds up for a limited time.
func (t *Target) Flush(ctx context.Context) error {
	end := t.Queue.end.Load()
	if t.Queue.Empty() {
		return nil
	} else if t.Config.Options.Debug.DontSendLogs {
		return fmt.Errorf("a dry run cannot deliver the queue of target %s; turn debug.dont_send_logs off", t.Config.Name)
	}
	running, stop := context.WithTimeout(ctx, task.DrainLimit/2)
	defer stop()
	alive, abandon := context.WithTimeout(ctx, task.DrainLimit)
	defer abandon()
	t.draining.Finish(alive)
	defer func() { t.draining = task.Start(t.drain) }()
	if err := t.deliverQueue(running, alive); err != nil && alive.Err() == nil {
		return err
	} else if t.Queue.head.Load() < end {
		return cmp.Or(t.Health.Trouble(), ErrStillQueued)
	}
	return nil
}
