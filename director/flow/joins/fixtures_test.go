package joins

import (
	"slices"
	"sync/atomic"
	"testing"

	"github.com/datastream-director/datastream/director/config"
	"github.com/datastream-director/datastream/director/state"
	"github.com/datastream-director/datastream/director/state/storetest"
	"github.com/datastream-director/datastream/pipelines"
	pb "github.com/datastream-director/datastream/plugins/proto"
	"github.com/datastream-director/datastream/plugins/record"
)

// In the fixtures, items 1 and 2 look up brand 7, which has changed twice, and note 9 is related to item 1.
func TestTheFixturesJoinsAreRead(t *testing.T) {
	id := func(n byte) record.Key { return record.Key{0x10, n, 0, 0, 0} }
	in := &config.Input{Traits: &pb.InputTraits{Queries: true, Follows: true, Relations: []*pb.Relation{
		{From: "fixture.notes", ForeignField: "item", Namespace: "fixture.items", LocalField: "_id"},
	}}}
	in.Name, in.Chain = "shop", new(pipelines.Chain)
	storetest.EachFixture(t, func(t *testing.T, s state.Store) {
		get := func(parts ...[]byte) []byte {
			value, err := state.GetValue(t.Context(), s, slices.Concat(parts...))
			if value == nil {
				t.Fatalf("nothing is at %q: %v", parts, err)
			}
			return value
		}
		d, err := Open(t.Context(), s, nil, in)
		notes, brands, item := d.fields[0], lookupField("fixture.brands", "_id"), appendDocument(nil, "fixture.items", id(1))
		if err != nil || !slices.Equal(d.standing.Primed, []uint64{notes.id}) {
			t.Fatalf("the primed relations are %v, %v", d.standing.Primed, err)
		}
		brand := brands.subject(id(7))
		get(d.dependents, brand[:], item)
		if r := parseReliance(get(d.subjects, item)); r.version == 0 || !slices.Contains(r.subjects, brand) || !slices.Contains(r.subjects, notes.subject(id(1))) {
			t.Errorf("the item relies on %+v", r)
		}
		if values, err := parseValues(get(d.memberKey(notes.id, id(9)))); len(values) != 1 || values[0].String() != "1" {
			t.Errorf("the note has had the values %v, %v", values, err)
		}
		var size atomic.Int64
		backlog, err := d.OpenBacklog(t.Context(), in, nil, &size, nil)
		if err != nil || size.Load() != 3 {
			t.Fatalf("the backlog has %d entries, %v", size.Load(), err)
		}
		get(backlog.key(brands, id(7)))
		get(backlog.stale, item)
	})
}
