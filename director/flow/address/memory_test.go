package address

import (
	"context"
	"fmt"
	"testing"

	"github.com/datastream-director/datastream/director/config"
	"github.com/datastream-director/datastream/director/flow/batch"
	"github.com/datastream-director/datastream/director/state"
	pb "github.com/datastream-director/datastream/plugins/proto"
	"github.com/datastream-director/datastream/plugins/record"
)

// counted is a store that counts its reads, each of which is a round trip in a cluster.
type counted struct {
	state.Store
	reads int
}

func (c *counted) Get(ctx context.Context, keys [][]byte, found func(int, []byte)) error {
	c.reads++
	return c.Store.Get(ctx, keys, found)
}

func TestTheOwnersOfABatchAreReadTogether(t *testing.T) {
	const documents = 100
	inMemory, err := state.OpenMemory()
	if err != nil {
		t.Fatal(err)
	}
	defer inMemory.Close()
	store := &counted{Store: inMemory}
	m, err := OpenMemory(t.Context(), store, "in")
	if err != nil {
		t.Fatal(err)
	}
	link := &config.Link{Target: &config.Target{Traits: new(pb.TargetTraits)}, Remembers: true, Contested: true}
	// Each document takes the id that is shift above its number. The result is the ids that are removed.
	write := func(shift int) (removed []string) {
		b := batch.New(t.Context(), "in")
		s := &batch.Shipment{Batch: b, Link: link, Routes: make([]batch.RouteID, documents)}
		for n := int32(documents - 1); n >= 0; n-- {
			r := record.Record{Op: record.Update, Key: record.StringKey(fmt.Sprint(n)), Address: record.Address{ID: fmt.Append(nil, int(n)+shift)}}
			origin := documents - 1 - n
			b.Records, s.Records, s.Origins = append(b.Records, r), append(s.Records, r), append(s.Origins, origin)
			s.Decisions = append(s.Decisions, batch.Decision{Origin: origin, RecordsEnd: origin + 1})
		}
		b.Shipments, store.reads = []*batch.Shipment{s}, 0
		if err := m.Remember(t.Context(), []*batch.Batch{b}); err != nil {
			t.Fatal(err)
		}
		for _, r := range s.Records {
			if r.Op == record.Delete {
				removed = append(removed, string(r.ID))
			}
		}
		return removed
	}
	write(1)
	// All but the first find that another has just taken their old id.
	if removed := write(0); fmt.Sprint(removed) != "[100]" || store.reads > 2 {
		t.Errorf("removed %v in %d reads, want [100] in 2", removed, store.reads)
	}
}
