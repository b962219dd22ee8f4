package flow

import (
	"bytes"
	"context"
	"slices"

	"github.com/zeebo/xxh3"
	"google.golang.org/protobuf/proto"

	"github.com/datastream-director/datastream/director/config"
	"github.com/datastream-director/datastream/director/state"
	pb "github.com/datastream-director/datastream/plugins/proto"
	"github.com/datastream-director/datastream/plugins/record"
)

// memory keeps the addresses that each source document has been written to, and turns their changes into removals.
//
// All is stored before anything is sent. A replay therefore finds addresses that are newer than its records, and
// two things keep that exact: removals are logged until they are confirmed, and each record gets a version above
// every earlier one, so that the target cannot refuse it.
type memory struct {
	store   state.Store
	input   string
	version int64

	changes state.Changes
	// unstored finds the latest of the changes to a key, by the key's hash.
	unstored map[xxh3.Uint128]int
	arena    []byte
	keys     [][]byte
	stored   [][]byte
}

func openMemory(ctx context.Context, store state.Store, input string) (*memory, error) {
	m := &memory{store: store, input: input, unstored: map[xxh3.Uint128]int{}}
	_, err := state.GetJSON(ctx, store, state.Versions.Key(input), &m.version)
	return m, err
}

// remember stores the addresses in the batches, and adds to them the removals that follow.
func (m *memory) remember(ctx context.Context, batches []*batch) error {
	before := m.version
	for _, b := range batches {
		for _, s := range b.shipments {
			if s.link.Remembers && len(s.decisions) > 0 && !b.isDrop() {
				if err := m.reconcile(ctx, s); err != nil {
					return err
				}
			}
		}
	}
	if m.version == before {
		return nil
	}
	err := m.store.Apply(ctx, append(m.changes, state.JSON(state.Versions.Key(m.input), m.version)))
	m.changes, m.arena = m.changes[:0], m.arena[:0]
	clear(m.unstored)
	return err
}

// removal is a delete that goes before one of a shipment's records.
type removal struct {
	record.Record
	before, origin int32
	// shipped says that the shipment has it already. It is logged all the same: its address is forgotten now, and a
	// source that purges or rolls back may not send it again.
	shipped bool
}

func (m *memory) reconcile(ctx context.Context, s *shipment) error {
	keys := m.keysOf(s)
	m.stored = append(m.stored[:0], make([][]byte, len(keys))...)
	if err := m.store.Get(ctx, keys, func(i int, value []byte) { m.stored[i] = m.keep(append(m.arena, value...)) }); err != nil {
		return err
	}
	var removals []removal
	var last decision
	for i, d := range s.decisions {
		source, records := &s.batch.records[d.origin], s.records[last.recordsEnd:d.recordsEnd]
		m.version = max(m.version+1, source.Version)
		now := m.arena
		for j := range records {
			r := &records[j]
			if r.Version = m.version; r.Op.HasBody() {
				now = (&place{s.routes[int(last.recordsEnd)+j], r.Address, r.Key}).appendTo(now)
			} else {
				removals = append(removals, removal{Record: *r, shipped: true})
			}
		}
		hash, places, earlier := xxh3.Hash128(keys[i]), m.keep(now), m.stored[i]
		if at, ok := m.unstored[hash]; ok {
			earlier = m.changes[at].Value
		}
		var gone []place
		var err error
		if len(earlier) > 0 && !bytes.Equal(earlier, places) {
			var kept []byte
			kept, gone, err = compare(earlier, records, s.held[last.heldEnd:d.heldEnd])
			places = append(places, kept...)
		}
		if s.link.Contested && err == nil {
			gone, err = m.contest(ctx, s.link, documentOf(m.input, keys[i]), source.Namespace, records, gone)
		}
		if err != nil {
			return err
		}
		for _, p := range gone {
			r := removal{Record: removalOf(source), before: last.recordsEnd, origin: d.origin}
			r.Key, r.Address, r.Version = p.key, p.Address, m.version
			removals = append(removals, r)
		}
		if !bytes.Equal(earlier, places) {
			m.set(hash, keys[i], places)
		}
		last = d
	}
	return m.add(s, removals)
}

func (m *memory) keysOf(s *shipment) [][]byte {
	if s.keys != nil {
		return s.keys
	}
	m.keys = m.keys[:0]
	var namespace string
	var prefix []byte
	for _, d := range s.decisions {
		source := &s.batch.records[d.origin]
		if prefix == nil || source.Namespace != namespace {
			namespace, prefix = source.Namespace, placesPrefix(m.input, s.link.Target.Name, source.Namespace)
		}
		m.keys = append(m.keys, m.keep(appendIdentity(append(m.arena, prefix...), source.Key)))
	}
	return m.keys
}

// keep takes the arena with something appended, and returns that. It lasts until the changes are stored.
func (m *memory) keep(extended []byte) []byte {
	added := slices.Clip(extended[len(m.arena):])
	m.arena = extended
	return added
}

func (m *memory) set(hash xxh3.Uint128, key, value []byte) {
	m.unstored[hash] = len(m.changes)
	m.changes.Set(key, value)
}

// add puts removals among a shipment's records, and logs them until the batch is delivered.
func (m *memory) add(s *shipment, removals []removal) error {
	if len(removals) == 0 {
		return nil
	}
	var packer pb.Packer
	records, origins, next := make([]record.Record, 0, len(s.records)+len(removals)), []int32(nil), int32(0)
	for _, r := range removals {
		if packer.Add(&r.Record); r.shipped {
			continue
		}
		records, origins = append(append(records, s.records[next:r.before]...), r.Record), append(append(origins, s.origins[next:r.before]...), r.origin)
		next = r.before
	}
	s.records, s.origins = append(records, s.records[next:]...), append(origins, s.origins[next:]...)
	s.batch.size += int64(len(removals) * removals[0].Size())

	data, err := proto.Marshal(packer.Batch())
	key := state.Removals.Key(m.input, s.link.Target.Name, state.Number(uint64(m.version)))
	m.changes.Set(key, data)
	s.batch.changes.Remove(key)
	return err
}

// unconfirmed returns the removals that were logged for a target and may not have arrived.
func unconfirmed(ctx context.Context, store state.Store, input string, l *config.Link) (batches []*batch, err error) {
	var damaged error
	err = store.Scan(ctx, state.Removals.Key(input, l.Target.Name), nil, func(key, value []byte) bool {
		var packed pb.Batch
		var records []record.Record
		if damaged = proto.Unmarshal(value, &packed); damaged == nil {
			records, damaged = packed.Unpack(nil)
		}
		b := newProcessedBatch(ctx, input, l, records)
		b.changes.Remove(bytes.Clone(key))
		batches = append(batches, b)
		return damaged == nil
	})
	if damaged != nil {
		return nil, errDamagedPlaces
	}
	return batches, err
}

// forget carries out a drop, by handing send a batch of decisions for each page of the namespace's documents.
func (m *memory) forget(ctx context.Context, drop *shipment, send func(*batch) error) error {
	const page = 1000
	source := drop.batch.records[0]
	share, err := source.Share()
	if err != nil {
		return err
	}
	source.Op = record.Delete
	prefix := placesPrefix(m.input, drop.link.Target.Name, source.Namespace)
	for from := prefix; ; {
		b := newProcessedBatch(ctx, m.input, drop.link, nil)
		b.records = []record.Record{source}
		s := b.shipments[0]
		err := m.store.Scan(ctx, prefix, from, func(key, _ []byte) bool {
			if text, isText := textOfIdentity(key[len(prefix):]); share != nil && (!isText || !share.Removes(text)) {
				return true
			}
			s.keys, s.held = append(s.keys, bytes.Clone(key)), append(s.held, drop.held...)
			s.decisions = append(s.decisions, decision{heldEnd: int32(len(s.held))})
			return len(s.keys) < page
		})
		if err != nil || len(s.keys) == 0 {
			return err
		}
		from = append(bytes.Clone(s.keys[len(s.keys)-1]), 0)
		if err := send(b); err != nil {
			return err
		}
	}
}
