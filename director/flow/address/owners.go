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
// to the document that wrote it last, and only that one may remove it. It leaves in each move the removals that are due.
func (m *Memory) contest(ctx context.Context, l *config.Link) error {
	var keys [][]byte
	for _, v := range m.moves {
		for _, p := range v.gone {
			keys = append(keys, m.ownerKey(l, v.source, &p.Address))
		}
		for i := 0; i < len(v.records) && isRouted(l); i++ {
			keys = append(keys, m.ownerKey(l, v.source, &v.records[i].Address))
		}
	}
	clear(m.owners)
	if err := m.store.Get(ctx, keys, func(i int, value []byte) { m.owners[xxh3.Hash128(keys[i])] = m.keep(append(m.arena, value...)) }); err != nil {
		return err
	}
	for i := range m.moves {
		m.moves[i].gone = m.settle(l, &m.moves[i])
	}
	return nil
}

func isRouted(l *config.Link) bool {
	return l.Target.Address.Routing != nil || l.Target.Address.Steered
}

// settle gives a document its new ids. It returns the places that are gone and that the document owns, and what another
// has written under one of its new ids with other routing.
func (m *Memory) settle(l *config.Link, v *move) (due []Place) {
	document := documentOf(m.input, v.key)
	for _, p := range v.gone {
		key := m.ownerKey(l, v.source, &p.Address)
		if owner, _ := m.owner(key); owner == 0 || owner == document {
			m.set(xxh3.Hash128(key), key, nil)
			due = append(due, p)
		}
	}
	for i := range v.records {
		r := &v.records[i]
		key := m.ownerKey(l, v.source, &r.Address)
		if isRouted(l) {
			if owner, routing := m.owner(key); owner != 0 && !bytes.Equal(routing, r.Routing) {
				due = append(due, Place{Address: record.Address{Container: r.Container, ID: r.ID, Routing: bytes.Clone(routing)}, Key: r.Key})
			}
		}
		m.set(xxh3.Hash128(key), key, m.keep(append(binary.BigEndian.AppendUint64(m.arena, document), r.Routing...)))
	}
	return due
}

// documentOf hashes the key of a document's places. It leaves the target out, so that a successor's owners can be inherited.
func documentOf(input string, key []byte) uint64 {
	const linkPrefixSize = len(state.Addresses) + 1 + 8
	return xxh3.HashSeed(key[linkPrefixSize:], xxh3.HashString(input))
}

// owner returns 0 for an id that has none.
func (m *Memory) owner(key []byte) (document uint64, routing []byte) {
	hash := xxh3.Hash128(key)
	value := m.owners[hash]
	if at, ok := m.unstored[hash]; ok {
		value = m.changes[at].Value
	}
	if len(value) < 8 {
		return 0, nil
	}
	return binary.BigEndian.Uint64(value), value[8:]
}

func (m *Memory) ownerKey(l *config.Link, source *record.Record, a *record.Address) []byte {
	namespace := ""
	if l.Target.Traits.Keeps == pb.TargetTraits_KEEPS_LATEST_SEES_ALL { // each may have fields of its own in one document
		namespace = source.Namespace
	}
	key := append(append(append(append(m.arena, state.Owners...), 0), l.Target.Name...), 0)
	return m.keep(append(AppendCounted(AppendCounted(key, namespace), a.Container), a.ID...))
}
