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
func (o *Target) drain(running, alive context.Context) {
	if o.Config.Options.Debug.DontSendLogs {
		return // what a real run has queued must wait for the next one
	}
	deliver := func() error { return o.deliverQueue(running, alive) }
	for running.Err() == nil {
		_ = o.Health.Retry(running, monitor.Draining, func() error { // it fails only when running has ended
			if o.Config.Schedule != nil && !o.Once {
				return task.AtNextTick(running, o.Store, &o.Config.Component, &o.Health.Meter.NextRun, time.Now(), deliver)
			}
			if err := o.Queue.changed.Until(running, func() bool { return !o.Queue.Empty() }); err != nil {
				return err
			}
			return deliver()
		})
	}
}

// deliverQueue delivers what the queue holds now.
func (o *Target) deliverQueue(running, alive context.Context) error {
	q, end := o.Queue, o.Queue.end.Load()
	var mu sync.Mutex
	inFlight := map[uint64]state.QueueEntry{}
	to := &config.Link{Target: o.Config}
	l := NewLedger(o.Shared, o.only(), func(mark uint64) {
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
			entry, packed, err := state.ReadQueue(ctx, o.Store, o.Config.Name, number)
			var records []record.Record
			if err == nil {
				records, err = packed.Unpack(o.Records.Get(entry.Records + entry.Originals))
			}
			if err = cmp.Or(err, o.Config.CheckContainers(packed.GetContainers().GetNames())); err != nil {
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

var ErrStillQueued = errors.New("the queue is still being delivered")

// Flush delivers what is queued now, whatever the schedule. After a swap, what earlier pipelines have made would land
// in the new containers. It needs the engine's changing, which it holds up for a limited time.
func (o *Target) Flush(ctx context.Context) error {
	end := o.Queue.end.Load()
	if o.Queue.Empty() {
		return nil
	} else if o.Config.Options.Debug.DontSendLogs {
		return fmt.Errorf("a dry run cannot deliver the queue of target %s; turn debug.dont_send_logs off", o.Config.Name)
	}
	running, stop := context.WithTimeout(ctx, task.DrainLimit/2)
	defer stop()
	alive, abandon := context.WithTimeout(ctx, task.DrainLimit)
	defer abandon()
	o.draining.Finish(alive)
	defer func() { o.draining = task.Start(o.drain) }()
	if err := o.deliverQueue(running, alive); err != nil && alive.Err() == nil {
		return err
	} else if o.Queue.head.Load() < end {
		return cmp.Or(o.Health.Trouble(), ErrStillQueued)
	}
	return nil
}
