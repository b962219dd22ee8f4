package chaos

import (
	"encoding/json"
	"fmt"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"

	"github.com/datastream-director/datastream/cmd/internal/e2e"
)

// Orders join parts in three ways: by a computed key, by a key computed from that part, and as children that come,
// go and move. Each part has few dependents, so a lost change is seldom made up for.
func TestATwoLevelJoinIsExactThroughCrashes(t *testing.T) {
	const size = 3000
	server, search, name := suite.Mongo(t), suite.Search(t), suite.Name(t)
	proxy, db := e2e.NewProxy(t, search.URL), server.Client.Database(name)
	s := &mirrorStorm{name: name, storm: storm{t: t, Project: suite.Project(t, `
inputs: {name: shop, type: mongodb, properties: {uri: "${MONGO}", namespaces: "${DB}.orders", copy_rate: "${RATE:-1200}"}}
pipelines:
  name: joins
  processors:
    - set: {field: $meta.part, expr: n % 3000}
    - lookup: {from: "${DB}.parts", local_field: $meta.part, as: part, fields: [n]}
    - set: {field: $meta.inner, expr: part.n * 7 % 3000, if: part != nil}
    - lookup: {from: "${DB}.parts", local_field: $meta.inner, as: part.inner, fields: [n]}
    - lookup: {from: "${DB}.parts", local_field: sku, foreign_field: sku, as: twins, many: true, fields: [n]}
    - keep: {field: [n, part, twins]}
targets: {name: search, type: elasticsearch, properties: {urls: "${SEARCH}"}}
routes: {name: all, inputs: shop, pipelines: joins, targets: search}
`)}}
	s.Env = []string{"DB=" + name, "MONGO=" + server.URI, "SEARCH=" + proxy.URL}
	s.traffic, s.second = startTraffic(t, db.Collection("orders"), size, 1), startTraffic(t, db.Collection("parts"), size, 2)
	e2e.Must(db.Collection("parts").Indexes().CreateOne(t.Context(), mongo.IndexModel{Keys: bson.M{"sku": 1}}))(t)
	s.begin()
	s.blow(searchTroubles(proxy)[1])

	type joined struct {
		N     int       `json:"n"`
		Inner *joined   `json:"inner,omitempty"`
		Part  *joined   `json:"part,omitempty"`
		Twins []*joined `json:"twins,omitzero"`
	}
	s.settle(func() map[string]string {
		s.traffic.stop()
		s.second.stop()
		parts, want := map[int]order{}, map[string]string{}
		for _, p := range s.second.orders(t) {
			parts[p.ID] = p
		}
		find := func(id int) *joined {
			if p, ok := parts[id]; ok {
				return &joined{N: p.N}
			}
			return nil
		}
		for _, o := range s.traffic.orders(t) {
			j := joined{N: o.N, Part: find(o.N % size), Twins: []*joined{}}
			if j.Part != nil {
				j.Part.Inner = find(j.Part.N * 7 % size)
			}
			if parts[o.ID].SKU == o.SKU {
				j.Twins = append(j.Twins, find(o.ID))
			}
			want[fmt.Sprintf("orders/%d/", o.ID)] = string(e2e.Must(json.Marshal(j))(t))
		}
		return want
	}, indexed(t, search, name))
}
