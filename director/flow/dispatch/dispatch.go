// Package dispatch is the step between routing and delivery. It takes batches in order, and stores what must last
// before any of their records is written: dependencies, addresses and queued records.
package dispatch

import (
	"context"
	"slices"

	"github.com/datastream-director/datastream/director/config"
	"github.com/datastream-director/datastream/director/flow/address"
	"github.com/datastream-director/datastream/director/flow/batch"
	"github.com/datastream-director/datastream/director/flow/deliver"
	"github.com/datastream-director/datastream/director/flow/joins"
	"github.com/datastream-director/datastream/director/state"
)

// dispatcher takes an input's routed batches in order, does what must be stored before they go, and sends them.
type dispatcher struct {
	memory *address.Memory
	// Dependencies may be nil, and is set before the first batch.
	Dependencies *joins.Dependencies
	targets      deliver.Targets
	send         func(context.Context, *batch.Batch) error
}

// New first sends the removals that an earlier one may have left undone.
func New(ctx context.Context, store state.Store, input string, links []*config.Link, targets deliver.Targets, send func(context.Context, *batch.Batch) error) (*dispatcher, error) {
	m, err := address.OpenMemory(ctx, store, input)
	if err != nil {
		return nil, err
	}
	d := &dispatcher{memory: m, targets: targets, send: send}
	for _, l := range links {
		if l.Target.Options.Debug.DontSendLogs {
			continue
		}
		batches, err := address.Unconfirmed(ctx, store, input, l)
		if err == nil {
			err = d.dispatchTogether(ctx, batches)
		}
		if err != nil {
			return nil, err
		}
	}
	return d, nil
}

func (d *dispatcher) Dispatch(ctx context.Context, batches []*batch.Batch) error {
	for len(batches) > 0 {
		n := slices.IndexFunc(batches, (*batch.Batch).IsDrop)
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
func (d *dispatcher) forget(ctx context.Context, drop *batch.Batch) error {
	for _, s := range drop.Shipments {
		if !s.Link.Remembers {
			continue
		}
		if err := d.memory.Forget(ctx, s, func(page *batch.Batch) error { return d.dispatchTogether(ctx, []*batch.Batch{page}) }); err != nil {
			return err
		}
	}
	return nil
}

func (d *dispatcher) dispatchTogether(ctx context.Context, batches []*batch.Batch) error {
	if err := d.Dependencies.Record(ctx, batches); err != nil {
		return err
	}
	if err := d.memory.Remember(ctx, batches); err != nil {
		return err
	}
	if err := d.targets.Enqueue(ctx, batches); err != nil {
		return err
	}
	for _, b := range batches {
		if err := d.send(ctx, b); err != nil {
			return err
		}
	}
	return nil
}
