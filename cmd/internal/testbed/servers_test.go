package testbed

import (
	"errors"
	"net/http"
	"os"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
	"go.mongodb.org/mongo-driver/v2/mongo/writeconcern"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func startMongo(t *testing.T, opts MongoOptions) (*Mongo, *mongo.Collection) {
	t.Helper()
	m, err := StartMongo(t.Context(), opts)
	must(t, err)
	t.Cleanup(func() {
		must(t, m.Close())
		if _, err := os.Stat(m.dir); err == nil {
			t.Errorf("%s is left after Close", m.dir)
		}
	})
	durable := options.Collection().SetWriteConcern(writeconcern.Journaled())
	items := m.Client.Database("shop").Collection("items", durable)
	_, err = items.InsertOne(t.Context(), bson.M{"_id": 1})
	must(t, err)
	return m, items
}

func wantCode(t *testing.T, err error, code int) {
	t.Helper()
	if refusal, ok := errors.AsType[mongo.ServerError](err); !ok || !refusal.HasErrorCode(code) {
		t.Fatalf("got %v, want code %d", err, code)
	}
}

func TestMongoKeepsDataAcrossRestarts(t *testing.T) {
	m, items := startMongo(t, MongoOptions{})
	must(t, m.Kill())
	must(t, m.Restart(t.Context()))
	must(t, m.Stop(t.Context()))
	must(t, m.Restart(t.Context()))
	must(t, items.FindOne(t.Context(), bson.M{"_id": 1}).Err())

	t.Setenv(MongoURIEnv, m.URI)
	named, err := SharedMongo(t.Context())
	must(t, err)
	if err := named.Kill(); !errors.Is(err, errNotOurs) {
		t.Errorf("killing a named server gave %v", err)
	}
	must(t, named.Close())
	must(t, m.Client.Ping(t.Context(), nil))
}

func TestMongoStandalone(t *testing.T) {
	_, items := startMongo(t, MongoOptions{Standalone: true, Auth: true})
	_, err := items.Watch(t.Context(), mongo.Pipeline{})
	const needsReplicaSet = 40573
	wantCode(t, err, needsReplicaSet)
}

func TestMongoDemandsAuthentication(t *testing.T) {
	m, _ := startMongo(t, MongoOptions{Auth: true})
	stranger, err := m.connect("mongodb://" + m.Addrs()[0])
	must(t, err)
	defer disconnect(stranger)
	const unauthorized = 13
	wantCode(t, stranger.Database("shop").Collection("items").FindOne(t.Context(), bson.M{}).Err(), unauthorized)
}

func TestMongoStepsDown(t *testing.T) {
	m, items := startMongo(t, MongoOptions{Members: 3})
	before, err := m.primary(t.Context())
	must(t, err)
	must(t, m.StepDown(t.Context()))
	after, err := m.primary(t.Context())
	must(t, err)
	if after == before {
		t.Errorf("%s is still the primary", before)
	}
	must(t, items.FindOne(t.Context(), bson.M{"_id": 1}).Err())
}

func TestMongoLosesHistory(t *testing.T) {
	m, items := startMongo(t, MongoOptions{TinyOplog: true})
	stream, err := items.Watch(t.Context(), mongo.Pipeline{})
	must(t, err)
	token := stream.ResumeToken()
	must(t, stream.Close(t.Context()))

	must(t, m.RollOplog(t.Context()))
	if stream, err = items.Watch(t.Context(), mongo.Pipeline{}, options.ChangeStream().SetResumeAfter(token)); err == nil {
		stream.TryNext(t.Context())
		err = stream.Err()
	}
	const historyLost = 286
	wantCode(t, err, historyLost)
}

func TestSearchKeepsDataAcrossRestarts(t *testing.T) {
	ctx := t.Context()
	s, err := StartSearch(ctx, SearchOptions{})
	must(t, err)
	t.Cleanup(func() { must(t, s.Close()) })
	must(t, s.Do(ctx, http.MethodPut, "/items/_doc/1", `{"name":"kettle"}`, nil))

	must(t, s.Kill())
	if err := s.Do(ctx, http.MethodGet, "/", "", nil); err == nil {
		t.Fatal("a killed node answered")
	}
	must(t, s.Restart(ctx))

	var item struct{ Name string }
	must(t, s.Do(ctx, http.MethodGet, "/items/_source/1", "", &item))
	if item.Name != "kettle" {
		t.Errorf("got %+v after the restart", item)
	}
	err = s.Do(ctx, http.MethodGet, "/items/_source/2", "", nil)
	if refusal, ok := errors.AsType[*StatusError](err); !ok || refusal.Status != http.StatusNotFound {
		t.Errorf("a missing document gave %v", err)
	}
}
