package flow

import (
	"context"
	"fmt"
	"maps"

	"github.com/datastream-director/datastream/director/config"
	"github.com/datastream-director/datastream/director/flow/read"
	"github.com/datastream-director/datastream/director/flow/scope"
	"github.com/datastream-director/datastream/director/state"
)

// Reshard splits the stored state of a config's only input among another number of shards. No shard of it may be
// running, nor may anything deliver the queues of a whole input's targets.
// One key's change makes the new ones count, so it can be cut short and called again.
func Reshard(ctx context.Context, o Options, cfg *config.Config, count int) error {
	in := cfg.Inputs[0]
	before, err := state.ShardCount(ctx, o.Store, in.Name)
	if err != nil || before == count {
		return err
	}
	old, legacy := state.Shards(in.Name, before), newOldShards()
	for _, shard := range old {
		o.Part = &scope.Part{Inputs: cfg.Inputs, Shard: shard, Queues: cfg.TargetNames(), Live: o.Part.Live}
		if err := Flush(ctx, o, cfg); err != nil {
			return err
		}
		if err := legacy.add(ctx, shard.Scope(o.Store), in); err != nil {
			return err
		}
	}
	if legacy.joins && legacy.coverage != nil { // only a copy can tell each new shard what its documents depend on
		legacy.coverage.Await(cfg.TargetNames(), nil)
		legacy.coverage.Forced = true
	}
	positions, err := legacy.split(ctx, o, in, count)
	if err != nil {
		return err
	}
	for i, shard := range state.Shards(in.Name, count) {
		if err := shard.Clear(ctx, o.Store); err != nil {
			return err
		}
		if err := shard.Scope(o.Store).Apply(ctx, legacy.changes(in.Name, positions[i].GetPositions())); err != nil {
			return err
		}
	}
	if err := o.Store.Apply(ctx, state.Changes{state.JSON(state.Layouts.Key(in.Name), count)}); err != nil {
		return err
	}
	if legacy.coverage != nil {
		o.Log.Info("the number of shards has changed, and the new ones go on from where the old ones were", "input", in.Name, "from", before, "to", count)
	}
	for _, shard := range old {
		if err := shard.Clear(ctx, o.Store); err != nil {
			return err
		}
	}
	return nil
}

// makeWhole lets a lone director go on from a cluster's state.
func (e *Engine) makeWhole(ctx context.Context, cfg *config.Config) error {
	for _, in := range cfg.Inputs {
		if e.scope != nil || e.running.Load().inputs[in.Name] != nil {
			continue
		}
		if in.Options.Shards > 1 {
			e.log.Info("shards are for a cluster, and with its state in a folder one director reads the whole input", "input", in.Name)
		}
		o := Options{Store: e.store, Log: e.log, Secrets: e.secrets, Part: new(scope.Part)}
		if err := Reshard(ctx, o, cfg.Only(func(other *config.Input) bool { return other == in }), 1); err != nil {
			return fmt.Errorf("join the shards of input %s: %w", in.Name, err)
		}
	}
	return nil
}

// Flush delivers the queues and the logged removals of a part, whatever the schedules say. It reads nothing.
func Flush(ctx context.Context, o Options, cfg *config.Config) error {
	owed := false
	for _, in := range cfg.Inputs {
		logged, err := state.HasAny(ctx, o.Part.Shard.Scope(o.Store), state.Removals.Key(in.Name))
		if owed = owed || logged; err != nil {
			return err
		}
	}
	o.Once = true
	e, err := Open(ctx, o)
	if err != nil {
		return err
	}
	defer e.Close(ctx)
	if !owed && len(e.queues) == 0 {
		return nil
	}
	queues := maps.Clone(e.queues)
	if err := e.Standby(ctx, cfg); err != nil {
		return err
	}
	for _, s := range e.running.Load().inputs {
		if err := s.Resend(ctx, read.Resend{Whole: true}); err != nil { // any conveyor first sends the removals
			return err
		}
	}
	for target := range queues {
		if o := e.running.Load().targets[target]; o == nil || o.Config.Options.Debug.DontSendLogs {
			return fmt.Errorf("records are queued for target %s, which is not in use; restore it until they are delivered", target)
		}
	}
	for _, o := range e.running.Load().targets {
		if err := o.Queue.AwaitEmpty(ctx); err != nil {
			return err
		}
	}
	return nil
}
