package deliver

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/datastream-director/datastream/director/flow/batch"
	"github.com/datastream-director/datastream/director/flow/monitor"
	"github.com/datastream-director/datastream/director/flow/task"
	"github.com/datastream-director/datastream/director/state"
	pb "github.com/datastream-director/datastream/plugins/proto"
	"github.com/datastream-director/datastream/plugins/record"
	"github.com/datastream-director/datastream/plugins/settings"
)

// Queue is the records that wait in the store for one target. It outlives each [Target] of that name.
type Queue struct {
	// adding makes entries appear in the order of their numbers.
	adding sync.Mutex
	packer pb.Packer

	head, end      atomic.Uint64 // the numbers of the first entry, and of the next to be added
	bytes, records atomic.Int64
	// oldest is the Since of the first entry or, while the queue is being delivered, of the one before it.
	oldest  atomic.Int64
	changed task.Signal
}

// OpenQueues returns the queues that hold anything, by target.
func OpenQueues(ctx context.Context, store state.Store) (map[string]*Queue, error) {
	queues := map[string]*Queue{}
	return queues, state.QueueEntries(ctx, store, func(e state.QueueEntry) {
		q := queues[e.Target]
		if q == nil {
			q = new(Queue)
			q.head.Store(e.Number)
			q.oldest.Store(e.Since)
			queues[e.Target] = q
		}
		q.end.Store(e.Number + 1)
		q.bytes.Add(int64(e.Bytes))
		q.records.Add(int64(e.Records))
	})
}

// Empty reports whether all that was queued has been delivered.
func (q *Queue) Empty() bool { return q.head.Load() == q.end.Load() }

var errQueueFull = errors.New("the queue has reached buffer_limit, so its inputs wait; raise the limit, or deliver more often")

// add stores shipments of one input in the queue. A drop is alone among them.
func (t *Target) add(ctx context.Context, shipments []*batch.Shipment) error {
	q := t.Queue
	if hasRoom := func() bool { return q.bytes.Load() < int64(t.Config.Options.BufferLimit) }; !hasRoom() {
		t.Health.Report(monitor.Queueing, errQueueFull)
		defer t.Health.Report(monitor.Queueing, nil)
		if err := q.changed.Until(ctx, hasRoom); err != nil {
			return err
		}
	}
	q.adding.Lock()
	defer q.adding.Unlock()
	for len(shipments) > 0 {
		alike := 1
		for alike < len(shipments) && shipments[alike].NeedsOriginals() == shipments[0].NeedsOriginals() {
			alike++
		}
		if err := t.addEntry(ctx, shipments[:alike]); err != nil {
			return err
		}
		shipments = shipments[alike:]
	}
	return nil
}

func (t *Target) addEntry(ctx context.Context, shipments []*batch.Shipment) error {
	q := t.Queue
	q.packer.Reset()
	for _, s := range shipments {
		for i := range s.Records {
			q.packer.Add(&s.Records[i])
		}
	}
	entry := state.QueueEntry{Target: t.Config.Name, Number: q.end.Load(), Input: shipments[0].Batch.Input, Since: shipments[0].Batch.Since}
	if shipments[0].NeedsOriginals() {
		batch.PackOriginals(&entry, &q.packer, shipments)
	}
	changes, err := entry.Put(q.packer.Batch())
	if err == nil {
		err = t.Store.Apply(ctx, changes)
	}
	if err != nil {
		return err
	}
	if q.Empty() {
		q.oldest.Store(entry.Since)
	}
	q.bytes.Add(int64(entry.Bytes))
	q.records.Add(int64(entry.Records))
	q.end.Add(1)
	q.changed.Notify()
	return nil
}

// AwaitEmpty returns when all that is queued has been delivered.
func (q *Queue) AwaitEmpty(ctx context.Context) error { return q.changed.Until(ctx, q.Empty) }

// Size is that of the entries in the store.
func (q *Queue) Size() settings.Size { return settings.Size(q.bytes.Load()) }

// EachQueued visits the records that an input has in the queue now.
func (t *Target) EachQueued(ctx context.Context, input string, visit func([]record.Record) error) error {
	for number, end := t.Queue.head.Load(), t.Queue.end.Load(); number < end; number++ {
		entry, packed, err := state.ReadQueue(ctx, t.Store, t.Config.Name, number)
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

// Enqueue moves the records for queued targets into the store.
func (all Targets) Enqueue(ctx context.Context, batches []*batch.Batch) error {
	queued := map[*Target][]*batch.Shipment{}
	for _, b := range batches {
		for _, s := range b.Shipments {
			switch o := all[s.Link.Target.Name]; {
			case o == nil || len(s.Records) == 0 || o.Config.Options.Debug.DontSendLogs:
			case o.Config.Queued():
				queued[o] = append(queued[o], s)
			default: // what an earlier config has queued goes first
				if err := o.Queue.AwaitEmpty(ctx); err != nil {
					return err
				}
			}
		}
	}
	for o, shipments := range queued {
		if err := o.add(ctx, shipments); err != nil {
			return err
		}
		for _, s := range shipments {
			o.Records.Put(s.Records)
			s.Records = nil
		}
	}
	return nil
}
