package chaos

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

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

// newLease returns one whose term needs no renewal.
func newLease(t *testing.T, store *state.Mongo, unit string) *state.Lease {
	term := e2e.Must(store.Join(e2e.Context(t), state.Card{}, time.Hour))(t)
	t.Cleanup(term.Leave)
	return e2e.Must(term.Lease(unit))(t)
}

func position(value string) state.Changes {
	return state.Changes{{Key: state.Positions.Key("in"), Value: []byte(value)}}
}

// slowStore returns the URIs of a new store: its own, and one on which a request is held back.
func slowStore(t *testing.T, text string) (uri, slowURI string, held <-chan struct{}, release func()) {
	server, name := suite.Mongo(t), suite.Name(t)
	proxy, held, release := holdBack(t, options.Client().ApplyURI(server.URI).Hosts[0], text)
	return server.URIOf(name), "mongodb://" + proxy + "/" + name + "?directConnection=true", held, release
}

func awaitHeld(t *testing.T, held <-chan struct{}) {
	t.Helper()
	select {
	case <-held:
	case <-e2e.Context(t).Done():
		t.Fatal("the request that was to be held back did not come")
	}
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
	first, second := newLease(t, openStore(t, "mongodb://"+proxy+"/state?directConnection=true"), "in"), newLease(t, store, "in")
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
	// Nobody has looked at the roster, as when the only member has died at its start, and its successor asks for the same.
	if !e2e.Must(second.Take(soon, "in"))(t) {
		t.Fatal("the lease was not free")
	}
	if view := e2e.Must(store.Look(ctx))(t); len(view.Cards) != 1 {
		t.Fatalf("the cluster is %+v", view)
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

func TestARequestForALeaseThatArrivesAfterItsEndHoldsNothing(t *testing.T) {
	uri, slowURI, held, release := slowStore(t, "belated")
	store, ctx := openStore(t, uri), e2e.Context(t)
	first, second := newLease(t, openStore(t, slowURI), "belated"), newLease(t, store, "in")
	asking, giveUp := context.WithCancel(ctx)
	go func() { <-held; giveUp() }()
	if taken, err := first.Take(asking, "in"); taken || !errors.Is(err, context.Canceled) {
		t.Fatalf("got %t, %v", taken, err)
	}
	_ = first.Close() // it need not reach the store
	release()
	e2e.Until(t, func() error {
		if view, err := store.Look(ctx); view.Holders["belated"] != first.ID {
			return fmt.Errorf("the request has not arrived: %+v, %w", view, err)
		}
		return nil
	})

	e2e.Check(t, first.Renew(ctx, state.Card{}))
	if view := e2e.Must(store.Look(ctx))(t); len(view.Holders) > 0 || !e2e.Must(second.Take(ctx, "in"))(t) {
		t.Errorf("the lease was not free, with %+v", view)
	}
	e2e.Check(t, second.Renew(ctx, state.Card{}))
	if e2e.Must(newLease(t, store, "in").Take(ctx, "in"))(t) {
		t.Error("a renewal has freed a lease that is in use")
	}
}

func TestAWriteToTheStoreIsNotLeftUndecided(t *testing.T) {
	uri, slowURI, held, release := slowStore(t, "commitTransaction")
	store := openStore(t, uri)
	lease := newLease(t, openStore(t, slowURI), "in")
	writing, giveUp := context.WithCancel(e2e.Context(t))
	e2e.Must(lease.Take(writing, "in"))(t)
	go func() { <-held; giveUp(); release() }()
	e2e.Check(t, lease.Apply(writing, position("new")))
	if got := e2e.Must(state.GetValue(e2e.Context(t), store, state.Positions.Key("in")))(t); string(got) != "new" {
		t.Errorf("the position is %s", got)
	}
}

func TestACallerHearsOfAReplyThatWasLost(t *testing.T) {
	store, ctx := openStore(t, suite.Mongo(t).URIOf(suite.Name(t))), e2e.Context(t)
	term, outcome := newLease(t, store, "in").Term, make(chan error, 1)
	go func() {
		_, err := store.Ask(ctx, term.ID, []byte("request"))
		outcome <- err
	}()
	var view state.View
	e2e.Until(t, func() (err error) {
		if view, err = store.Look(ctx); view.Calls == nil {
			return errors.Join(err, errors.New("there is no call"))
		}
		return nil
	})
	answering, cutOff := context.WithCancel(ctx)
	defer cutOff()
	if term.Answer(answering, view.Calls[0], func([]byte) []byte { cutOff(); return []byte("reply") }) == nil {
		t.Fatal("the reply was stored")
	}
	e2e.Check(t, term.Renew(ctx, state.Card{}))
	if err := <-outcome; !strings.Contains(fmt.Sprint(err), "before it answered") {
		t.Errorf("got %v", err)
	}
}
