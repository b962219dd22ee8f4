package flow

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/datastream-director/datastream/director/config"
	"github.com/datastream-director/datastream/director/host"
)

// outlet is a running target.
type outlet struct {
	*shared
	callee
	target *config.Target
	log    *slog.Logger
	lanes  []*lane
	queue  *queue

	writing, draining, verifying *task
}

func startOutlet(s *shared, t *config.Target, supervisor *host.Supervisor, q *queue) *outlet {
	o := &outlet{shared: s, target: t, log: s.logOf(&t.Component, t.Options.Debug.Status), queue: q}
	o.supervisor, o.health, o.limit = supervisor, s.healthOf(&t.Component, o.log), time.Duration(t.Traits.WriteLimitSeconds)*time.Second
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
	o.verifying.finish(patience)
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
	s.batch.pending.Add(int64(len(s.records)))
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
