package joins

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"

	"github.com/datastream-director/datastream/director/config"
	"github.com/datastream-director/datastream/director/state"
	"github.com/datastream-director/datastream/pipelines"
	pb "github.com/datastream-director/datastream/plugins/proto"
	"github.com/datastream-director/datastream/plugins/record"
)

// A root has many children, and is itself the child of the first. The search is cut short once, and starts again.
func TestAWideChainWaitsInTheStoreAndEndsAtACycle(t *testing.T) {
	const children, page = 12_000, 1000
	ctx := t.Context()
	store, err := state.OpenMemory()
	if err != nil {
		t.Fatal(err)
	}
	defer store.Close()
	count := func(prefix []byte) (n int) {
		if err := store.Scan(ctx, prefix, nil, func(_, _ []byte) bool { n++; return true }); err != nil {
			t.Fatal(err)
		}
		return n
	}

	root, nodes := record.StringKey("root"), make([]record.Record, children)
	for i := range nodes {
		nodes[i].Key = record.StringKey(strconv.Itoa(i))
	}
	asked, outage := 0, true
	ask := func(_ context.Context, q *pb.QueryRequest, visit func([]record.Record) error) error {
		for _, value := range q.Values {
			var found []record.Record
			switch asked++; record.Key(value).String() {
			case "root":
				found = nodes
			case "0":
				if found = []record.Record{{Key: root}}; outage {
					return errors.New("the server is away")
				}
			}
			for part := range slices.Chunk(found, page) {
				if err := visit(part); err != nil {
					return err
				}
			}
		}
		return nil
	}

	in := &config.Input{Traits: &pb.InputTraits{
		Queries: true, Follows: true, Relations: []*pb.Relation{{From: "db.nodes", ForeignField: "_id", Namespace: "db.nodes", LocalField: "parent"}},
	}}
	in.Name, in.Chain = "in", new(pipelines.Chain)
	d, err := Open(ctx, store, nil, in)
	if err != nil {
		t.Fatal(err)
	}
	b, err := d.OpenBacklog(ctx, in, ask, new(atomic.Int64), new(atomic.Uint64))
	if err == nil {
		b.reads = func(string) bool { return true }
		err = store.Apply(ctx, state.Changes{{Key: b.key(d.fields[0], root), Value: []byte(present)}})
	}
	if err != nil {
		t.Fatal(err)
	}

	if err := b.findStale(ctx); err == nil || count(state.Chains.Key("in")) < children {
		t.Fatalf("the search ended with %v; want an outage, with the children in the store", err)
	}
	asked, outage = 0, false
	if err := b.findStale(ctx); err != nil {
		t.Fatal(err)
	}
	got := [...]int{asked, count(b.stale), count(b.changed), count(state.Chains.Key("in"))}
	if want := [...]int{children + 1, children + 1, 0, 0}; got != want {
		t.Errorf("the values asked for, stale documents, changed values and chains number %v, want %v", got, want)
	}
}
