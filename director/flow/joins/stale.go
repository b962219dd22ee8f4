package joins

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"slices"

	"github.com/datastream-director/datastream/director/flow/lookup"
	"github.com/datastream-director/datastream/director/state"
	"github.com/datastream-director/datastream/plugins/record"
)

// staleSearch finds the documents that changed values have made stale.
type staleSearch struct {
	*Backlog
	draft *draft
	// leads are in the order of their depth, so that a value is first met by its shortest chain of relations.
	leads []*lead
	met   map[lookup.Subject]bool
}

// lead is some changed values of a joined field, or all of them.
type lead struct {
	*joinedField
	values []record.Key
	all    bool
	// depth is 1 for a real change.
	depth uint32
}

var errRoundEnds = errors.New("the rest is of a later round")

// run takes the changed values up to a round, and removes each once its documents are stored.
func (s *staleSearch) run(ctx context.Context, round uint64) error {
	err := state.EachPage(ctx, s.store, s.changed, func(page state.Changes) error {
		s.met = map[lookup.Subject]bool{}
		var end error
		for i, entry := range page {
			rest := entry.Key[len(s.changed):]
			if len(rest) < 16 || !record.Key(rest[16:]).Valid() {
				return errDamagedDependencies
			} else if binary.BigEndian.Uint64(rest) > round {
				page, end = page[:i], errRoundEnds
				break
			}
			if t := s.field(binary.BigEndian.Uint64(rest[8:])); t != nil {
				s.add(t, rest[16:], 1)
			}
		}
		for len(s.leads) > 0 {
			next := s.leads[0]
			s.leads = s.leads[1:]
			if err := s.follow(ctx, next); err != nil {
				return err
			}
		}
		s.draft.changes = append(s.draft.changes, removalsOf(page)...)
		return cmp.Or(s.draft.apply(ctx), end)
	})
	if errors.Is(err, errRoundEnds) {
		return nil
	}
	return err
}

// add notes a value to follow. An empty one stands for all.
func (s *staleSearch) add(t *joinedField, value record.Key, depth uint32) {
	if len(value) == 0 {
		s.leads = append(s.leads, &lead{joinedField: t, all: true, depth: depth})
		return
	}
	if s.met[t.subject(value)] && depth > 1 {
		return
	}
	s.met[t.subject(value)] = true
	at := slices.IndexFunc(s.leads, func(l *lead) bool { return l.joinedField == t && l.depth == depth && !l.all })
	if at < 0 {
		at, s.leads = len(s.leads), append(s.leads, &lead{joinedField: t, depth: depth})
	}
	s.leads[at].values = append(s.leads[at].values, value)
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
