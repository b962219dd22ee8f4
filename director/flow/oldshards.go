package flow

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/datastream-director/datastream/director/config"
	"github.com/datastream-director/datastream/director/flow/copies"
	"github.com/datastream-director/datastream/director/flow/read"
	"github.com/datastream-director/datastream/director/host"
	"github.com/datastream-director/datastream/director/state"
	pb "github.com/datastream-director/datastream/plugins/proto"
)

// oldShards is what old shards leave to new ones.
type oldShards struct {
	positions []*pb.Positions
	// coverage is nil if none has begun.
	coverage *copies.Coverage
	version  int64
	joins    bool
	// ticks has the earliest last run of each schedule, by its key.
	ticks    map[string]time.Time
	prunings map[string]copies.Pruning
	feeds    state.Changes
}

func newOldShards() *oldShards {
	return &oldShards{ticks: map[string]time.Time{}, prunings: map[string]copies.Pruning{}}
}

func (l *oldShards) add(ctx context.Context, store state.Store, in *config.Input) error {
	positions, err := read.StoredPositions(ctx, store, in.Name)
	if l.positions = append(l.positions, &pb.Positions{Positions: positions}); err != nil {
		return err
	}
	var version int64
	if _, err := state.GetJSON(ctx, store, state.Versions.Key(in.Name), &version); err != nil {
		return err
	}
	joins, err := state.HasAny(ctx, store, state.Joins.Key(in.Name))
	if l.version, l.joins = max(l.version, version), l.joins || joins; err != nil {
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
	s, err := copies.LoadCoverage(ctx, store, in.Name)
	if err == nil && s.Targets != nil {
		l.coverage = s.Merge(l.coverage)
	}
	return cmp.Or(err, l.addPrunings(ctx, store, in.Name))
}

// addPrunings has every new shard prune what any old one had yet to.
func (l *oldShards) addPrunings(ctx context.Context, store state.Store, input string) error {
	owed, err := copies.NewPrunings(store, input).Load(ctx)
	for target, d := range owed {
		if other, known := l.prunings[target]; known {
			d.Copying, d.Forced = d.Copying || other.Copying, d.Forced && other.Forced
			d = other.Merge(d)
		}
		l.prunings[target] = d
	}
	return cmp.Or(err, store.Scan(ctx, state.Feeds.Key(input), nil, func(key, value []byte) bool {
		l.feeds.Set(bytes.Clone(key), bytes.Clone(value))
		return true
	}))
}

func (l *oldShards) split(ctx context.Context, o Options, in *config.Input, count int) ([]*pb.Positions, error) {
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
func (l *oldShards) changes(input string, positions map[string][]byte) state.Changes {
	changes := append(l.feeds.Latest(), state.JSON(state.Versions.Key(input), l.version), state.JSON(state.Debts.Key(input), l.prunings))
	if l.coverage != nil {
		changes = append(changes, l.coverage.Change(input))
	}
	for key, value := range positions {
		changes.Set(state.Positions.Key(input, key), value)
	}
	for key, tick := range l.ticks {
		changes = append(changes, state.JSON([]byte(key), tick))
	}
	return changes
}
