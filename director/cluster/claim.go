package cluster

import (
	"context"
	"slices"
	"time"

	"github.com/datastream-director/datastream/director/config"
	"github.com/datastream-director/datastream/director/flow"
	"github.com/datastream-director/datastream/director/flow/scope"
	"github.com/datastream-director/datastream/director/state"
	"github.com/datastream-director/datastream/plugins/wait"
)

// takeInterval spaces the attempts to take what another member still holds.
const takeInterval = 50 * time.Millisecond

// claim returns when a lease holds a unit, and the stored state has the shape that the unit's config asks for.
func claim(ctx context.Context, o flow.Options, lease *state.Lease, u *Unit) error {
	if err := take(ctx, lease, u.names()...); err != nil {
		return err
	}
	for _, in := range u.Config.Inputs {
		if err := await(ctx, func() (bool, error) { return shape(ctx, o, lease, u, in) }); err != nil {
			return err
		}
	}
	// An earlier config may have left a queue that no unit holds now, and what it holds is older than all to come.
	var left []string
	for _, t := range u.Config.Targets {
		if queued, err := state.HasQueue(ctx, lease, t.Name); err != nil {
			return err
		} else if queued && !slices.Contains(u.queues(), t.Name) {
			left = append(left, t.Name)
		}
	}
	if left == nil {
		return nil
	}
	slices.Sort(left)
	return borrow(ctx, o, lease.Term, queueNames(left...), func(o flow.Options) error {
		targets := *u.Config
		targets.Inputs, o.Part.Queues = nil, left
		return flow.Flush(ctx, o, &targets)
	})
}

// shape reports whether an input's state is split among as many shards as the unit's. The first shard makes it so.
func shape(ctx context.Context, o flow.Options, lease *state.Lease, u *Unit, in *config.Input) (bool, error) {
	stored, err := state.ShardCount(ctx, lease, in.Name)
	if stored == u.Shard.Count || u.Shard.Index > 0 || err != nil {
		return stored == u.Shard.Count, err
	}
	cfg := u.Config.Only(func(other *config.Input) bool { return other == in })
	names := shardNames(state.Shards(in.Name, stored)...)
	if stored == 1 {
		names = append(names, queueNames(slices.Sorted(slices.Values(cfg.TargetNames()))...)...)
	}
	return false, borrow(ctx, o, lease.Term, names, func(o flow.Options) error {
		if now, err := state.ShardCount(ctx, o.Store, in.Name); now != stored || err != nil {
			return err
		}
		return flow.Reshard(ctx, o, cfg, u.Shard.Count)
	})
}

// borrow holds some names for as long as use takes.
func borrow(ctx context.Context, o flow.Options, term *state.Term, names []string, use func(flow.Options) error) error {
	lease, err := term.Lease("")
	if err != nil {
		return err
	}
	defer lease.Close()
	if err := take(ctx, lease, names...); err != nil {
		return err
	}
	o.Store, o.Part = lease, &scope.Part{Live: lease.Live}
	return use(o)
}

func take(ctx context.Context, lease *state.Lease, names ...string) error {
	return await(ctx, func() (bool, error) { return lease.Take(ctx, names...) })
}

// await asks less often as time goes by, since a hand-over is quick or else waits for something slow.
func await(ctx context.Context, done func() (bool, error)) error {
	for began := time.Now(); ; {
		if ok, err := done(); ok || err != nil {
			return err
		}
		if wait.For(ctx, min(takeInterval+time.Since(began)/20, time.Second)) != nil {
			return context.Cause(ctx)
		}
	}
}
