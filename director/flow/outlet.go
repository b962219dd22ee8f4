package flow

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/datastream-director/datastream/director/config"
	"github.com/datastream-director/datastream/director/host"
	"github.com/datastream-director/datastream/director/state"
	"github.com/datastream-director/datastream/plugins/record"
)

// shared is what the targets and the ledgers of one engine have in common.
type shared struct {
	store   state.Store
	letters *letterbox
	claims  *claims
	records *recordPool
	// part is nil outside a cluster.
	part *part
	// once delivers queues whatever their schedules say.
	once bool
}

// outlet is a running target.
type outlet struct {
	*shared
	callee
	target *config.Target
	log    *slog.Logger
	lanes  []*lane
	queue  *queue

	writing, draining *task
	attached          []*task
}

// startOutlet starts the lanes of a target, and the delivery of its queue.
func startOutlet(s *shared, t *config.Target, supervisor *host.Supervisor, q *queue, log *slog.Logger, h *health) *outlet {
	o := &outlet{shared: s, target: t, log: log, queue: q}
	o.supervisor, o.health, o.limit = supervisor, h, time.Duration(t.Traits.WriteLimitSeconds)*time.Second
	for i := range t.Options.Concurrency {
		o.lanes = append(o.lanes, newLane(o, firstLane+aspect(i)))
	}
	o.writing = startTask(func(running, _ context.Context) {
		var workers sync.WaitGroup
		for _, l := range o.lanes {
			workers.Go(func() { l.run(running) })
		}
		if t.Options.Debug.DontSendLogs {
			o.log.Warn("this is a dry run: nothing is written here, and its inputs store no position")
			o.health.report(checking, nil)
		} else {
			o.health.monitor(running, supervisor)
		}
		workers.Wait()
	})
	o.draining = startTask(o.drain)
	return o
}

// close ends the outlet, which no input may be feeding.
func (o *outlet) close(patience context.Context) {
	for _, t := range o.attached {
		t.finish(patience)
	}
	o.draining.finish(patience)
	o.writing.finish(patience)
	o.supervisor.Close()
}

// barrier waits for all that is in the lanes, which may include a write from a read that has been abandoned.
func (o *outlet) barrier(ctx context.Context) error {
	for _, l := range o.lanes {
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

// enqueue shares a shipment among the lanes, so that the records of one id stay in order.
func (o *outlet) enqueue(s *shipment) {
	if len(s.records) == 0 {
		return
	}
	s.batch.expect(len(s.records))
	shares := make([][]int32, len(o.lanes))
	for i := range s.records {
		at := 0
		if r := &s.records[i]; len(shares) > 1 && len(r.ID) > 0 {
			at = int(xxh3.Hash(r.ID) % uint64(len(shares)))
		} else if len(shares) > 1 {
			at = int(xxh3.Hash(r.Key) % uint64(len(shares)))
		}
		if shares[at] == nil {
			shares[at] = make([]int32, 0, (len(s.records)-i)*9/8/len(shares)+1)
		}
		shares[at] = append(shares[at], int32(i))
	}
	for at, indexes := range shares {
		if indexes != nil {
			o.lanes[at].push(parcel{shipment: s, indexes: indexes})
		}
	}
}

// attach runs work until the outlet is closed.
func (o *outlet) attach(work func(running, alive context.Context)) {
	o.attached = append(o.attached, startTask(work))
}

// abandonQueue ends the delivery of the queue at once, for an outlet that is about to be closed.
func (o *outlet) abandonQueue() { o.draining.abandon() }

// writeNow delivers records that have their addresses, past the queue.
func (o *outlet) writeNow(ctx context.Context, input string, l *config.Link, records []record.Record) error {
	var containers []string
	for i := range records {
		containers = append(containers, records[i].Container)
	}
	if err := l.Target.CheckContainers(containers); err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() { // an outlet that is replaced delivers no more
		select {
		case <-o.writing.ended:
			cancel()
		case <-ctx.Done():
		}
	}()
	ledger := newLedger(o.shared, o.only(), nil)
	if err := ledger.send(ctx, newProcessedBatch(ctx, input, l, records)); err != nil {
		return err
	}
	ledger.close()
	return ledger.run(ctx)
}

func (o *outlet) only() outlets { return outlets{o.target.Name: o} }

// outlets holds running targets by name.
type outlets map[string]*outlet
