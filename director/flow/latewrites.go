package flow

import (
	"bytes"
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/datastream-director/datastream/director/flow/address"
	"github.com/datastream-director/datastream/director/flow/read"
	"github.com/datastream-director/datastream/director/flow/scope"
	"github.com/datastream-director/datastream/director/state"
	"github.com/datastream-director/datastream/plugins/record"
)

// slowestWrite is how long a busy target may take over a write whose sender has gone. A document in doubt is sent at
// once, and again after that.
const slowestWrite = 30 * time.Second

// MendLateWrites sends again some of the documents that earlier holders of the engine's work may have written too
// late. It returns how many such writes it has dealt with.
func (e *Engine) MendLateWrites(ctx context.Context) (int, error) {
	const page = 1000
	for name, s := range e.running.Load().inputs {
		if !s.Config.Traits.Changes || s.Plan().Input.DryRun() {
			continue
		}
		var found []scope.LateWrite
		err := e.store.Scan(ctx, state.Doubts.Key(name), nil, func(key, value []byte) bool {
			d := scope.LateWrite{Entry: bytes.Clone(key)}
			if _ = json.Unmarshal(value, &d); time.Now().After(d.Due) && (len(found) == 0 || d.Target == found[0].Target) { // a damaged one has no target
				found = append(found, d)
			}
			return len(found) < page
		})
		if err != nil {
			return 0, err
		}
		if found != nil {
			return len(found), e.mendLateWrites(ctx, s, found)
		}
	}
	return 0, nil
}

// mendLateWrites takes late writes of one target.
func (e *Engine) mendLateWrites(ctx context.Context, s *read.Input, found []scope.LateWrite) error {
	name, p := s.Config.Name, s.Plan()
	r := read.Resend{Only: []string{found[0].Target}}
	for _, d := range found {
		r.Changes.Remove(d.Entry)
	}
	l := p.LinkTo(found[0].Target)
	if l == nil {
		return e.store.Apply(ctx, r.Changes)
	}
	found = slices.DeleteFunc(found, func(d scope.LateWrite) bool {
		return !s.Config.Traits.LooksUp || !s.Config.Watches(d.Namespace) || d.Processed && l.Splits()
	})
	if unknown := len(r.Changes) - len(found); unknown > 0 {
		s.Log.Warn("writes of a member that had lost its lease may have arrived late, and their documents cannot be read again; run director verify --repair",
			"target", l.Target.Name, "writes", unknown)
	}
	if len(found) == 0 {
		return e.store.Apply(ctx, r.Changes)
	}
	if l.Remembers && !l.Presumes {
		r.Prepare = func(ctx context.Context) error { return e.rememberStrays(ctx, name, found) }
	}
	for _, d := range found {
		r.Documents = append(r.Documents, record.Record{Namespace: d.Namespace, Key: d.Key})
		if d.Due.IsZero() { // it takes the place of the removal
			d.Due = time.Now().Add(slowestWrite)
			r.Changes = append(r.Changes, state.JSON(d.Entry, d))
		}
	}
	s.Log.Info("writes of a member that had lost its lease may have arrived late, so their documents are sent again", "target", l.Target.Name, "writes", len(found))
	return s.Resend(ctx, r)
}

// rememberStrays adds the places of late writes to their documents' addresses, which may have moved on, so that
// sending the documents again removes them. The input must not be changing addresses meanwhile.
func (e *Engine) rememberStrays(ctx context.Context, input string, found []scope.LateWrite) error {
	strays := map[string][]byte{}
	for _, d := range found {
		key := string(address.PlacesKey(input, d.Target, d.Namespace, d.Key))
		strays[key] = append(strays[key], d.Place...)
	}
	var keys [][]byte
	var changes state.Changes
	for key, places := range strays {
		keys = append(keys, []byte(key))
		changes.Set([]byte(key), places)
	}
	if err := e.store.Get(ctx, keys, func(i int, value []byte) { changes[i].Value = slices.Concat(value, changes[i].Value) }); err != nil {
		return err
	}
	return e.store.Apply(ctx, changes)
}
