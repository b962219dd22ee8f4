package rebuild

import (
	"cmp"
	"context"
	"errors"

	"github.com/datastream-director/datastream/director/flow/address"
	"github.com/datastream-director/datastream/director/state"
	pb "github.com/datastream-director/datastream/plugins/proto"
)

// inherit replaces what is stored of a target's documents by a copy of what is stored of its successor's.
func (m *Manager) inherit(ctx context.Context, r *Rebuild, inputs []string) error {
	if err := address.Inherit(ctx, m.Store, inputs, r.Target, r.Suffix); err != nil {
		return err
	}
	return cmp.Or(m.inheritDrift(ctx, r), m.Letters.PassOn(ctx, r.successor(), r.Target))
}

// inheritDrift replaces what the last verify found, which is of containers that serve no more.
func (m *Manager) inheritDrift(ctx context.Context, r *Rebuild) error {
	m.Meters.Of(pb.KindTarget, r.Target).Drift.Store(m.Meters.Of(pb.KindTarget, r.successor()).Drift.Load())
	drift, err := state.GetValue(ctx, m.Store, state.Drifts.Key(m.Scope.OwnName(r.successor())))
	if err != nil {
		return err
	}
	return m.Store.Apply(ctx, state.Changes{{Key: state.Drifts.Key(m.Scope.OwnName(r.Target)), Value: drift}})
}

// forgetSuccessor removes what is stored of a successor that no longer runs.
func (m *Manager) forgetSuccessor(ctx context.Context, r *Rebuild) error {
	err := errors.Join(m.Claims.ForgetSuffix(ctx, r.Suffix), m.Store.Apply(ctx, state.Changes{{Key: state.Drifts.Key(m.Scope.OwnName(r.successor()))}}))
	for _, in := range m.Engine.Running().Config.Inputs {
		err = errors.Join(err, address.Forget(ctx, m.Store, in.Name, r.successor()))
	}
	_, purging := m.Letters.Purge(ctx, func(l *state.Letter) bool { return l.Target == r.successor() })
	return errors.Join(err, purging)
}
