// Package deliver writes batches to running targets. Start at [Ledger.Send]: it shares a batch among the lanes of each
// [Target], and stores its positions once it and all before it have arrived. A target with a schedule gets its records
// by way of a [Queue] in the store.
package deliver

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/datastream-director/datastream/director/config"
	"github.com/datastream-director/datastream/director/flow/address"
	"github.com/datastream-director/datastream/director/flow/batch"
	"github.com/datastream-director/datastream/director/flow/deadletter"
	"github.com/datastream-director/datastream/director/flow/monitor"
	"github.com/datastream-director/datastream/director/flow/retry"
	"github.com/datastream-director/datastream/director/flow/scope"
	"github.com/datastream-director/datastream/director/flow/task"
	"github.com/datastream-director/datastream/director/host"
	"github.com/datastream-director/datastream/director/state"
	"github.com/datastream-director/datastream/plugins/record"
)

// Shared is what the targets and the ledgers of one engine have in common.
type Shared struct {
	Store   state.Store
	Letters *deadletter.Box
	Claims  *address.Claims
	Records *batch.Pool
	// Scope is nil outside a cluster.
	Scope *scope.Scope
	// Once delivers queues whatever their schedules say.
	Once bool
}

// Target is a running target.
type Target struct {
	*Shared
	retry.Plugin
	Config *config.Target
	Log    *slog.Logger
	lanes  []*lane
	Queue  *Queue

	writing, draining *task.Task
	attached          []*task.Task
}

// Start starts the lanes of a target, and the delivery of its queue.
func Start(s *Shared, t *config.Target, supervisor *host.Supervisor, q *Queue, log *slog.Logger, h *monitor.Health) *Target {
	o := &Target{Shared: s, Config: t, Log: log, Queue: q}
	o.Supervisor, o.Health, o.Limit = supervisor, h, time.Duration(t.Traits.WriteLimitSeconds)*time.Second
	for i := range t.Options.Concurrency {
		o.lanes = append(o.lanes, newLane(o, monitor.FirstLane+monitor.Activity(i)))
	}
	o.writing = task.Start(func(running, _ context.Context) {
		var workers sync.WaitGroup
		for _, l := range o.lanes {
			workers.Go(func() { l.run(running) })
		}
		if t.Options.Debug.DontSendLogs {
			o.Log.Warn("this is a dry run: nothing is written here, and its inputs store no position")
			o.Health.Report(monitor.Checking, nil)
		} else {
			o.Health.Monitor(running, supervisor)
		}
		workers.Wait()
	})
	o.draining = task.Start(o.drain)
	return o
}

// Close ends the target, which no input may be feeding.
func (t *Target) Close(patience context.Context) {
	for _, attached := range t.attached {
		attached.Finish(patience)
	}
	t.draining.Finish(patience)
	t.writing.Finish(patience)
	t.Supervisor.Close()
}

// barrier waits for all that is in the lanes, which may include a write from a read that has been abandoned.
func (t *Target) barrier(ctx context.Context) error {
	for _, l := range t.lanes {
		reached := make(chan struct{})
		l.push(parcel{reached: reached})
		select {
		case <-reached:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

// distribute shares a shipment among the lanes, so that the records of one id stay in order.
func (t *Target) distribute(s *batch.Shipment) {
	if len(s.Records) == 0 {
		return
	}
	s.Batch.Expect(len(s.Records))
	shares := make([][]int32, len(t.lanes))
	for i := range s.Records {
		at := 0
		if r := &s.Records[i]; len(shares) > 1 && len(r.ID) > 0 {
			at = int(xxh3.Hash(r.ID) % uint64(len(shares)))
		} else if len(shares) > 1 {
			at = int(xxh3.Hash(r.Key) % uint64(len(shares)))
		}
		if shares[at] == nil {
			shares[at] = make([]int32, 0, (len(s.Records)-i)*9/8/len(shares)+1)
		}
		shares[at] = append(shares[at], int32(i))
	}
	for at, indexes := range shares {
		if indexes != nil {
			t.lanes[at].push(parcel{shipment: s, indexes: indexes})
		}
	}
}

// Attach runs work until the target is closed.
func (t *Target) Attach(work func(running, alive context.Context)) {
	t.attached = append(t.attached, task.Start(work))
}

// AbandonQueue ends the delivery of the queue at once, for a target that is about to be closed.
func (t *Target) AbandonQueue() { t.draining.Abandon() }

// WriteNow delivers records that have their addresses, past the queue.
func (t *Target) WriteNow(ctx context.Context, input string, l *config.Link, records []record.Record) error {
	var containers []string
	for i := range records {
		containers = append(containers, records[i].Container)
	}
	if err := l.Target.CheckContainers(containers); err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() { // a target that is replaced delivers no more
		select {
		case <-t.writing.Ended:
			cancel()
		case <-ctx.Done():
		}
	}()
	ledger := NewLedger(t.Shared, t.only(), nil)
	if err := ledger.Send(ctx, batch.NewProcessed(ctx, input, l, records)); err != nil {
		return err
	}
	ledger.Close()
	return ledger.Run(ctx)
}

func (t *Target) only() Targets { return Targets{t.Config.Name: t} }

// Targets holds running targets by name.
type Targets map[string]*Target

// Sample returns some addresses in a container, and reports no documents only if it is known to be empty.
// It must not hold up a target's queue for long.
func (t *Target) Sample(ctx context.Context, container string) (sample []record.Address, mayHold bool) {
	const sampleSize = 40
	patience := 3 * monitor.CheckInterval
	if t.Config.Queued() {
		patience = monitor.CheckInterval
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	err := t.Supervisor.Scan(ctx, container, func(page []record.Record) error {
		page = slices.DeleteFunc(page, func(r record.Record) bool { return r.Version < address.LeastSourceVersion })
		for part := range slices.Chunk(page, len(page)/sampleSize+1) {
			sample = append(sample, part[0].Address)
		}
		return errors.New("one page is enough")
	})
	return sample, err != nil
}

// Status returns how it is doing. Its errors are not yet redacted.
func (t *Target) Status(now time.Time) monitor.Component {
	c := t.Health.Describe(t.Config.Type, t.Health.Trouble(), now)
	for _, l := range t.lanes {
		c.Lag = max(c.Lag, monitor.SecondsSince(l.oldest.Load(), now))
	}
	if q := t.Queue; t.Config.Queued() || !q.Empty() {
		c.Queue = &monitor.Stock{Records: q.records.Load(), Bytes: q.bytes.Load(), Limit: int64(t.Config.Options.BufferLimit)}
		if !q.Empty() {
			c.Lag = max(c.Lag, monitor.SecondsSince(q.oldest.Load(), now))
		}
	}
	if t.Config.Schedule == nil {
		if c.NextRun = (time.Time{}); c.Condition == monitor.Waiting {
			c.Condition = monitor.Running
		}
	}
	return c
}
