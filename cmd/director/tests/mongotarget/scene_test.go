// Package mongotarget tests the MongoDB target through the binary, against real servers.
package mongotarget

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"go.mongodb.org/mongo-driver/v2/mongo"

	"github.com/datastream-director/datastream/cmd/internal/e2e"
	"github.com/datastream-director/datastream/cmd/internal/testbed"
)

const (
	exitOK = iota
	exitFailure
	exitInvalid
	exitDeadLetters
)

var (
	suite = e2e.NewSuite()
	// server is this package's own, because the tests make it fail and the examples fix their databases' names.
	server *testbed.Mongo
)

func TestMain(m *testing.M) {
	var err error
	if server, err = testbed.StartMongo(context.Background(), testbed.MongoOptions{}); err != nil {
		log.Fatal(err)
	}
	defer server.Close()
	suite.Main(m)
}

// scene is a project whose one target writes to a database of its own.
type scene struct {
	*e2e.Project
	t       *testing.T
	db      *mongo.Database
	uri     string
	sources []string
}

func newScene(t *testing.T) *scene {
	return &scene{Project: suite.Project(t, ""), t: t, db: server.Client.Database(suite.Name(t)), uri: server.URI}
}

func (s *scene) on(other *testbed.Mongo) *scene {
	s.db, s.uri = other.Client.Database(s.db.Name()), other.URI
	return s
}

func (s *scene) inDatabase(name string) *scene {
	s.db = s.db.Client().Database(name)
	return s
}

func (s *scene) lines(lines ...string) { s.Write("lines.jsonl", strings.Join(lines, "\n")+"\n") }

const fileInput = "type: file, properties: {path: lines.jsonl}"

func (s *scene) configure(input, properties string) {
	s.Write("director.yaml", fmt.Sprintf(`
inputs:
  - {name: in, %s}
targets:
  - {name: out, type: mongodb, properties: {%s}}
routes:
  - {name: all, inputs: [in], targets: [out]}
`, input, properties))
}

func (s *scene) target(properties []string) string {
	text := strings.Join(slices.DeleteFunc(properties, func(p string) bool { return p == "" }), ", ")
	if !strings.Contains(text, "database:") {
		text += ", database: " + s.db.Name()
	}
	return fmt.Sprintf("uri: %q, %s", s.uri, text)
}

// load feeds the target from the lines.
func (s *scene) load(properties ...string) { s.configure(fileInput, s.target(properties)) }

// mirror feeds the target from the collections that source has named so far.
func (s *scene) mirror(properties ...string) {
	s.configure(fmt.Sprintf("type: mongodb, properties: {uri: %q, namespaces: [%s]}", s.uri, strings.Join(s.sources, ", ")), s.target(properties))
}

func (s *scene) source(collection string) *mongo.Collection {
	database := s.db.Name() + "_source"
	s.sources = append(s.sources, database+"."+collection)
	return s.db.Client().Database(database).Collection(collection)
}

// example takes a file of the manual as the config.
func (s *scene) example(name, uri string) {
	s.Write("director.yaml", string(e2e.Must(os.ReadFile(filepath.Join("../../../../docs/examples", name)))(s.t)))
	s.Env = []string{"MONGO_URI=" + uri, "COPY_URI=" + uri, "LINES_PATH=lines.jsonl"}
}

// forget loses the state, so that the next run replays everything.
func (s *scene) forget() { e2e.Check(s.t, os.RemoveAll(s.Path(".director"))) }

func (s *scene) hasCount(r e2e.Result, counter string, want int) {
	s.t.Helper()
	if got := r.Count(counter); got != want {
		s.t.Errorf("%s is %d, want %d:\n%s", counter, got, want, r.Stderr)
	}
}

// hasDeadLetters takes the number of dead letters for each piece of a reason, and allows no others.
func (s *scene) hasDeadLetters(want map[string]int) {
	s.t.Helper()
	letters, total := s.Letters(), 0
	for reason, count := range want {
		others := slices.DeleteFunc(slices.Clone(letters), func(l e2e.Letter) bool { return strings.Contains(l.Reason, reason) })
		if total += count; len(letters)-len(others) != count {
			s.t.Fatalf("want %d dead letters for %q, got %+v", count, reason, letters)
		}
	}
	if len(letters) != total {
		s.t.Fatalf("want %d dead letters, got %+v", total, letters)
	}
}
