package cluster

import (
	"cmp"
	"slices"
	"strings"

	"github.com/datastream-director/datastream/director/config"
	"github.com/datastream-director/datastream/director/flow/scope"
	"github.com/datastream-director/datastream/director/state"
)

// Unit is work that one member does at a time: an input, a shard of one, or inputs that must stay together.
type Unit struct {
	Name string
	// Config has just its inputs and their targets.
	Config *config.Config
	Shard  state.Shard
	// sole names the targets that no other unit feeds.
	sole []string
}

// unitsOf returns the units of a config, in the order of their names.
func unitsOf(cfg *config.Config) []*Unit {
	var units []*Unit
	for _, part := range cfg.Parts() {
		var names []string
		for _, in := range part.Inputs {
			names = append(names, in.Name)
		}
		slices.Sort(names)
		for _, shard := range state.Shards(strings.Join(names, "+"), part.Inputs[0].Options.Shards) {
			units = append(units, &Unit{Name: shard.String(), Config: part, Shard: shard})
		}
	}
	feeders := map[string][]*Unit{}
	for _, u := range units {
		for _, t := range u.Config.Targets {
			feeders[t.Name] = append(feeders[t.Name], u)
		}
	}
	for _, t := range cfg.Targets {
		if all := feeders[t.Name]; len(all) == 1 {
			all[0].sole = append(all[0].sole, t.Name)
		}
	}
	slices.SortFunc(units, func(a, b *Unit) int { return cmp.Compare(a.Name, b.Name) })
	return units
}

// queues names the targets whose queues the unit holds. Those of a shard are its own anyway.
func (u *Unit) queues() (targets []string) {
	for _, t := range u.Config.Targets {
		if t.Queued() && u.Shard.Whole() {
			targets = append(targets, t.Name)
		}
	}
	return targets
}

// names returns what the unit's lease must hold. They go by input and queue, which configs may group differently.
func (u *Unit) names() []string {
	names := queueNames(u.queues()...)
	for _, in := range u.Config.Inputs {
		names = append(names, shardNames(state.Shard{Input: in.Name, Index: u.Shard.Index, Count: u.Shard.Count})...)
	}
	slices.Sort(names)
	return names
}

func shardNames(shards ...state.Shard) (names []string) {
	for _, shard := range shards {
		names = append(names, "input "+shard.String())
	}
	return names
}

func queueNames(targets ...string) (names []string) {
	for _, target := range targets {
		names = append(names, "queue "+target)
	}
	return names
}

// canBecome reports whether the unit's engine can take on another config by a reload.
func (u *Unit) canBecome(next *Unit) bool {
	return slices.Equal(u.names(), next.names()) && slices.Equal(u.sole, next.sole) &&
		(u.Shard.Whole() || u.Config.Inputs[0].Fingerprint == next.Config.Inputs[0].Fingerprint)
}

func (u *Unit) part(lease *state.Lease) *scope.Part {
	return &scope.Part{Inputs: u.Config.Inputs, Shard: u.Shard, Queues: u.queues(), Sole: u.sole, Live: lease.Live}
}

func (u *Unit) describe() state.Work {
	work := state.Work{Name: u.Name, Targets: u.Config.TargetNames()}
	for _, in := range u.Config.Inputs {
		work.Inputs = append(work.Inputs, in.Name)
	}
	return work
}

// Units describes the units of a config.
func Units(cfg *config.Config) (all []state.Work) {
	for _, u := range unitsOf(cfg) {
		all = append(all, u.describe())
	}
	return all
}
