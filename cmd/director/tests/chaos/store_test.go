package chaos

import (
	"context"
	"errors"
	"testing"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/datastream-director/datastream/cmd/internal/e2e"
	"github.com/datastream-director/datastream/cmd/internal/testbed"
	"github.com/datastream-director/datastream/director/state"
	"github.com/datastream-director/datastream/director/state/storetest"
)

func openStore(t *testing.T, uri string) *state.Mongo {
	store := e2e.Must(state.OpenMongo(e2e.Context(t), uri))(t)
	t.Cleanup(func() { store.Close() })
	return store
}

func TestTheStoreInMongoDB(t *testing.T) {
	server, name := suite.Mongo(t), suite.Name(t)
	storetest.Run(t, openStore(t, server.URIOf(name)))
	if left := e2e.Must(server.Client.Database(name).Collection("_director.parts").CountDocuments(t.Context(), bson.D{}))(t); left > 0 {
		t.Errorf("%d parts of replaced values are left", left)
	}
}

func TestALeaseThatWasTakenOverWritesNothing(t *testing.T) {
	server, ctx := e2e.PrivateMongo(t, testbed.MongoOptions{}), e2e.Context(t)
	store := openStore(t, server.URIOf("state"))
	proxy, held, release := holdBack(t, server.Addrs()[0], "commitTransaction")
	lease := func(store *state.Mongo) *state.Lease {
		term := e2e.Must(store.Join(ctx, state.Card{}, time.Hour))(t)
		t.Cleanup(term.Leave)
		return e2e.Must(term.Lease("in"))(t)
	}
	position := func(value string) state.Changes {
		return state.Changes{{Key: state.Positions.Key("in"), Value: []byte(value)}}
	}
	first, second := lease(openStore(t, "mongodb://"+proxy+"/state?directConnection=true")), lease(store)
	if !e2e.Must(first.Take(ctx, "in"))(t) || e2e.Must(second.Take(ctx, "in"))(t) {
		t.Fatal("a lease must go to the first that asks, and to no other")
	}
	late := make(chan error)
	go func() { late <- first.Apply(ctx, position("old")) }()
	select {
	case <-held: // within the transaction, which has the lease's document locked
	case err := <-late:
		t.Fatalf("the write ended early: %v", err)
	}

	// By the store's clock the term is over, while its holder believes that it has an hour left.
	e2e.Must(server.Client.Database("state").Collection("_director.roster").UpdateByID(ctx, first.ID, bson.M{"$set": bson.M{"until": time.Unix(0, 0)}}))(t)
	soon, cancel := context.WithTimeout(ctx, 45*time.Second) // the server itself would end the transaction after a minute
	defer cancel()
	if view := e2e.Must(store.Look(ctx))(t); len(view.Cards) != 1 || !e2e.Must(second.Take(soon, "in"))(t) {
		t.Fatalf("the lease was not free, with %+v", view)
	}
	e2e.Check(t, second.Apply(ctx, position("new")))
	release()
	if err := <-late; !errors.Is(err, state.ErrFenced) || first.Live() {
		t.Errorf("the late write met %v", err)
	}
	if got := e2e.Must(state.GetValue(ctx, store, state.Positions.Key("in")))(t); string(got) != "new" {
		t.Errorf("the position is %s", got)
	}
}
