package flow

import (
	"bytes"
	"cmp"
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

// legacy is what old shards leave to new ones.
type legacy struct {
	positions []*pb.Positions
	// served is nil if none has begun.
	served  *served
	version int64
	joins   bool
	// ticks has the earliest last run of each schedule, by its key.
	ticks map[string]time.Time
	debts map[string]debt
	feeds state.Changes
}

func newLegacy() *legacy { return &legacy{ticks: map[string]time.Time{}, debts: map[string]debt{}} }

func (l *legacy) add(ctx context.Context, store state.Store, in *config.Input) error {
	positions, err := storedPositions(ctx, store, in.Name)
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
	s, err := loadServed(ctx, store, in.Name)
	if err == nil && s.Targets != nil {
		l.served = s.merge(l.served)
	}
	return cmp.Or(err, l.addDebts(ctx, store, in.Name))
}

// addDebts has every new shard prune what any old one had yet to.
func (l *legacy) addDebts(ctx context.Context, store state.Store, input string) error {
	owed, err := newDebts(store, input).load(ctx)
	for target, d := range owed {
		if other, known := l.debts[target]; known {
			d.Copying, d.Forced = d.Copying || other.Copying, d.Forced && other.Forced
			d = other.joined(d)
		}
		l.debts[target] = d
	}
	return cmp.Or(err, store.Scan(ctx, state.Feeds.Key(input), nil, func(key, value []byte) bool {
		l.feeds.Set(bytes.Clone(key), bytes.Clone(value))
		return true
	}))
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
	changes := append(l.feeds.Latest(), state.JSON(state.Versions.Key(input), l.version), state.JSON(state.Debts.Key(input), l.debts))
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
