package flow

import (
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/datastream-director/datastream/director/config"
	"github.com/datastream-director/datastream/director/host"
	"github.com/datastream-director/datastream/director/state"
	pb "github.com/datastream-director/datastream/plugins/proto"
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
	old, legacy := state.Shards(in.Name, before), legacy{ticks: map[string]time.Time{}}
	for _, shard := range old {
		o.Part = &Part{Inputs: cfg.Inputs, Shard: shard, Queues: cfg.TargetNames(), Live: o.Part.Live}
		if err := Flush(ctx, o, cfg); err != nil {
			return err
		}
		if err := legacy.add(ctx, shard.Scope(o.Store), in); err != nil {
			return err
		}
	}
	if legacy.joined && legacy.served != nil {
		legacy.served.await(cfg.TargetNames(), nil)
		legacy.served.Forced = true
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
	if legacy.served != nil {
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
		if e.part != nil || e.running.Load().sources[in.Name] != nil {
			continue
		}
		if in.Options.Shards > 1 {
			e.log.Info("shards are for a cluster, and with its state in a folder one director reads the whole input", "input", in.Name)
		}
		o := Options{Store: e.store, Log: e.log, Secrets: e.secrets, Part: new(Part)}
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
	for _, s := range e.running.Load().sources {
		if err := s.resend(ctx, resend{whole: true}); err != nil { // any conveyor first sends the removals
			return err
		}
	}
	for target := range queues {
		if o := e.running.Load().outlets[target]; o == nil || o.target.Options.Debug.DontSendLogs {
			return fmt.Errorf("records are queued for target %s, which is not in use; restore it until they are delivered", target)
		}
	}
	for _, o := range e.running.Load().outlets {
		if err := o.queue.changed.until(ctx, o.queue.empty); err != nil {
			return err
		}
	}
	return nil
}

// legacy is what old shards leave to new ones.
type legacy struct {
	positions []*pb.Positions
	// served is nil if none has begun.
	served  *served
	version int64
	// joined says that dependencies of joins were kept, which the new shards must find out by a copy.
	joined bool
	// ticks has the earliest last run of each schedule, by its key.
	ticks map[string]time.Time
}

func (l *legacy) add(ctx context.Context, store state.Store, in *config.Input) error {
	positions, err := (&source{shared: &shared{store: store}, input: in}).positions(ctx)
	if l.positions = append(l.positions, &pb.Positions{Positions: positions}); err != nil {
		return err
	}
	var version int64
	if _, err := state.GetJSON(ctx, store, state.Versions.Key(in.Name), &version); err != nil {
		return err
	}
	l.version = max(l.version, version)
	joined, err := state.HasAny(ctx, store, state.Joins.Key(in.Name))
	if l.joined = l.joined || joined; err != nil {
		return err
	}
	components := []*config.Component{&in.Component}
	for _, link := range in.Links {
		components = append(components, &link.Target.Component)
	}
	for _, c := range components {
		var tick time.Time
		key := state.Ticks.Key(c.Kind, c.Name)
		if found, err := state.GetJSON(ctx, store, key, &tick); err != nil {
			return err
		} else if earlier, known := l.ticks[string(key)]; found && (!known || tick.Before(earlier)) {
			l.ticks[string(key)] = tick
		}
	}
	s, err := loadServed(ctx, store, in.Name)
	if err == nil && s.Targets != nil {
		l.served = s.merge(l.served)
	}
	return err
}

// merge returns what holds for the documents of two shards. A target that they have served differently is left out,
// and so gets a copy. A copy that either still owes begins again.
func (s *served) merge(other *served) *served {
	if other == nil {
		return s
	}
	maps.DeleteFunc(s.Targets, func(name string, t servedTarget) bool { return !reflect.DeepEqual(t, other.Targets[name]) })
	s.Round, s.Forced = max(s.Round, other.Round), s.Forced || other.Forced
	if other.Awaiting != nil {
		s.await(other.Awaiting, other.Namespaces)
	} else if s.Awaiting != nil {
		s.Round++
	}
	return s
}

func (l *legacy) split(ctx context.Context, o Options, in *config.Input, count int) ([]*pb.Positions, error) {
	if !slices.ContainsFunc(l.positions, func(p *pb.Positions) bool { return len(p.Positions) > 0 }) {
		return make([]*pb.Positions, count), nil
	}
	supervisor := host.Supervise(in.Spec, o.Log.With(in.Kind, in.Name))
	defer supervisor.Close()
	process, err := supervisor.Process(ctx)
	if err != nil {
		return nil, err
	}
	response, err := process.Reshard(ctx, &pb.ReshardRequest{Shards: l.positions, Count: uint32(count)})
	if err == nil && len(response.Shards) != count {
		return nil, fmt.Errorf("the plugin gave positions for %d shards in place of %d; ask its author", len(response.Shards), count)
	}
	return response.GetShards(), process.Explain(err)
}

// changes returns what a new shard starts with.
func (l *legacy) changes(input string, positions map[string][]byte) state.Changes {
	changes := state.Changes{state.JSON(state.Versions.Key(input), l.version)}
	if l.served != nil {
		changes = append(changes, l.served.change(input))
	}
	for key, value := range positions {
		changes.Set(state.Positions.Key(input, key), value)
	}
	for key, tick := range l.ticks {
		changes = append(changes, state.JSON([]byte(key), tick))
	}
	return changes
}
