package cluster

import (
	"cmp"
	"slices"
	"strings"

	"github.com/datastream-director/datastream/director/state"
)

// crew returns the members that take work: those with the routing that most have, or else with the newer one.
// Members that route otherwise could undo each other's work, so they stand by.
func crew(cards []state.Card) []state.Card {
	working := slices.DeleteFunc(slices.Clone(cards), func(c state.Card) bool { return len(c.Units) == 0 })
	if len(working) == 0 {
		return nil
	}
	votes := map[string]int{}
	for _, c := range working {
		votes[c.Routing]++
	}
	leader := slices.MaxFunc(working, func(a, b state.Card) int {
		return cmp.Or(votes[a.Routing]-votes[b.Routing], a.Since.Compare(b.Since))
	})
	return slices.DeleteFunc(working, func(c state.Card) bool { return c.Routing != leader.Routing })
}

// spread returns the member that should run each unit. Every member works it out from the same view, so there is no
// leader. Work stays where it is unless a member has two units more than another.
func spread(view state.View) map[string]string {
	members := crew(view.Cards)
	if members == nil {
		return nil
	}
	loads := map[string][]string{}
	var free []string
	for _, work := range members[0].Units {
		if unit, holder := work.Name, view.Holders[work.Name]; slices.ContainsFunc(members, func(c state.Card) bool { return c.ID == holder }) {
			loads[holder] = append(loads[holder], unit)
		} else {
			free = append(free, unit)
		}
	}
	// Among equals, the shards of one input keep apart.
	siblings := func(member, unit string) (n int) {
		for _, other := range loads[member] {
			if inputOf(other) == inputOf(unit) {
				n++
			}
		}
		return n
	}
	byLoad := func(a, b state.Card) int { return len(loads[a.ID]) - len(loads[b.ID]) }
	for _, unit := range free {
		least := slices.MinFunc(members, func(a, b state.Card) int { return cmp.Or(byLoad(a, b), siblings(a.ID, unit)-siblings(b.ID, unit)) }).ID
		loads[least] = append(loads[least], unit)
	}
	for {
		most, least := slices.MaxFunc(members, byLoad).ID, slices.MinFunc(members, byLoad).ID
		if len(loads[most])-len(loads[least]) < 2 {
			break
		}
		gain := func(unit string) int { return siblings(most, unit) - siblings(least, unit) }
		unit := slices.MaxFunc(loads[most], func(a, b string) int { return gain(a) - gain(b) })
		loads[most], loads[least] = slices.DeleteFunc(loads[most], func(u string) bool { return u == unit }), append(loads[least], unit)
	}
	holders := map[string]string{}
	for member, units := range loads {
		for _, unit := range units {
			holders[unit] = member
		}
	}
	return holders
}

func inputOf(unit string) string { return unit[:max(strings.LastIndexByte(unit, ' '), 0)] }
