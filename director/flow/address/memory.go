// Package address knows where documents have been written. [Memory] keeps the places of each source document, and turns
// a change of them into deletes. [Claims] keeps which namespaces have fed each container.
package address

import (
	"bytes"
	"context"
	"slices"

	"github.com/zeebo/xxh3"
	"google.golang.org/protobuf/proto"

	"github.com/datastream-director/datastream/director/config"
	"github.com/datastream-director/datastream/director/flow/batch"
	"github.com/datastream-director/datastream/director/state"
	pb "github.com/datastream-director/datastream/plugins/proto"
	"github.com/datastream-director/datastream/plugins/record"
)

// Memory keeps the addresses that each source document has been written to, and turns their changes into removals.
//
// All is stored before anything is sent. A replay therefore finds addresses that are newer than its records, and
// two things keep that exact: removals are logged until they are confirmed, and each record gets a version above
// every earlier one, so that the target cannot refuse it.
type Memory struct {
	store   state.Store
	input   string
	version int64

	changes state.Changes
	// unstored finds the latest of the changes to a key, by the key's hash.
	unstored map[xxh3.Uint128]int
	arena    []byte
	keys     [][]byte
	stored   [][]byte
	moves    []move
	// owners has what the store holds for the ids that the moves ask about, by the hash of each key.
	owners map[xxh3.Uint128][]byte
}

// OpenMemory returns the memory of an input, for one dispatcher.
func OpenMemory(ctx context.Context, store state.Store, input string) (*Memory, error) {
	m := &Memory{store: store, input: input, unstored: map[xxh3.Uint128]int{}, owners: map[xxh3.Uint128][]byte{}}
	_, err := state.GetJSON(ctx, store, state.Versions.Key(input), &m.version)
	return m, err
}

// Remember stores the addresses in the batches, and adds to them the removals that follow.
func (m *Memory) Remember(ctx context.Context, batches []*batch.Batch) error {
	before := m.version
	for _, b := range batches {
		for _, s := range b.Shipments {
			if s.Link.Remembers && len(s.Decisions) > 0 && !b.IsDrop() {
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

// move is what a change does to the places of one source document.
type move struct {
	source *record.Record
	// key is that of its places.
	key     []byte
	records []record.Record
	gone    []Place
	version int64
	// These are as in a removal.
	before, origin int32
}

func (m *Memory) reconcile(ctx context.Context, s *batch.Shipment) error {
	keys := m.keysOf(s)
	m.stored = append(m.stored[:0], make([][]byte, len(keys))...)
	if err := m.store.Get(ctx, keys, func(i int, value []byte) { m.stored[i] = m.keep(append(m.arena, value...)) }); err != nil {
		return err
	}
	var removals []removal
	var last batch.Decision
	defer func() { clear(m.moves); m.moves = m.moves[:0] }()
	for i, d := range s.Decisions {
		source, records := &s.Batch.Records[d.Origin], s.Records[last.RecordsEnd:d.RecordsEnd]
		m.version = max(m.version+1, source.Version)
		now := m.arena
		for j := range records {
			r := &records[j]
			if r.Version = m.version; r.Op.HasBody() {
				now = (&Place{s.Routes[int(last.RecordsEnd)+j], r.Address, r.Key}).AppendTo(now)
			} else {
				removals = append(removals, removal{Record: *r, shipped: true})
			}
		}
		hash, places, earlier := xxh3.Hash128(keys[i]), m.keep(now), m.stored[i]
		if at, ok := m.unstored[hash]; ok {
			earlier = m.changes[at].Value
		}
		var gone []Place
		if len(earlier) > 0 && !bytes.Equal(earlier, places) {
			kept, left, err := Reconcile(earlier, records, s.Held[last.HeldEnd:d.HeldEnd])
			if err != nil {
				return err
			}
			places, gone = append(places, kept...), left
		}
		if s.Link.Contested || len(gone) > 0 {
			m.moves = append(m.moves, move{source, keys[i], records, gone, m.version, last.RecordsEnd, d.Origin})
		}
		if !bytes.Equal(earlier, places) {
			m.set(hash, keys[i], places)
		}
		last = d
	}
	if s.Link.Contested {
		if err := m.contest(ctx, s.Link); err != nil {
			return err
		}
	}
	for _, v := range m.moves {
		for _, p := range v.gone {
			r := removal{Record: batch.RemovalOf(v.source), before: v.before, origin: v.origin}
			r.Key, r.Address, r.Version = p.Key, p.Address, v.version
			removals = append(removals, r)
		}
	}
	return m.add(s, removals)
}

func (m *Memory) keysOf(s *batch.Shipment) [][]byte {
	if s.Keys != nil {
		return s.Keys
	}
	m.keys = m.keys[:0]
	var namespace string
	var prefix []byte
	for _, d := range s.Decisions {
		source := &s.Batch.Records[d.Origin]
		if prefix == nil || source.Namespace != namespace {
			namespace, prefix = source.Namespace, PlacesPrefix(m.input, s.Link.Target.Name, source.Namespace)
		}
		m.keys = append(m.keys, m.keep(AppendIdentity(append(m.arena, prefix...), source.Key)))
	}
	return m.keys
}

// keep takes the arena with something appended, and returns that. It lasts until the changes are stored.
func (m *Memory) keep(extended []byte) []byte {
	added := slices.Clip(extended[len(m.arena):])
	m.arena = extended
	return added
}

func (m *Memory) set(hash xxh3.Uint128, key, value []byte) {
	m.unstored[hash] = len(m.changes)
	m.changes.Set(key, value)
}

// add puts removals among a shipment's records, and logs them until the batch is delivered.
func (m *Memory) add(s *batch.Shipment, removals []removal) error {
	if len(removals) == 0 {
		return nil
	}
	var packer pb.Packer
	records, origins, next := make([]record.Record, 0, len(s.Records)+len(removals)), []int32(nil), int32(0)
	for _, r := range removals {
		if packer.Add(&r.Record); r.shipped {
			continue
		}
		records, origins = append(append(records, s.Records[next:r.before]...), r.Record), append(append(origins, s.Origins[next:r.before]...), r.origin)
		next = r.before
	}
	s.Records, s.Origins = append(records, s.Records[next:]...), append(origins, s.Origins[next:]...)
	s.Batch.Size += int64(len(removals) * removals[0].Size())

	data, err := proto.Marshal(packer.Batch())
	key := state.Removals.Key(m.input, s.Link.Target.Name, state.Number(uint64(m.version)))
	m.changes.Set(key, data)
	s.Batch.Changes.Remove(key)
	return err
}

// Unconfirmed returns the removals that were logged for a target and may not have arrived.
func Unconfirmed(ctx context.Context, store state.Store, input string, l *config.Link) (batches []*batch.Batch, err error) {
	var damaged error
	err = store.Scan(ctx, state.Removals.Key(input, l.Target.Name), nil, func(key, value []byte) bool {
		var packed pb.Batch
		var records []record.Record
		if damaged = proto.Unmarshal(value, &packed); damaged == nil {
			records, damaged = packed.Unpack(nil)
		}
		b := batch.NewProcessed(ctx, input, l, records)
		b.Changes.Remove(bytes.Clone(key))
		batches = append(batches, b)
		return damaged == nil
	})
	if damaged != nil {
		return nil, errDamagedPlaces
	}
	return batches, err
}

// Forget carries out a drop, by handing send a batch of decisions for each page of the namespace's documents.
func (m *Memory) Forget(ctx context.Context, drop *batch.Shipment, send func(*batch.Batch) error) error {
	const page = 1000
	source := drop.Batch.Records[0]
	share, err := source.Share()
	if err != nil {
		return err
	}
	source.Op = record.Delete
	prefix := PlacesPrefix(m.input, drop.Link.Target.Name, source.Namespace)
	for from := prefix; ; {
		b := batch.NewProcessed(ctx, m.input, drop.Link, nil)
		b.Records = []record.Record{source}
		s := b.Shipments[0]
		err := m.store.Scan(ctx, prefix, from, func(key, _ []byte) bool {
			if text, isText := textOfIdentity(key[len(prefix):]); share != nil && (!isText || !share.Removes(text)) {
				return true
			}
			s.Keys, s.Held = append(s.Keys, bytes.Clone(key)), append(s.Held, drop.Held...)
			s.Decisions = append(s.Decisions, batch.Decision{HeldEnd: int32(len(s.Held))})
			return len(s.Keys) < page
		})
		if err != nil || len(s.Keys) == 0 {
			return err
		}
		from = append(bytes.Clone(s.Keys[len(s.Keys)-1]), 0)
		if err := send(b); err != nil {
			return err
		}
	}
}
