package couchbase_test

import (
	"encoding/json"
	"net/http"
	"os"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/datastream-director/datastream/cmd/internal/couchtest"
	"github.com/datastream-director/datastream/cmd/internal/e2e"
)

func TestDriftIsRepairedAndACopyRemovesWhatHasGone(t *testing.T) {
	m := newMirror(t, couchtest.Options{VBuckets: 8}, 40, unguarded)
	m.Once(0)
	d := m.Start().AwaitReady()
	search, plain := suite.Search(t), "/"+m.name+"-plain/_doc/"
	leaveOver := func(id string) {
		e2e.Check(t, search.Do(t.Context(), http.MethodPut, plain+id+"?version_type=external&version=9000000000000000000", "{}", nil))
	}
	leaveOver("gone")
	e2e.Check(t, search.Do(t.Context(), http.MethodDelete, plain+"k1", "", nil))
	e2e.Check(t, search.Do(t.Context(), http.MethodPut, plain+"k2", `{"n":2,"region":"x","text":""}`, nil))
	e2e.Must(suite.Mongo(t).Client.Database(m.name).Collection("remembered").DeleteOne(t.Context(), bson.M{"_id": "k3"}))(t)
	m.Set("k4", body(5))
	m.Delete("k5")

	m.Verify(3, "extra gone, missing k1, stale k2 region", "--target", "plain")
	var reports []e2e.Report
	e2e.Check(t, json.Unmarshal([]byte(m.Run(0, "verify", "--repair", "--format", "json").Stdout), &reports))
	for i, want := range []int{3, 0, 0, 1, 0} {
		if r := reports[i]; r.Repaired != want || r.Compared != 39 {
			t.Errorf("target %d: want %d of 39 repaired, got %+v", i, want, r)
		}
	}
	d.Until(m.holds(m.Documents()))
	d.Stop()

	leaveOver("lost")
	e2e.Check(t, os.RemoveAll(m.Path(".director")))
	m.Once(0)
	e2e.Check(t, m.holds(m.Documents())())
}
