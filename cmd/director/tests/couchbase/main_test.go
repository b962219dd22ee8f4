// Package couchbase_test reads Couchbase buckets through the built binary. The server is package couchtest's. Tests
// that cause no faults use a real cluster instead if DIRECTOR_TEST_COUCHBASE names one, as
// couchbase://user:password@host/bucket; they keep to scopes of their own there.
package couchbase_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/datastream-director/datastream/cmd/internal/couchtest"
	"github.com/datastream-director/datastream/cmd/internal/e2e"
)

var suite = e2e.NewSuite()

func TestMain(m *testing.M) { suite.Main(m) }

func startCluster(t *testing.T, options couchtest.Options) *couchtest.Cluster {
	cluster := e2e.Must(couchtest.Start(options))(t)
	t.Cleanup(cluster.Close)
	return cluster
}

// fill writes so many documents, with keys from k0.
func fill(cluster *couchtest.Cluster, count int) {
	for n := range count {
		cluster.Set(fmt.Sprint("k", n), body(n))
	}
}

// body is long and plain enough to be compressed for odd numbers.
func body(n int) string {
	return fmt.Sprintf(`{"n":%d,"region":"r%d","text":%q}`, n, n/2%2, strings.Repeat("so ", n%2*40))
}

// A scope is a test's own part of a bucket, on either kind of server. It starts with the collection items.
type scope struct {
	*couchtest.Client
	couchtest.Access
	t    *testing.T
	name string
}

func newScope(t *testing.T) *scope {
	t.Parallel()
	s := &scope{t: t, name: suite.Name(t)}
	if address := os.Getenv("DIRECTOR_TEST_COUCHBASE"); address != "" {
		s.Access = e2e.Must(couchtest.ParseAccess(address))(t)
	} else {
		s.Access = startCluster(t, couchtest.Options{VBuckets: 1024}).Access()
	}
	s.Client = e2e.Must(s.Connect())(t)
	t.Cleanup(s.Close)
	e2e.Check(t, s.CreateScope(s.name))
	t.Cleanup(func() { e2e.Check(t, s.DropScope(s.name)) })
	s.create("items")
	return s
}

func (s *scope) create(collection string) { e2e.Check(s.t, s.CreateCollection(s.name, collection)) }

// put writes keys and values in turn.
func (s *scope) put(collection string, pairs ...string) {
	for pair := range slices.Chunk(pairs, 2) {
		e2e.Check(s.t, s.Set(s.name, collection, pair[0], pair[1]))
	}
}

// input returns the properties of an input that reads a glob of the scope's collections.
func (s *scope) input(collections string) string {
	return fmt.Sprintf(`%s, collections: ["%s.%s"]`, s.Properties(), s.name, collections)
}

const logConfig = `
inputs: {name: bucket, type: couchbase, properties: {%s}}
targets: {name: log, type: file, properties: {path: out.jsonl, envelope: true}}
routes: {name: all, inputs: bucket, targets: log}
`

// logged returns the records in a file of envelopes as "op key body", sorted.
func logged(t *testing.T, p *e2e.Project, file string) (records []string) {
	for line := range strings.Lines(p.Read(file)) {
		var r struct {
			Op, Key string
			Body    json.RawMessage
		}
		if strings.HasSuffix(line, "\n") {
			e2e.Check(t, json.Unmarshal([]byte(line), &r))
			records = append(records, strings.TrimSpace(fmt.Sprint(r.Op, " ", r.Key, " ", strings.TrimPrefix(string(r.Body), "null"))))
		}
	}
	slices.Sort(records)
	return records
}

func holds(t *testing.T, p *e2e.Project, file string, want ...string) func() error {
	slices.Sort(want)
	return func() error {
		if got := logged(t, p, file); !slices.Equal(got, want) {
			return fmt.Errorf("%s holds\n%s\nand not\n%s", file, strings.Join(got, "\n"), strings.Join(want, "\n"))
		}
		return nil
	}
}

// A view returns what a target holds, by key.
type view func() (map[string]string, error)

func indexed(t *testing.T, indexes, idPrefix string) view {
	return func() (map[string]string, error) {
		hits, err := e2e.Hits(t.Context(), suite.Search(t), indexes)
		held := map[string]string{}
		for _, hit := range hits {
			held[strings.TrimPrefix(hit.ID, idPrefix)] += string(hit.Source)
		}
		return held, err
	}
}

func stored(t *testing.T, database, collection string) view {
	return func() (map[string]string, error) {
		var documents []bson.D
		cursor, err := suite.Mongo(t).Client.Database(database).Collection(collection).Find(t.Context(), bson.D{})
		if err == nil {
			err = cursor.All(t.Context(), &documents)
		}
		held := map[string]string{}
		for _, d := range documents {
			held[fmt.Sprint(d[0].Value)] = string(e2e.Must(bson.MarshalExtJSON(d[1:], false, false))(t))
		}
		return held, err
	}
}

// equals returns a check that a target holds just these documents.
func (v view) equals(want map[string]string) func() error {
	return func() error {
		got, err := v()
		return cmp.Or(err, e2e.Compare(want, got))
	}
}

// atLeast returns a check that a count has reached a number.
func atLeast(want int, count func() int) func() error {
	return func() error {
		if got := count(); got < want {
			return fmt.Errorf("the count is %d of %d", got, want)
		}
		return nil
	}
}
