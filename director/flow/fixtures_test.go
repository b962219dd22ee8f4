package flow_test

import (
	"slices"
	"testing"

	"github.com/datastream-director/datastream/director/flow/address"
	"github.com/datastream-director/datastream/director/flow/copies"
	"github.com/datastream-director/datastream/director/flow/monitor"
	"github.com/datastream-director/datastream/director/flow/rebuild"
	"github.com/datastream-director/datastream/director/flow/scope"
	"github.com/datastream-director/datastream/director/state"
	"github.com/datastream-director/datastream/director/state/storetest"
)

func TestTheFixturesCopiesAreRead(t *testing.T) {
	storetest.EachFixture(t, func(t *testing.T, s state.Store) {
		coverage := storetest.Decoded[copies.Coverage](t, s, state.Inputs.Key("shop"))[0]
		if search := coverage.Targets["search"]; !search.Remembers || !slices.Equal(search.Routes, []string{"joined"}) || coverage.Source == "" || len(coverage.Homes) < 3 {
			t.Errorf("the coverage is %+v", coverage)
		}
		if prunings := storetest.Decoded[map[string]copies.Pruning](t, s, state.Debts.Key("late"))[0]; !prunings["plain"].Copying {
			t.Errorf("the prunings are %+v", prunings)
		}
		storetest.Decoded[copies.PriorSample](t, s, state.Feeds.Key())
		if fed, err := copies.NewPrunings(s, "shop").NamespacesOf(t.Context(), "search"); !slices.Equal(fed, []string{"fixture.items"}) {
			t.Errorf("the target was fed by %q, %v", fed, err)
		}
	})
}

func TestTheFixturesRebuildDriftAndLateWritesAreRead(t *testing.T) {
	storetest.EachFixture(t, func(t *testing.T, s state.Store) {
		if r := storetest.Decoded[rebuild.Rebuild](t, s, state.Rebuilds.Key("plain"))[0]; r.Phase != rebuild.PhaseDone || r.Swapped[0].Serving != "fixture.items"+r.Suffix {
			t.Errorf("the rebuild is %+v", r)
		}
		if drift := storetest.Decoded[monitor.Drift](t, s, state.Drifts.Key("plain"))[0]; drift.Compared != 2 {
			t.Errorf("the drift is %+v", drift)
		}
		for _, w := range storetest.Decoded[scope.LateWrite](t, s, state.Doubts.Key("split")) {
			if places, err := address.ParsePlaces(w.Place); len(places) != 1 || places[0].Container != "fixture.parts" || w.Key.String() != "2" || w.Target != "parts" {
				t.Errorf("the late write is %+v at %+v, %v", w, places, err)
			}
		}
	})
}
