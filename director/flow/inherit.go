package flow

import (
	"cmp"
	"context"
	"errors"

	"github.com/datastream-director/datastream/director/state"
	pb "github.com/datastream-director/datastream/plugins/proto"
)

// inherit replaces what is stored of a target's documents by a copy of what is stored of its successor's.
func (m *rebuilds) inherit(ctx context.Context, r *Rebuild, inputs []string) error {
	if err := inheritPlaces(ctx, m.store, inputs, r.Target, r.Suffix); err != nil {
		return err
	}
	return cmp.Or(m.inheritDrift(ctx, r), m.letters.passOn(ctx, r.successor(), r.Target))
}

// inheritDrift replaces what the last verify found, which is of containers that serve no more.
func (m *rebuilds) inheritDrift(ctx context.Context, r *Rebuild) error {
	m.meters.of(pb.KindTarget, r.Target).drift.Store(m.meters.of(pb.KindTarget, r.successor()).drift.Load())
	drift, err := state.GetValue(ctx, m.store, state.Drifts.Key(m.part.ownName(r.successor())))
	if err != nil {
		return err
	}
	return m.store.Apply(ctx, state.Changes{{Key: state.Drifts.Key(m.part.ownName(r.Target)), Value: drift}})
}

// forgetSuccessor removes what is stored of a successor that no longer runs.
func (m *rebuilds) forgetSuccessor(ctx context.Context, r *Rebuild) error {
	err := errors.Join(m.claims.forgetSuffix(ctx, r.Suffix), m.store.Apply(ctx, state.Changes{{Key: state.Drifts.Key(m.part.ownName(r.successor()))}}))
	for _, in := range m.engine.Running().config.Inputs {
		err = errors.Join(err, forgetPlaces(ctx, m.store, in.Name, r.successor()))
	}
	_, purging := m.letters.purge(ctx, func(l *state.Letter) bool { return l.Target == r.successor() })
	return errors.Join(err, purging)
}
