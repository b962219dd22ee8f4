package joins

import (
	"bytes"
	"context"
	"encoding/binary"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/datastream-director/datastream/director/flow/address"
	"github.com/datastream-director/datastream/director/flow/lookup"
	"github.com/datastream-director/datastream/plugins/record"
)

// membersPrefix starts the keys of a joined field's members: the joined documents, each with the values that it has had.
func (d *Dependencies) membersPrefix(topic uint64) []byte {
	return binary.BigEndian.AppendUint64(slices.Clip(d.members), topic)
}

func (d *Dependencies) memberKey(topic uint64, key record.Key) []byte {
	return address.AppendIdentity(d.membersPrefix(topic), key)
}

// recordMembers notes by which values documents were found, which a delete or a move will not tell.
func (d *Dependencies) recordMembers(ctx context.Context, w *draft, uses []lookup.Use) error {
	var keys [][]byte
	var values []record.Key
	seen := map[*lookup.Answer]bool{}
	for _, u := range uses {
		if len(u.Members) > 0 && !seen[u.Answer] {
			seen[u.Answer] = true
			for _, member := range u.Members {
				keys, values = append(keys, d.memberKey(u.Subject.FieldID(), member)), append(values, u.Value)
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
			w.update(key, protowire.AppendBytes(slices.Clip(w.get(key)), values[i]))
		}
	}
	return nil
}

func parseValues(data []byte) (values []record.Key, err error) {
	for len(data) > 0 {
		value, n := protowire.ConsumeBytes(data)
		if n < 0 {
			return nil, errDamagedDependencies
		}
		values, data = append(values, value), data[n:]
	}
	return values, nil
}

// recordChanges puts the values that changed documents had, and have now, into the backlog.
func (d *Dependencies) recordChanges(ctx context.Context, w *draft, changes []record.Record, noted *int) error {
	if len(changes) == 0 {
		return nil
	}
	for _, t := range d.fields {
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
func (t *joinedField) takeChange(w *draft, member []byte, change *record.Record) ([]record.Key, error) {
	if member == nil {
		return []record.Key{change.Key}, nil
	}
	before, err := parseValues(w.get(member))
	now := lookup.ValuesAt(change, t.path)
	var kept []byte
	for _, value := range now {
		kept = protowire.AppendBytes(kept, value)
	}
	w.update(member, kept)
	values := slices.Concat(before, now)
	slices.SortFunc(values, func(a, b record.Key) int { return bytes.Compare(a, b) })
	return slices.CompactFunc(values, func(a, b record.Key) bool { return bytes.Equal(a, b) }), err
}
