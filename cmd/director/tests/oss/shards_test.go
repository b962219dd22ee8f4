package oss

import (
	"fmt"
	"strings"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/datastream-director/datastream/cmd/internal/e2e"
	"github.com/datastream-director/datastream/cmd/internal/osstest"
	"github.com/datastream-director/datastream/cmd/internal/testbed"
)

func TestShardsShareTheQueueAndReadAppendsOnce(t *testing.T) {
	t.Parallel()
	server, mongo, name := startServer(t, osstest.Options{}), suite.Mongo(t), suite.Name(t)
	p := suite.Project(t, `
director: {state: %q}
inputs: {name: logs, type: oss, properties: {%s, shards: "${SHARDS}", backfill: true}}
targets: {name: copy, type: mongodb, properties: {uri: %q, database: %s, collection: lines}}
routes: {name: all, inputs: logs, targets: copy}
`, mongo.URIOf(name), server.Properties(), mongo.URI, name)
	var want []string
	text := func(name string) string {
		text, ids := numbered(name, 3)
		want = append(want, ids...)
		return text
	}
	for round, shards := range []int{2, 3} {
		before := len(want)
		p.Env = []string{fmt.Sprint("SHARDS=", shards)}
		d := p.Start()
		d.Until(func() error { // the listing is over before anything is there to be listed
			if n := strings.Count(d.Log(), "took over work"); n < shards || round == 0 && countListings(t, mongo, name) < shards {
				return fmt.Errorf("%d shards have begun", n)
			}
			return nil
		})
		for i := range 4 {
			event := server.Append(fmt.Sprint(i, ".log"), text(fmt.Sprint("append", round, i)))
			server.Notify(event, event)
			server.Put(fmt.Sprint(round, i, ".json"), text(fmt.Sprint("put", round, i)))
		}
		awaitEmpty(d, server)
		if written := d.Stop().Count("written"); written != len(want)-before {
			t.Errorf("%d shards wrote %d lines for %d", shards, written, len(want)-before)
		}
	}
	var got []string
	e2e.Check(t, mongo.Client.Database(name).Collection("lines").Distinct(t.Context(), "id", bson.D{}).Decode(&got))
	same(t, got, want...)
}

func countListings(t *testing.T, server *testbed.Mongo, database string) int {
	entries := server.Client.Database(database).Collection("_director.entries")
	return int(e2e.Must(entries.CountDocuments(t.Context(), bson.M{"_id": bson.Regex{Pattern: "backfill:"}}))(t))
}
