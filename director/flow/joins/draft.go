package joins

import (
	"bytes"
	"context"
	"slices"

	"github.com/datastream-director/datastream/director/state"
)

// present is the value of a key that says all by itself.
const present = "1"

// draft is changes to the store, which its own reads see before they are stored.
type draft struct {
	store   state.Store
	loaded  map[string][]byte
	changes state.Changes
}

func newDraft(store state.Store) *draft { return &draft{store: store, loaded: map[string][]byte{}} }

// load reads keys for get and update, all at once. It passes over those that are nil.
func (d *draft) load(ctx context.Context, keys [][]byte) error {
	keys = slices.DeleteFunc(slices.Clone(keys), func(key []byte) bool {
		_, known := d.loaded[string(key)]
		return known || key == nil
	})
	if len(keys) == 0 {
		return nil
	}
	return d.store.Get(ctx, keys, func(i int, value []byte) { d.loaded[string(keys[i])] = bytes.Clone(value) })
}

func (d *draft) get(key []byte) []byte { return d.loaded[string(key)] }

func (d *draft) update(key, value []byte) {
	if !bytes.Equal(d.get(key), value) {
		d.loaded[string(key)] = value
		d.changes.Set(key, value)
	}
}

func (d *draft) add(key []byte) { d.changes.Set(key, []byte(present)) }

// spill stores a long draft, whose changes need not be atomic.
func (d *draft) spill(ctx context.Context) error {
	const mostChanges = 10_000
	if max(len(d.changes), len(d.loaded)) < mostChanges {
		return nil
	}
	return d.apply(ctx)
}

func (d *draft) apply(ctx context.Context) error {
	if clear(d.loaded); len(d.changes) == 0 {
		return nil
	}
	err := d.store.Apply(ctx, d.changes)
	d.changes = nil
	return err
}

func removalsOf(page state.Changes) state.Changes {
	removals := make(state.Changes, len(page))
	for i := range page {
		removals[i].Key = page[i].Key
	}
	return removals
}
