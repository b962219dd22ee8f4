package couchbase_test

import (
	"fmt"
	"testing"

	"github.com/datastream-director/datastream/cmd/internal/couchtest"
	"github.com/datastream-director/datastream/cmd/internal/e2e"
)

func TestShardsReadEachChangeOnceAlsoWhenTheirNumberChanges(t *testing.T) {
	t.Parallel()
	const documents, changes = 300, 20
	cluster, name := startCluster(t, couchtest.Options{}), suite.Name(t)
	fill(cluster, documents)
	p := suite.Project(t, "")
	run := func(shards, sent int) {
		t.Helper()
		p.Write("director.yaml", fmt.Sprintf(`
director: {state: %q}
inputs: {name: bucket, type: couchbase, properties: {%s, collections: _default._default, shards: %d}}
targets: {name: copy, type: mongodb, properties: {uri: %q, database: %s, collection: copy}}
routes: {name: all, inputs: bucket, targets: copy}
`, suite.Mongo(t).URIOf(name+"_state"), cluster.Access().Properties(), shards, suite.Mongo(t).URI, name))
		if written := p.Once(0).Count("written"); written != sent {
			t.Errorf("%d shards wrote %d records, not %d", shards, written, sent)
		}
		e2e.Check(t, stored(t, name, "copy").equals(cluster.Documents())())
	}
	run(3, documents)
	for round, shards := range []int{2, 1} {
		for n := range changes {
			cluster.Set(fmt.Sprint("k", n), body(1000+round))
			cluster.Delete(fmt.Sprint("k", (round+1)*changes+n))
		}
		run(shards, 2*changes)
	}
}
