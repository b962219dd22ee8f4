package oss

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/tidwall/gjson"
	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"

	"github.com/datastream-director/datastream/cmd/internal/e2e"
	"github.com/datastream-director/datastream/cmd/internal/osstest"
	"github.com/datastream-director/datastream/cmd/internal/testbed"
)

// A storm spoils downloads and deletes, and looks into both targets whenever an object or its message is deleted.
type storm struct {
	t      *testing.T
	search *testbed.Search
	// collection has the index's name as its database.
	collection *mongo.Collection

	mu     sync.Mutex
	random *rand.Rand
	lines  map[string]int // of the objects that have not been let go yet
}

func (s *storm) roll(sides int) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.random.IntN(sides)
}

func (s *storm) spoil(string, int64) osstest.Fault {
	switch s.roll(6) {
	case 0:
		return osstest.Fault{Status: http.StatusServiceUnavailable, Code: "ServiceUnavailable"}
	case 1, 2, 3:
		return osstest.Fault{CutAfter: int64(1 + s.roll(1<<(8+s.roll(13))))}
	}
	return osstest.Fault{}
}

func linesOf(key string) bson.M { return bson.M{"id": bson.Regex{Pattern: "^" + key}} }

func (s *storm) demandDelivered(key string) {
	s.mu.Lock()
	want, unchecked := s.lines[key]
	s.mu.Unlock()
	if !unchecked {
		return
	}
	ctx, index := s.t.Context(), "/"+s.collection.Database().Name()
	var indexed struct{ Count int }
	stored, err := s.collection.CountDocuments(ctx, linesOf(key))
	err = errors.Join(err, s.search.Do(ctx, http.MethodPost, index+"/_refresh", "", nil),
		s.search.Do(ctx, http.MethodPost, index+"/_count", fmt.Sprintf(`{"query":{"prefix":{"id.keyword":%q}}}`, key), &indexed))
	if err != nil || indexed.Count != want || int(stored) != want {
		s.t.Errorf("%s was let go when the targets had %d and %d of its %d lines (%v)", key, indexed.Count, stored, want, err)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.lines, key)
}

// held returns the id of every line in each target.
func (s *storm) held() (indexed, stored []string) {
	ctx := s.t.Context()
	for _, hit := range e2e.Must(e2e.Hits(ctx, s.search, s.collection.Database().Name()))(s.t) {
		indexed = append(indexed, gjson.GetBytes(hit.Source, "id").Str)
	}
	var documents []struct{ ID string }
	e2e.Check(s.t, e2e.Must(s.collection.Find(ctx, bson.M{}))(s.t).All(ctx, &documents))
	for _, d := range documents {
		stored = append(stored, d.ID)
	}
	return indexed, stored
}

func TestEachLineArrivesOnceThroughCrashes(t *testing.T) {
	t.Parallel()
	search, database, name := suite.Search(t), suite.Mongo(t), suite.Name(t)
	collection := database.Client.Database(name).Collection("lines")
	s := &storm{t: t, search: search, collection: collection, random: rand.New(rand.NewPCG(1, 1)), lines: map[string]int{}}
	server := startServer(t, osstest.Options{Visibility: 2 * time.Second})
	server.SetHooks(osstest.Hooks{Download: s.spoil, Delete: s.demandDelivered, Acknowledge: func(key string) bool {
		s.demandDelivered(key)
		return s.roll(5) > 0
	}})
	p := suite.Project(t, `
inputs: {name: logs, type: oss, properties: {%s, delete: true, backup_to_bucket: archive}}
targets:
  - {name: search, type: elasticsearch, properties: {urls: %q, index: %s}}
  - {name: copy, type: mongodb, properties: {uri: %q, database: %[3]s, collection: lines}}
routes: {name: all, inputs: logs, targets: [search, copy]}
`, server.Properties(), search.URL, name, database.URI)

	const rounds = 6
	growing, want := numbered("growing", 2000)
	var backups []string
	d := p.Start()
	for round := range rounds {
		var events []osstest.Event
		for i, count := range []int{2500, 20} {
			key := fmt.Sprintf("object%d-%d", round, i)
			text, ids := numbered(key, count)
			if (round+i)%2 == 0 {
				text = gzipped(text)
			}
			s.mu.Lock()
			s.lines[key] = count
			s.mu.Unlock()
			want, backups, events = append(want, ids...), append(backups, key), append(events, server.Store(key, osstest.Object{Data: []byte(text)}))
		}
		events = append(events, server.Append("growing", growing[round*len(growing)/rounds:(round+1)*len(growing)/rounds]))
		server.Notify(slices.Concat(events, events)...)
		// The kill comes when some of this round's large object has arrived.
		d.Until(func() error {
			return collection.FindOne(t.Context(), linesOf(events[0].Key)).Err()
		})
		if victim := []string{"director", "input", "target"}[round%3]; victim == "director" {
			d.Kill()
			d = p.Start()
		} else {
			d.SignalPlugins(victim, syscall.SIGKILL)
		}
		server.Notify(events[s.roll(len(events))])
	}
	awaitEmpty(d, server)
	d.Stop()

	indexed, stored := s.held()
	same(t, indexed, want...)
	same(t, stored, want...)
	same(t, server.Keys(osstest.Bucket), "growing")
	same(t, server.Keys(osstest.BackupBucket), backups...)
	if letters := p.Letters(); len(letters) > 0 || server.Queue().Redeliveries == 0 {
		t.Errorf("dead letters: %v; the queue, which the kills should have made repeat: %+v", letters, server.Queue())
	}
	t.Logf("%d lines, %+v", len(want), server.Queue())
}
