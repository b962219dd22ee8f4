package address

import (
	"bytes"
	"encoding/binary"
	"testing"

	"github.com/datastream-director/datastream/director/config"
	"github.com/datastream-director/datastream/director/state"
	"github.com/datastream-director/datastream/director/state/storetest"
	pb "github.com/datastream-director/datastream/plugins/proto"
	"github.com/datastream-director/datastream/plugins/record"
)

// In the fixtures, item 1 has moved from one index to another, and its removal from the first is not confirmed.
func TestTheFixturesAddressesAreRead(t *testing.T) {
	link := &config.Link{Target: &config.Target{Traits: new(pb.TargetTraits)}}
	link.Target.Name = "search"
	storetest.EachFixture(t, func(t *testing.T, s state.Store) {
		key := PlacesKey("shop", "search", "fixture.items", record.Key("\x10\x01\x00\x00\x00"))
		stored, _ := state.GetValue(t.Context(), s, key)
		places, err := ParsePlaces(stored)
		if len(places) != 1 || places[0].Container != "fixture.in-us" || string(places[0].ID) != "a" {
			t.Fatalf("the item is at %+v, %v", places, err)
		}
		m, err := OpenMemory(t.Context(), s, "shop")
		owner, _ := state.GetValue(t.Context(), s, m.ownerKey(link, new(record.Record), &places[0].Address))
		if err != nil || !bytes.Equal(owner, binary.BigEndian.AppendUint64(nil, documentOf("shop", key))) {
			t.Errorf("its id belongs to %x, %v", owner, err)
		}
		batches, err := Unconfirmed(t.Context(), s, "shop", link)
		if len(batches) != 1 {
			t.Fatalf("%d batches are not confirmed, %v", len(batches), err)
		}
		if r := batches[0].Shipments[0].Records[0]; r.Op != record.Delete || r.Container != "fixture.in-eu" || r.Version > m.version {
			t.Errorf("the removal is %+v, and the last version %d", r, m.version)
		}
		if claim := storetest.Decoded[[]Claim](t, s, state.Containers.Key("fixture.items"))[0][0]; claim.Target != "plain" || claim.Namespace != "fixture.items" {
			t.Errorf("the claim is %+v", claim)
		}
	})
}

func FuzzPlacesAreReadAsTheyWereWritten(f *testing.F) {
	f.Add((&Place{7, record.Address{Container: "c", ID: []byte("id")}, record.StringKey("k")}).AppendTo(nil))
	f.Fuzz(func(t *testing.T, stored []byte) {
		rewrite := func(stored []byte) (written []byte) {
			places, _ := ParsePlaces(stored)
			for _, p := range places {
				written = p.AppendTo(written)
			}
			return written
		}
		if once := rewrite(stored); len(once) > len(stored) || !bytes.Equal(once, rewrite(once)) {
			t.Fatalf("it became %q, and then %q", once, rewrite(once))
		}
	})
}
