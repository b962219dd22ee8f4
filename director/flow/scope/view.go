package scope

import (
	"bytes"
	"context"
	"encoding/json"
	"slices"

	"github.com/datastream-director/datastream/director/config"
	"github.com/datastream-director/datastream/director/flow/address"
	"github.com/datastream-director/datastream/director/state"
	"github.com/datastream-director/datastream/plugins/record"
)

// View returns the store as the engine sees it.
func (s *Scope) View(store state.Store) state.Store {
	if s == nil {
		return store
	}
	return ownView{s.Shard.Scope(store), s}
}

// ownView leaves the addresses, letters and late writes of other engines out of scans, so that whatever walks them to
// remove or send something keeps to its own.
type ownView struct {
	state.Store
	scope *Scope
}

// Origin is the source document that an entry is about.
type Origin struct {
	Input, Namespace string
	Key              record.Key
	Shard            int
}

func (v ownView) Scan(ctx context.Context, prefix, from []byte, visit func(key, value []byte) bool) error {
	if !state.IsLetter(prefix) && !state.Doubts.Holds(prefix) && (v.scope.judge == nil || !state.Addresses.Holds(prefix)) {
		return v.Store.Scan(ctx, prefix, from, visit)
	}
	const pageEntries, pageBytes = 1000, 8 << 20
	for more := true; more; {
		var page state.Changes
		var documents []record.Record
		room := pageBytes
		more = false
		err := v.Store.Scan(ctx, prefix, from, func(key, value []byte) bool {
			if about, ours := v.originOf(key, value); ours {
				page.Set(bytes.Clone(key), bytes.Clone(value))
				documents, room = append(documents, record.Record{Key: about.Key}), room-len(value)
			}
			more = len(page) == pageEntries || room < 0
			return !more
		})
		if err != nil {
			return err
		}
		held, err := v.scope.Holds(ctx, documents)
		if err != nil {
			return err
		}
		for i, entry := range page {
			if from = append(slices.Clip(entry.Key), 0); held[i] && !visit(entry.Key, entry.Value) {
				return nil
			}
		}
	}
	return nil
}

// originOf reports false for an entry that is another engine's, whatever the input may say of its key.
func (v ownView) originOf(key, value []byte) (about Origin, ours bool) {
	if state.Addresses.Holds(key) {
		return Origin{Key: bytes.Clone(address.IdentityIn(key))}, true
	}
	if json.Unmarshal(value, &about) != nil {
		return about, true // for the caller to report
	}
	if !slices.ContainsFunc(v.scope.Inputs, func(in *config.Input) bool { return in.Name == about.Input }) {
		return about, false
	}
	return about, v.scope.judge != nil || about.Shard%max(v.scope.Shard.Count, 1) == v.scope.Shard.Index // any shard can send an event
}
