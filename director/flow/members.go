package flow

import (
	"bytes"
	"context"
	"encoding/binary"
	"slices"

	"github.com/datastream-director/datastream/plugins/record"
)

// membersPrefix starts the keys of a topic's members: the joined documents, each with the values that it has had.
func (d *dependencies) membersPrefix(topic uint64) []byte {
	return binary.BigEndian.AppendUint64(slices.Clip(d.members), topic)
}

func (d *dependencies) memberKey(topic uint64, key record.Key) []byte {
	return appendIdentity(d.membersPrefix(topic), key)
}

// recordMembers notes by which values documents were found, which a delete or a move will not tell.
func (d *dependencies) recordMembers(ctx context.Context, w *draft, uses []use) error {
	var keys [][]byte
	var values []record.Key
	seen := map[*answer]bool{}
	for _, u := range uses {
		if len(u.members) > 0 && !seen[u.answer] {
			seen[u.answer] = true
			for _, member := range u.members {
				keys, values = append(keys, d.memberKey(u.subject.topic(), member)), append(values, u.value)
			}
		}
	}
	return addMembers(ctx, w, keys, values)
}

func addMembers(ctx context.Context, w *draft, keys [][]byte, values []record.Key) error {
	if err := w.load(ctx, keys); err != nil {
		return err
	}
	for i, key := range keys {
		known, err := parseValues(w.get(key))
		if err != nil {
			return err
		}
		if !slices.ContainsFunc(known, func(v record.Key) bool { return bytes.Equal(v, values[i]) }) {
			w.update(key, appendCounted(slices.Clip(w.get(key)), values[i]))
		}
	}
	return nil
}

func parseValues(data []byte) (values []record.Key, err error) {
	for len(data) > 0 {
		length, n := binary.Uvarint(data)
		if n <= 0 || length > uint64(len(data)-n) {
			return nil, errDamagedDependencies
		}
		values, data = append(values, data[n:n+int(length)]), data[n+int(length):]
	}
	return values, nil
}

// recordChanges puts the values that changed documents had, and have now, into the backlog.
func (d *dependencies) recordChanges(ctx context.Context, w *draft, changes []record.Record, noted *int) error {
	if len(changes) == 0 {
		return nil
	}
	for _, t := range d.topics {
		keys := make([][]byte, len(changes))
		for i := range changes {
			if r := &changes[i]; r.Namespace == t.namespace && !t.byKey() && r.Op != record.Drop {
				keys[i] = d.memberKey(t.id, r.Key)
			}
		}
		if err := w.load(ctx, keys); err != nil {
			return err
		}
		for i := range changes {
			if changes[i].Namespace != t.namespace {
				continue
			}
			values, err := t.takeChange(w, keys[i], &changes[i])
			if err != nil {
				return err
			}
			for _, value := range values {
				w.add(d.backlog.key(t, value))
			}
			*noted += len(values)
		}
	}
	return nil
}

// takeChange returns the values that a change concerns. That of a drop is nil, which stands for all.
func (t *topic) takeChange(w *draft, member []byte, change *record.Record) ([]record.Key, error) {
	if member == nil {
		return []record.Key{change.Key}, nil
	}
	before, err := parseValues(w.get(member))
	now := valuesAt(change, t.field)
	var kept []byte
	for _, value := range now {
		kept = appendCounted(kept, value)
	}
	w.update(member, kept)
	values := slices.Concat(before, now)
	slices.SortFunc(values, func(a, b record.Key) int { return bytes.Compare(a, b) })
	return slices.CompactFunc(values, func(a, b record.Key) bool { return bytes.Equal(a, b) }), err
}
