package joins

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"slices"

	"github.com/datastream-director/datastream/director/flow/lookup"
	"github.com/datastream-director/datastream/director/state"
	"github.com/datastream-director/datastream/plugins/record"
)

// staleSearch finds the documents that changed values have made stale. Through a chain of relations one value can lead
// to any number of others, so those wait in the store. They are followed by depth, and each is thus first met by its
// shortest chain.
type staleSearch struct {
	*Backlog
	draft *draft
	// chained says that the documents of some relation are joined by a relation in turn.
	chained bool
	// chains is the input's prefix in that table, and deepest the greatest depth that has values there.
	chains  []byte
	deepest uint32
}

// lead is some changed values of a joined field, or all of them.
type lead struct {
	*joinedField
	values []record.Key
	all    bool
	// depth is 1 for a real change.
	depth uint32
}

// A value that waits in the store has a key that ends with a round or a depth, the id of its field, and itself.
const fieldOffset, valueOffset = 8, 16

var errRoundEnds = errors.New("the rest is of a later round")

func newStaleSearch(b *Backlog) *staleSearch {
	chained := slices.ContainsFunc(b.fields, func(f *joinedField) bool { return f.relation != nil && b.onward(f.relation, 1) != nil })
	return &staleSearch{Backlog: b, draft: newDraft(b.store), chained: chained, chains: state.Chains.Key(b.input)}
}

// run takes the changed values up to a round, and removes each once its documents are stored.
func (s *staleSearch) run(ctx context.Context, round uint64) error {
	if err := s.forgetChains(ctx); err != nil { // of a search that was cut short
		return err
	}
	later := binary.BigEndian.AppendUint64(slices.Clip(s.changed), round+1)
	err := state.EachPage(ctx, s.store, s.changed, func(page state.Changes) error {
		var end error
		if at := slices.IndexFunc(page, func(entry state.Change) bool { return bytes.Compare(entry.Key, later) >= 0 }); at >= 0 {
			page, end = page[:at], errRoundEnds
		}
		if err := s.followChains(ctx, page); err != nil {
			return err
		}
		s.draft.changes = append(s.draft.changes, removalsOf(page)...)
		return cmp.Or(s.draft.apply(ctx), s.forgetChains(ctx), end)
	})
	if errors.Is(err, errRoundEnds) {
		return nil
	}
	return err
}

func (s *staleSearch) forgetChains(ctx context.Context) error {
	if s.deepest = 0; !s.chained {
		return nil
	}
	return state.RemoveAll(ctx, s.store, s.chains)
}

// followChains follows some changed values, and all that they lead to.
func (s *staleSearch) followChains(ctx context.Context, changed state.Changes) error {
	err := s.followPage(ctx, changed, len(s.changed), 1)
	for depth := uint32(2); err == nil && depth <= s.deepest; depth++ {
		if err = s.draft.apply(ctx); err == nil {
			prefix := s.depthPrefix(depth)
			err = state.EachPage(ctx, s.store, prefix, func(page state.Changes) error {
				return cmp.Or(s.followPage(ctx, page, len(prefix)-fieldOffset, depth), s.draft.spill(ctx))
			})
		}
	}
	return err
}

func (s *staleSearch) depthPrefix(depth uint32) []byte {
	return binary.BigEndian.AppendUint64(append(slices.Clip(s.chains), 'd'), uint64(depth))
}

func (s *staleSearch) metKey(f *joinedField, value record.Key) []byte {
	subject := f.subject(value)
	return slices.Concat(s.chains, []byte{'m'}, subject[:])
}

// passOn notes a value to follow at a depth.
func (s *staleSearch) passOn(f *joinedField, value record.Key, depth uint32) {
	s.draft.add(append(binary.BigEndian.AppendUint64(s.depthPrefix(depth), f.id), value...))
	s.deepest = max(s.deepest, depth)
}

// followPage takes the values of one depth, whose keys have a prefix of some length. An empty value stands for all.
func (s *staleSearch) followPage(ctx context.Context, page state.Changes, prefix int, depth uint32) error {
	var leads []*lead
	for _, entry := range page {
		rest := entry.Key[prefix:]
		if len(rest) < valueOffset || !record.Key(rest[valueOffset:]).Valid() {
			return errDamagedDependencies
		}
		f, value := s.field(binary.BigEndian.Uint64(rest[fieldOffset:])), rest[valueOffset:]
		if f == nil {
			continue
		}
		all := len(value) == 0
		at := slices.IndexFunc(leads, func(l *lead) bool { return l.joinedField == f && l.all == all })
		if at < 0 {
			at, leads = len(leads), append(leads, &lead{joinedField: f, all: all, depth: depth})
		}
		if !all {
			leads[at].values = append(leads[at].values, value)
		}
	}
	for _, l := range leads {
		if err := s.dropMet(ctx, l); err != nil {
			return err
		}
		if err := s.follow(ctx, l); err != nil {
			return err
		}
	}
	return nil
}

// dropMet takes from a lead the values that a chain has come back to, and notes the rest as met.
func (s *staleSearch) dropMet(ctx context.Context, l *lead) error {
	if !s.chained {
		return nil
	}
	keys := make([][]byte, len(l.values))
	for i, value := range l.values {
		keys[i] = s.metKey(l.joinedField, value)
	}
	if err := s.draft.load(ctx, keys); err != nil {
		return err
	}
	fresh := l.values[:0]
	for i, value := range l.values {
		if l.depth == 1 || s.draft.get(keys[i]) == nil {
			fresh = append(fresh, value)
		}
		s.draft.update(keys[i], []byte(present))
	}
	l.values = fresh
	return nil
}

func (s *staleSearch) follow(ctx context.Context, l *lead) error {
	var subjects [][]byte
	for _, value := range l.values {
		subject := l.subject(value)
		subjects = append(subjects, subject[:])
	}
	if l.all {
		subjects = [][]byte{binary.BigEndian.AppendUint64(nil, l.id)}
		if err := s.renewMembers(ctx, l.joinedField, s.ask); err != nil {
			return err
		}
	}
	for _, prefix := range subjects {
		err := state.EachPage(ctx, s.store, slices.Concat(s.dependents, prefix), func(page state.Changes) error {
			for _, entry := range page {
				s.draft.add(slices.Concat(s.stale, entry.Key[len(s.dependents)+len(lookup.Subject{}):]))
			}
			return s.draft.spill(ctx)
		})
		if err != nil {
			return err
		}
	}
	if l.relation == nil {
		return nil
	}
	return s.relate(ctx, l)
}
