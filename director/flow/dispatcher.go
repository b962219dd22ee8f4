package flow

import (
	"context"
	"slices"

	"github.com/datastream-director/datastream/director/config"
	"github.com/datastream-director/datastream/director/state"
)

// dispatcher takes an input's routed batches in order, does what must be stored before they go, and sends them.
type dispatcher struct {
	memory *memory
	// dependencies may be nil, and is set before the first batch.
	dependencies *dependencies
	outlets      outlets
	send         func(context.Context, *batch) error
}

// newDispatcher first sends the removals that an earlier one may have left undone.
func newDispatcher(ctx context.Context, store state.Store, input string, links []*config.Link, targets outlets, send func(context.Context, *batch) error) (*dispatcher, error) {
	m, err := openMemory(ctx, store, input)
	if err != nil {
		return nil, err
	}
	d := &dispatcher{memory: m, outlets: targets, send: send}
	for _, l := range links {
		if l.Target.Options.Debug.DontSendLogs {
			continue
		}
		batches, err := unconfirmed(ctx, store, input, l)
		if err == nil {
			err = d.dispatchTogether(ctx, batches)
		}
		if err != nil {
			return nil, err
		}
	}
	return d, nil
}

func (d *dispatcher) dispatch(ctx context.Context, batches []*batch) error {
	for len(batches) > 0 {
		n := slices.IndexFunc(batches, (*batch).isDrop)
		if n < 0 {
			n = len(batches)
		} else if n == 0 {
			n = 1
			if err := d.forget(ctx, batches[0]); err != nil {
				return err
			}
		}
		if err := d.dispatchTogether(ctx, batches[:n]); err != nil {
			return err
		}
		batches = batches[n:]
	}
	return nil
}

// forget carries out a drop in the targets whose addresses are remembered.
func (d *dispatcher) forget(ctx context.Context, drop *batch) error {
	for _, s := range drop.shipments {
		if !s.link.Remembers {
			continue
		}
		if err := d.memory.forget(ctx, s, func(page *batch) error { return d.dispatchTogether(ctx, []*batch{page}) }); err != nil {
			return err
		}
	}
	return nil
}

func (d *dispatcher) dispatchTogether(ctx context.Context, batches []*batch) error {
	if err := d.dependencies.record(ctx, batches); err != nil {
		return err
	}
	if err := d.memory.remember(ctx, batches); err != nil {
		return err
	}
	if err := d.outlets.enqueue(ctx, batches); err != nil {
		return err
	}
	for _, b := range batches {
		if err := d.send(ctx, b); err != nil {
			return err
		}
	}
	return nil
}

// enqueue moves the records for queued targets into the store.
func (all outlets) enqueue(ctx context.Context, batches []*batch) error {
	queued := map[*outlet][]*shipment{}
	for _, b := range batches {
		for _, s := range b.shipments {
			switch o := all[s.link.Target.Name]; {
			case o == nil || len(s.records) == 0 || o.target.Options.Debug.DontSendLogs:
			case o.target.Queued():
				queued[o] = append(queued[o], s)
			default: // what an earlier config has queued goes first
				if err := o.queue.awaitEmpty(ctx); err != nil {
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
			o.records.put(s.records)
			s.records = nil
		}
	}
	return nil
}
