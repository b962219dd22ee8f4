package chaos

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/datastream-director/datastream/cmd/internal/e2e"
	"github.com/datastream-director/datastream/cmd/internal/testbed"
)

// twoInputs reads one collection by lookups and one by post-images, slowly enough that faults hit the copy.
const twoInputs = `
inputs:
  - {name: lookup, type: mongodb, properties: {uri: "${MONGO}", namespaces: "${DB}.lookup", copy_rate: "${RATE:-1200}", shards: "${SHARDS:-1}"}}
  - {name: post, type: mongodb, properties: {uri: "${MONGO}", namespaces: "${DB}.post", copy_rate: "${RATE:-1200}", images: post}}
`

// mirrorStorm is a storm over both of twoInputs.
type mirrorStorm struct {
	storm
	name   string
	second *traffic
}

func newMirrorStorm(t *testing.T, config string, env ...string) *mirrorStorm {
	const size = 6000
	server, name := suite.Mongo(t), suite.Name(t)
	db := server.Client.Database(name)
	e2e.Check(t, db.CreateCollection(t.Context(), "post", options.CreateCollection().SetChangeStreamPreAndPostImages(bson.M{"enabled": true})))
	s := &mirrorStorm{storm: storm{Project: suite.Project(t, twoInputs+config), t: t}, name: name}
	s.Env = append([]string{"DB=" + name, "MONGO=" + server.URI}, env...)
	s.traffic, s.second = startTraffic(t, db.Collection("lookup"), size, 1), startTraffic(t, db.Collection("post"), size, 2)
	return s
}

// begin starts director, and kills it in the middle of its first copy.
func (s *mirrorStorm) begin() {
	env := s.Env
	s.Env = append(s.Env, "RATE=100")
	s.director, s.Env = s.Start().AwaitReady(), env
	if s.pass(30); strings.Contains(s.director.Log(), "the copy has been read") {
		s.t.Fatal("the copy was over before the first fault")
	}
	s.killDirector()
}

// model ends the writes, and returns what expect makes of each source document.
func (s *mirrorStorm) model(expect func(want map[string]string, collection string, o order)) func() map[string]string {
	return func() map[string]string {
		want := map[string]string{}
		for _, tr := range []*traffic{s.traffic, s.second} {
			tr.stop()
			for _, o := range tr.orders(s.t) {
				expect(want, tr.collection.Name(), o)
			}
		}
		return want
	}
}

func indexed(t *testing.T, search *testbed.Search, name string) func() (map[string]string, error) {
	return func() (map[string]string, error) {
		hits, err := e2e.Hits(t.Context(), search, name+".*")
		got := map[string]string{}
		for _, hit := range hits {
			got[hit.Index[len(name)+1:]+"/"+hit.ID+"/"+hit.Routing] += string(hit.Source)
		}
		return got, err
	}
}

func searchTroubles(proxy *e2e.Proxy) []func() func() {
	return []func() func(){
		func() func() { return proxy.During(e2e.Refuse(http.StatusTooManyRequests)) },
		func() func() { return proxy.During(e2e.LoseReplies()) },
	}
}

func TestAMirrorIsExactThroughCrashes(t *testing.T) {
	search := e2e.Must(testbed.StartSearch(e2e.Context(t), testbed.SearchOptions{}))(t)
	defer search.Close()
	proxy := e2e.NewProxy(t, search.URL)
	s := newMirrorStorm(t, `
targets: {name: search, type: elasticsearch, properties: {urls: "${SEARCH}"}}
routes: {name: all, inputs: [lookup, post], targets: search}
`, "SEARCH="+proxy.URL)
	s.begin()
	s.blow(searchTroubles(proxy)...)

	e2e.Check(t, search.Kill())
	s.director.AwaitTrouble("target search")
	s.killDirector()
	var restart sync.WaitGroup
	restart.Go(func() {
		if err := search.Restart(e2e.Context(t)); err != nil {
			t.Error(err)
		}
	})
	s.pass(100)
	want := s.model(func(want map[string]string, collection string, o order) {
		want[fmt.Sprintf("%s/%d/", collection, o.ID)] = string(e2e.Must(json.Marshal(o))(t))
	})()
	restart.Wait()
	s.settle(func() map[string]string { return want }, indexed(t, search, s.name))
}

func TestAMirrorThroughPipelinesIsExactThroughCrashes(t *testing.T) {
	search := suite.Search(t)
	proxy := e2e.NewProxy(t, search.URL)
	s := newMirrorStorm(t, `
pipelines:
  name: lines
  processors: [{unwind: {field: lines}}, {keep: {field: [n, region, tenant, sku, lines]}}]
targets:
  name: search
  type: elasticsearch
  properties: {urls: "${SEARCH}", index: "{$namespace}-{region}", id: "{sku}.{lines}", routing: "{tenant}"}
routes: {name: live, inputs: [lookup, post], if: status == "live", pipelines: lines, targets: search}
`, "SEARCH="+proxy.URL)
	e2e.Check(t, search.Do(t.Context(), http.MethodPut, "/_index_template/"+s.name,
		`{"index_patterns":["`+s.name+`.*"],"template":{"settings":{"number_of_shards":2,"number_of_replicas":0}}}`, nil))
	s.begin()
	s.blow(searchTroubles(proxy)...)
	s.settle(s.model(func(want map[string]string, collection string, o order) {
		for _, line := range o.Lines {
			if o.Status == "live" {
				want[fmt.Sprintf("%s-%s/%s.%d/%s", collection, o.Region, o.SKU, line, o.Tenant)] =
					fmt.Sprintf(`{"n":%d,"region":%q,"tenant":%q,"sku":%q,"lines":%d}`, o.N, o.Region, o.Tenant, o.SKU, line)
			}
		}
	}), indexed(t, search, s.name))
}
