package search_test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/datastream-director/datastream/cmd/internal/e2e"
)

func TestDeletingWhatIsNotThereMakesNoIndex(t *testing.T) {
	m := newMirror(t, setup{input: "copy: false"})
	m.insert(`{"_id":1}`, `{"_id":2}`)
	m.Once(0)
	m.remove(`{"_id":1}`)
	equal(t, "written", m.Once(0).Count("written"), 1)
	equal(t, "indexes", m.ask(http.MethodGet, "/DB*", ""), "{}")

	m.insert(`{"_id":3}`)
	m.remove(`{"_id":2}`)
	m.Once(0)
	m.expect("DB.items", documents{"3": "{}"})
}

func TestAnExpiredDocumentIsDeletedUnlessDeletesAreIgnored(t *testing.T) {
	for deletes, want := range map[string]int{"apply": 0, "ignore": 1} {
		t.Run(deletes, func(t *testing.T) {
			m := newMirror(t, setup{target: "deletes: " + deletes})
			e2e.Check(t, m.db.Client().Database("admin").RunCommand(t.Context(), m.parse(`{"setParameter":1,"ttlMonitorSleepSecs":1}`)).Err())
			m.insert(`{"_id":1,"at":{"$date":"2001-01-01T00:00:00Z"}}`)
			m.Once(0)
			rewind := m.checkpoint()
			expiry := mongo.IndexModel{Keys: bson.M{"at": 1}, Options: options.Index().SetExpireAfterSeconds(1)}
			e2e.Must(m.items.Indexes().CreateOne(t.Context(), expiry))(t)
			e2e.Until(t, func() error {
				if n := e2e.Must(m.items.CountDocuments(t.Context(), bson.D{}))(t); n > 0 {
					return fmt.Errorf("%d documents have not expired", n)
				}
				return nil
			})
			for range 2 {
				m.Once(0)
				equal(t, "documents", len(m.hits("DB.items")), want)
				rewind()
			}
		})
	}
}

func TestADropRemovesOnlyOurDocuments(t *testing.T) {
	for name, c := range map[string]struct {
		target string
		left   int
	}{"replace": {"", 1}, "merge": {"mode: merge", 1}, "routed": {`routing: "r{$key}"`, 1}, "ignored": {"drops: ignore", 2501}} {
		t.Run(name, func(t *testing.T) {
			m := newMirror(t, setup{target: c.target})
			m.ask(http.MethodPut, "/DB.items", `{"settings":{"number_of_shards":2,"refresh_interval":-1}}`)
			m.ask(http.MethodPut, "/DB.items/_doc/theirs", "{}")
			var source []string
			for i := range 2500 {
				source = append(source, fmt.Sprintf(`{"_id":%d}`, i))
			}
			m.insert(source...)
			m.Once(0)
			e2e.Check(t, m.items.Drop(t.Context()))
			m.Once(0)
			equal(t, "documents", len(m.hits("DB.items")), c.left)
			e2e.Contains(t, m.ask(http.MethodGet, "/DB.items/_doc/theirs", ""), `"found":true`)
		})
	}
}

func TestAChangedRoutingLeavesOneCopyOnAnyShard(t *testing.T) {
	for _, shards := range []string{"1", "3"} {
		t.Run(shards, func(t *testing.T) {
			m := newMirror(t, setup{target: `routing: "{tenant}", template: { settings: { number_of_shards: ` + shards + `, refresh_interval: -1 } }`})
			m.insert(`{"_id":1,"tenant":"first"}`)
			m.Once(0)
			for _, tenant := range []string{"a", "b", "c d"} {
				m.update(1, `{"$set":{"tenant":"`+tenant+`"}}`)
				m.Once(0)
				equal(t, "routings", sorted(m.hits("DB.items"), func(h e2e.Hit) string { return h.Routing }), tenant)
			}
			m.remove("{}")
			m.Once(0)
			m.expect("DB.items", documents{})
		})
	}
}

func TestARolledOverAliasHoldsOneCopyOfEachDocument(t *testing.T) {
	m := newMirror(t, setup{target: `index: DB, id: "{$key}"`})
	m.ask(http.MethodPut, "/DB-000001", `{"aliases":{"DB":{"is_write_index":true}}}`)
	m.insert(`{"_id":1,"n":0}`, `{"_id":2,"n":0}`, `{"_id":3,"n":0}`)
	d := m.Start()
	d.Until(func() error { return m.compare("DB", documents{"1": `{"n":0}`, "2": `{"n":0}`, "3": `{"n":0}`}) })

	m.ask(http.MethodPost, "/DB/_rollover", "{}")
	m.update(1, `{"$set":{"n":1}}`)
	m.remove(`{"_id":2}`)
	m.insert(`{"_id":4,"n":0}`)
	d.Until(func() error { return m.compare("DB", documents{"1": `{"n":1}`, "3": `{"n":0}`, "4": `{"n":0}`}) })
	d.Stop()

	m.ask(http.MethodPost, "/DB/_rollover", "{}")
	m.ask(http.MethodPut, "/DB-000003/_doc/3", `{"left":"by another tool"}`)
	m.update(3, `{"$set":{"n":2}}`)
	m.remove(`{"_id":4}`)
	m.Once(0)
	m.expect("DB", documents{"1": `{"n":1}`, "3": `{"n":2}`})

	e2e.Check(t, m.items.Drop(t.Context()))
	m.Once(0)
	m.expect("DB", documents{})
}

func TestParentsAndChildrenJoinAndAreDeleted(t *testing.T) {
	m := newMirror(t, setup{
		processors: `
      { set: { if: $collection == "questions", field: thread, expr: $key } },
      { set: { if: $collection == "questions", field: relation.name, value: question } },
      { set: { if: $collection == "items", field: thread, copy_from: question } },
      { set: { if: $collection == "items", field: relation.name, value: answer } },
      { set: { if: $collection == "items", field: relation.parent, copy_from: question } }`,
		target: `index: DB, id: "{$key}", routing: "{thread}", template: { settings: { number_of_shards: 3 },
      mappings: { properties: { relation: { type: join, relations: { question: answer } } } } }`,
	})
	answered := func() string {
		m.Once(0)
		m.ask(http.MethodPost, "/DB/_refresh", "")
		return m.ask(http.MethodPost, "/DB/_search?filter_path=hits.hits._id", `{"query":{"has_child":{"type":"answer","query":{"match_all":{}}}}}`)
	}
	m.insertInto("questions", `{"_id":"q1"}`, `{"_id":"q2"}`)
	m.insert(`{"_id":1,"question":"q1"}`)
	equal(t, "answered", answered(), `{"hits":{"hits":[{"_id":"q1"}]}}`)
	m.update(1, `{"$set":{"question":"q2"}}`)
	equal(t, "after the answer moved", answered(), `{"hits":{"hits":[{"_id":"q2"}]}}`)
	m.remove("{}")
	e2e.Must(m.db.Collection("questions").DeleteOne(t.Context(), bson.M{"_id": "q1"}))(t)
	equal(t, "after deletes", answered(), "{}")
	equal(t, "documents", sorted(m.hits("DB"), func(h e2e.Hit) string { return h.ID }), "q2")
}

func TestAWriteThatOutlivesItsSenderCannotUndoARoutedDelete(t *testing.T) {
	m := newMirror(t, setup{target: `routing: "{tenant}"`})
	m.insert(`{"_id":1,"tenant":"a"}`)
	m.Once(0)

	var late atomic.Pointer[[]byte]
	m.proxy.Set(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if !strings.HasSuffix(r.URL.Path, "/_bulk") {
			server.ServeHTTP(w, r)
		} else if body, err := io.ReadAll(r.Body); err == nil {
			late.Store(&body)
			<-r.Context().Done()
		}
	})
	m.insert(`{"_id":2,"tenant":"b"}`)
	director := m.Start()
	director.Until(func() error {
		if late.Load() == nil {
			return errors.New("nothing has been written")
		}
		return nil
	})
	director.Kill()
	m.proxy.Set(nil)

	m.remove(`{"_id":2}`)
	m.Once(0)
	m.ask(http.MethodPost, "/_bulk", string(*late.Load()))
	m.expect("DB.items", documents{"1": `{"tenant":"a"}`})
}
