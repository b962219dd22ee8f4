// Package mirror tests the MongoDB input and the engine, from a real MongoDB to a real OpenSearch.
package mirror

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"

	"github.com/datastream-director/datastream/cmd/internal/e2e"
	"github.com/datastream-director/datastream/cmd/internal/testbed"
)

var suite = e2e.NewSuite()

func TestMain(m *testing.M) { suite.Main(m) }

// lab is a database, and the indexes whose names start with its name.
type lab struct {
	*e2e.Project
	t      *testing.T
	name   string
	mongo  *testbed.Mongo
	search *testbed.Search
	proxy  *e2e.Proxy
	db     *mongo.Database
	items  *mongo.Collection
}

// setup holds the parts of a config that tests vary, as YAML flow mappings without their braces.
type setup struct{ input, target, route, processors string }

func newLab(t *testing.T, s setup) *lab { return newLabOn(t, suite.Mongo(t), s) }

func newLabOn(t *testing.T, server *testbed.Mongo, s setup) *lab {
	t.Helper()
	l := &lab{Project: suite.Project(t, ""), t: t, name: suite.Name(t), mongo: server, search: suite.Search(t)}
	l.proxy, l.db = e2e.NewProxy(t, l.search.URL), server.Client.Database(l.name)
	l.items = l.db.Collection("items")
	l.Env = []string{"DB=" + l.name, "MONGO=" + server.URI, "SEARCH=" + l.proxy.URL}
	l.configure(s)
	return l
}

func (l *lab) configure(s setup) {
	if !strings.Contains(s.input, "namespaces") {
		s.input = `namespaces: "${DB}.items", ` + s.input
	}
	l.Write("director.yaml", fmt.Sprintf(`
inputs: {name: shop, type: mongodb, properties: {uri: "${MONGO}", %s}}
targets: {name: search, type: elasticsearch, properties: {urls: "${SEARCH}", %s}}
pipelines: {name: steps, processors: [%s]}
routes: {name: all, inputs: shop, pipelines: steps, targets: search, %s}
`, s.input, s.target, s.processors, s.route))
}

func document(t *testing.T, text string) (d bson.D) {
	t.Helper()
	e2e.Check(t, bson.UnmarshalExtJSON([]byte(text), false, &d))
	return d
}

func (l *lab) insertInto(collection string, texts ...string) {
	l.t.Helper()
	var documents []bson.D
	for _, text := range texts {
		documents = append(documents, document(l.t, text))
	}
	e2e.Must(l.db.Collection(collection).InsertMany(l.t.Context(), documents))(l.t)
}

func (l *lab) insert(texts ...string) { l.t.Helper(); l.insertInto("items", texts...) }

// fill inserts documents whose ids count from 0.
func (l *lab) fill(count int) {
	documents := make([]bson.M, count)
	for i := range documents {
		documents[i] = bson.M{"_id": i}
	}
	e2e.Must(l.items.InsertMany(l.t.Context(), documents))(l.t)
}

func (l *lab) set(id int, fields string) {
	l.t.Helper()
	e2e.Must(l.items.UpdateByID(l.t.Context(), id, bson.M{"$set": document(l.t, fields)}))(l.t)
}

func (l *lab) remove(filter string) {
	l.t.Helper()
	e2e.Must(l.items.DeleteMany(l.t.Context(), document(l.t, filter)))(l.t)
}

func (l *lab) command(database, text string) {
	l.t.Helper()
	e2e.Check(l.t, l.mongo.Client.Database(database).RunCommand(l.t.Context(), document(l.t, strings.ReplaceAll(text, "DB", l.name))).Err())
}

// request sends a request to the search server, with the lab's name for DB.
func (l *lab) request(method, path, body string) {
	l.t.Helper()
	e2e.Check(l.t, l.search.Do(l.t.Context(), method, strings.ReplaceAll(path, "DB", l.name), body, nil))
}

// held returns a line for each indexed document: the end of its index's name, its id and its source.
func (l *lab) held() ([]string, error) {
	hits, err := e2e.Hits(l.t.Context(), l.search, l.name+"*")
	var lines []string
	for _, hit := range hits {
		lines = append(lines, strings.ReplaceAll(fmt.Sprintf("%s/%s %s", hit.Index[len(l.name)+1:], hit.ID, hit.Source), l.name, "DB"))
	}
	slices.Sort(lines)
	return lines, err
}

func (l *lab) holds(want ...string) error {
	got, err := l.held()
	if slices.Sort(want); err == nil && !slices.Equal(got, want) {
		err = fmt.Errorf("the indexes hold\n%.2000s\nand not\n%.2000s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
	return err
}

// sync runs director once, and demands what the indexes must then hold.
func (l *lab) sync(want ...string) e2e.Result {
	l.t.Helper()
	result := l.Once(0)
	e2e.Check(l.t, l.holds(want...))
	return result
}

func (l *lab) await(d *e2e.Director, want ...string) {
	l.t.Helper()
	d.Until(func() error { return l.holds(want...) })
}

func (l *lab) count() int {
	lines, _ := l.held()
	return len(lines)
}

func (l *lab) awaitCount(d *e2e.Director, least int) {
	l.t.Helper()
	d.Until(func() error {
		if n := l.count(); n < least {
			return fmt.Errorf("%d of %d documents have arrived", n, least)
		}
		return nil
	})
}

// sources returns one field of each indexed document, by id.
func (l *lab) sources(field string) map[string]gjson.Result {
	values := map[string]gjson.Result{}
	for _, hit := range e2e.Must(e2e.Hits(l.t.Context(), l.search, l.name+"*"))(l.t) {
		values[hit.ID] = gjson.GetBytes(hit.Source, field)
	}
	return values
}

func (l *lab) ids() []string { return slices.Sorted(maps.Keys(l.sources(""))) }

func (l *lab) shard(indexes ...string) {
	for _, index := range indexes {
		l.request(http.MethodPut, "/DB."+index, `{"settings":{"number_of_shards":3,"number_of_replicas":0,"refresh_interval":-1}}`)
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}
