package cluster

import (
	"fmt"
	"maps"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/datastream-director/datastream/director/state"
	"github.com/datastream-director/datastream/plugins/plugintest/seeded"
)

func TestWorkSpreadsEvenlyAndMovesNoMoreThanItMust(t *testing.T) {
	seeded.Check(t, 200, func(t *rapid.T) {
		var units []state.Work
		for input := range rapid.IntRange(1, 4).Draw(t, "inputs") {
			for _, shard := range state.Shards(fmt.Sprint("in", input), rapid.IntRange(1, 5).Draw(t, "shards")) {
				units = append(units, state.Work{Name: shard.String()})
			}
		}
		view, members := state.View{Holders: map[string]string{}}, rapid.IntRange(1, 6).Draw(t, "members")
		for id := range members {
			view.Cards = append(view.Cards, state.Card{Member: state.Member{ID: fmt.Sprint(id)}, Units: units})
		}
		held := map[string]int{}
		for _, u := range units { // one holder in the range has left
			view.Holders[u.Name] = fmt.Sprint(rapid.IntRange(0, members).Draw(t, "holder"))
			held[view.Holders[u.Name]]++
		}
		holders, loads, kept := spread(view), map[string]int{}, map[string]int{}
		for unit, member := range holders {
			if loads[member]++; view.Holders[unit] == member {
				kept[member]++
			}
		}
		for _, card := range view.Cards {
			if load := loads[card.ID]; load < len(units)/members || load > (len(units)+members-1)/members || kept[card.ID] < min(load, held[card.ID]) {
				t.Fatalf("%v became %v", view.Holders, holders)
			}
		}
		if view.Holders = holders; len(holders) != len(units) || !maps.Equal(spread(view), holders) {
			t.Fatalf("%v does not last", holders)
		}
	})
}

func TestMostMembersDecideTheRoutingAndTheNewerBreaksATie(t *testing.T) {
	card := func(id, routing string, since int64) state.Card {
		return state.Card{Member: state.Member{ID: id, Since: time.Unix(since, 0)}, Routing: routing, Units: []state.Work{{Name: "in"}}}
	}
	a, b, c, leaving := card("a", "old", 1), card("b", "old", 2), card("c", "new", 3), card("d", "new", 4)
	leaving.Units = nil
	for want, cards := range map[string][]state.Card{"ab": {a, b, c, leaving}, "c": {a, c}, "": {leaving}} {
		var got []string
		for _, member := range crew(cards) {
			got = append(got, member.ID)
		}
		if strings.Join(got, "") != want {
			t.Errorf("%q work, in place of %q", got, want)
		}
	}
}
