package address

import (
	"bytes"
	"context"
	"encoding/binary"

	"github.com/zeebo/xxh3"

	"github.com/datastream-director/datastream/director/config"
	"github.com/datastream-director/datastream/director/state"
	pb "github.com/datastream-director/datastream/plugins/proto"
	"github.com/datastream-director/datastream/plugins/record"
)

// contest serves ids that can pass from one source document to another, as when two swap their SKUs. An id belongs
// to the document that wrote it last, and only that one may remove it. It returns the removals that are due: those
// among gone that the document owns, and what another has written under one of its new ids with other routing.
func (m *Memory) contest(ctx context.Context, l *config.Link, document uint64, namespace string, records []record.Record, gone []Place) ([]Place, error) {
	var due []Place
	if l.Target.Traits.Keeps != pb.TargetTraits_KEEPS_LATEST_SEES_ALL {
		namespace = "" // otherwise each may have fields of its own in one document
	}
	for _, p := range gone {
		key := m.ownerKey(l, namespace, &p.Address)
		owner, _, err := m.owner(ctx, key)
		if err != nil {
			return nil, err
		}
		if owner == 0 || owner == document {
			m.set(xxh3.Hash128(key), key, nil)
			due = append(due, p)
		}
	}
	for i := range records {
		r := &records[i]
		key := m.ownerKey(l, namespace, &r.Address)
		if l.Target.Address.Routing != nil || l.Target.Address.Steered {
			owner, routing, err := m.owner(ctx, key)
			if err != nil {
				return nil, err
			}
			if owner != 0 && !bytes.Equal(routing, r.Routing) {
				due = append(due, Place{Address: record.Address{Container: r.Container, ID: r.ID, Routing: bytes.Clone(routing)}, Key: r.Key})
			}
		}
		m.set(xxh3.Hash128(key), key, m.keep(append(binary.BigEndian.AppendUint64(m.arena, document), r.Routing...)))
	}
	return due, nil
}

// documentOf hashes the key of a document's places. It leaves the target out, so that a successor's owners can be inherited.
func documentOf(input string, key []byte) uint64 {
	const linkPrefixSize = len(state.Addresses) + 1 + 8
	return xxh3.HashSeed(key[linkPrefixSize:], xxh3.HashString(input))
}

// owner returns 0 for an id that has none.
func (m *Memory) owner(ctx context.Context, key []byte) (document uint64, routing []byte, err error) {
	var value []byte
	if at, ok := m.unstored[xxh3.Hash128(key)]; ok {
		value = m.changes[at].Value
	} else {
		value, err = state.GetValue(ctx, m.store, key)
	}
	if len(value) < 8 {
		return 0, nil, err
	}
	return binary.BigEndian.Uint64(value), value[8:], err
}

func (m *Memory) ownerKey(l *config.Link, namespace string, a *record.Address) []byte {
	key := append(append(append(append(m.arena, state.Owners...), 0), l.Target.Name...), 0)
	return m.keep(append(AppendCounted(AppendCounted(key, namespace), a.Container), a.ID...))
}
