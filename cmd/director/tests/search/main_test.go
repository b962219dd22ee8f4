// Package search_test mirrors a real MongoDB into a real OpenSearch through the built binary.
package search_test

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"

	"github.com/datastream-director/datastream/cmd/internal/e2e"
)

var suite = e2e.NewSuite()

func TestMain(m *testing.M) { suite.Main(m) }

// A setup is what a test changes in the config. Each part is YAML in flow style, in which DB stands for a name
// that is the test's own: that of its database, and the start of its indexes' names.
type setup struct {
	input      string // further properties
	lines      bool   // read in.jsonl instead of the database
	processors string
	target     string // further properties
	url        string // in place of the proxy's
}

// A mirror is a config that leads from a database of its own, through a proxy, to the search server.
type mirror struct {
	*e2e.Project
	t     *testing.T
	name  string
	db    *mongo.Database
	items *mongo.Collection
	proxy *e2e.Proxy
}

func newMirror(t *testing.T, s setup) *mirror {
	t.Helper()
	t.Parallel()
	m := &mirror{t: t, name: suite.Name(t), proxy: e2e.NewProxy(t, suite.Search(t).URL), Project: suite.Project(t, "")}
	m.db = suite.Mongo(t).Client.Database(m.name)
	m.items = m.db.Collection("items")
	m.configure(s)
	t.Cleanup(func() {
		for _, path := range []string{"/_data_stream/DB*", "/*DB*?expand_wildcards=all", "/_index_template/director-DB*", "/_ingest/pipeline/DB"} {
			_ = suite.Search(t).Do(context.Background(), http.MethodDelete, m.own(path), "", nil) // most do not exist
		}
		e2e.Check(t, m.db.Drop(context.Background()))
	})
	return m
}

func (m *mirror) own(text string) string { return strings.ReplaceAll(text, "DB", m.name) }

func (m *mirror) configure(s setup) {
	input := fmt.Sprintf("type: mongodb, properties: { uri: %q, namespaces: [DB], %s }", suite.Mongo(m.t).URI, s.input)
	if s.lines {
		input = "type: file, properties: { path: in.jsonl }"
	}
	pipelines, used := "", ""
	if s.processors != "" {
		pipelines, used = "pipelines: [{ name: steps, processors: ["+s.processors+"] }]", "pipelines: [steps]"
	}
	m.Write("director.yaml", m.own(fmt.Sprintf(`
inputs: [{ name: source, %s }]
targets: [{ name: search, type: elasticsearch, properties: { urls: [%q], %s } }]
routes: [{ name: all, inputs: [source], targets: [search], %s }]
%s
`, input, cmp.Or(s.url, m.proxy.URL), s.target, used, pipelines)))
}

// parse reads Extended JSON.
func (m *mirror) parse(text string) (document bson.D) {
	m.t.Helper()
	e2e.Check(m.t, bson.UnmarshalExtJSON([]byte(text), false, &document))
	return document
}

func (m *mirror) insert(documents ...string) { m.t.Helper(); m.insertInto("items", documents...) }

func (m *mirror) insertInto(collection string, documents ...string) {
	m.t.Helper()
	var parsed []bson.D
	for _, text := range documents {
		parsed = append(parsed, m.parse(text))
	}
	e2e.Must(m.db.Collection(collection).InsertMany(m.t.Context(), parsed))(m.t)
}

func (m *mirror) update(id int, change string) {
	m.t.Helper()
	e2e.Must(m.items.UpdateByID(m.t.Context(), id, m.parse(change)))(m.t)
}

func (m *mirror) remove(filter string) {
	m.t.Helper()
	e2e.Must(m.items.DeleteMany(m.t.Context(), m.parse(filter)))(m.t)
}

// ask sends a request to the search server itself, and returns its JSON.
func (m *mirror) ask(method, path, body string) string {
	m.t.Helper()
	var reply json.RawMessage
	e2e.Check(m.t, suite.Search(m.t).Do(m.t.Context(), method, m.own(path), m.own(body), &reply))
	return string(reply)
}

func (m *mirror) hits(indexes string) []e2e.Hit {
	m.t.Helper()
	return e2e.Must(e2e.Hits(m.t.Context(), suite.Search(m.t), m.own(indexes)))(m.t)
}

// documents are sources by id.
type documents map[string]string

// compare also complains of an id that two of the indexes hold.
func (m *mirror) compare(indexes string, want documents) error {
	hits, err := e2e.Hits(m.t.Context(), suite.Search(m.t), m.own(indexes))
	if err != nil {
		return err
	}
	got := documents{}
	for _, hit := range hits {
		got[hit.ID] = string(hit.Source)
	}
	if len(hits) != len(want) || !maps.Equal(got, want) {
		return fmt.Errorf("%s holds %d documents:\n got %.600v\nwant %.600v", indexes, len(hits), got, want)
	}
	return nil
}

func (m *mirror) expect(indexes string, want documents) {
	m.t.Helper()
	e2e.Check(m.t, m.compare(indexes, want))
}

// expectLetters takes the keys of all dead letters, each with a part of its reason.
func (m *mirror) expectLetters(want map[string]string) {
	m.t.Helper()
	letters := m.Letters()
	for _, letter := range letters {
		if part, ok := want[letter.Key]; !ok || !strings.Contains(letter.Reason, part) {
			m.t.Errorf("the dead letter of %s says %q; want %q", letter.Key, letter.Reason, part)
		}
	}
	equal(m.t, "dead letters", len(letters), len(want))
}

// checkpoint returns a function that puts the state back as it is now, which makes the next run a replay.
func (m *mirror) checkpoint() (rewind func()) {
	m.t.Helper()
	state, saved := m.Path(".director"), m.t.TempDir()
	e2e.Check(m.t, os.CopyFS(saved, os.DirFS(state)))
	return func() {
		m.t.Helper()
		e2e.Check(m.t, os.RemoveAll(state))
		e2e.Check(m.t, os.CopyFS(state, os.DirFS(saved)))
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s:\n got %v\nwant %v", what, got, want)
	}
}

// sorted spells something of each hit, in order.
func sorted(hits []e2e.Hit, spell func(e2e.Hit) string) string {
	var parts []string
	for _, hit := range hits {
		parts = append(parts, spell(hit))
	}
	slices.Sort(parts)
	return strings.Join(parts, " ")
}
