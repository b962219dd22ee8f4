package search_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidwall/gjson"
	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/datastream-director/datastream/cmd/internal/e2e"
)

type swapped struct{ Name, Serving, Kept string }

// rebuild runs the command to its end.
func (m *mirror) rebuild(args ...string) []swapped {
	m.t.Helper()
	var result struct {
		Phase   string
		Swapped []swapped
	}
	e2e.Check(m.t, json.Unmarshal([]byte(m.Run(0, append([]string{"rebuild", "--format", "json"}, args...)...).Stdout), &result))
	equal(m.t, "the phase", result.Phase, "done")
	return result.Swapped
}

// indexes counts the test's indexes, hidden or not.
func (m *mirror) indexes() int {
	return len(gjson.Parse(m.ask(http.MethodGet, "/DB*/_settings/index.uuid?expand_wildcards=all", "")).Map())
}

func (m *mirror) typeOf(index, field string) string {
	return gjson.Get(m.ask(http.MethodGet, "/"+index+"/_mapping", ""), "*.mappings.properties."+field+".type").Str
}

// keepDoing repeats some work in the background. Stop demands that it has been done, and has never failed.
func (m *mirror) keepDoing(work func(round int) error) (stop func()) {
	ctx, cancel := context.WithCancel(m.t.Context())
	outcome := make(chan error, 1)
	go func() {
		err := work(0)
		for round, pace := 1, time.Tick(25*time.Millisecond); err == nil && ctx.Err() == nil; round++ {
			<-pace
			err = work(round)
		}
		outcome <- err
	}()
	return func() {
		m.t.Helper()
		cancel()
		e2e.Check(m.t, <-outcome)
	}
}

func holds(r *http.Request, text string) bool {
	return strings.Contains(r.URL.Path+string(e2e.PeekBody(r)), text)
}

// killAt kills director at the first request that holds some text, which the server then gets or does not.
func (m *mirror) killAt(text string, carriedOut bool, cause func() *e2e.Director) {
	m.t.Helper()
	reached, killed := make(chan struct{}), make(chan struct{})
	reach := sync.OnceFunc(func() { close(reached) })
	m.proxy.Set(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if !holds(r, text) {
			server.ServeHTTP(w, r)
			return
		}
		if carriedOut {
			server.ServeHTTP(httptest.NewRecorder(), r)
		}
		reach()
		<-killed
	})
	defer m.proxy.Set(nil)
	defer close(killed)
	d := cause()
	select {
	case <-reached:
		d.Kill()
	case <-e2e.Context(m.t).Done():
		m.t.Fatalf("no request has held %q", text)
	}
}

func TestSearchersSeeNoErrorAndNoGapThroughRebuildsAndKills(t *testing.T) {
	const steady, churning = 200, 20
	shaped := func(kind string) setup {
		return setup{target: "index: DB-items, id: '{$key}', template: { settings: { number_of_replicas: 0 }, mappings: { properties: { n: { type: " + kind + " } } } }"}
	}
	m, want := newMirror(t, shaped("long")), documents{}
	var all []string
	for id := churning; id < churning+steady; id++ {
		all, want[strconv.Itoa(id)] = append(all, fmt.Sprintf(`{"_id": %d, "steady": true}`, id)), `{"steady":true}`
	}
	m.insert(all...)
	d := m.Start()
	d.Until(func() error { return m.compare("DB-items", want) })

	stopWriting := m.keepDoing(func(round int) (err error) {
		id := round * 7 % churning
		if key := strconv.Itoa(id); round%3 == 2 {
			delete(want, key)
			_, err = m.items.DeleteOne(t.Context(), bson.M{"_id": id})
		} else {
			want[key] = fmt.Sprintf(`{"n":%d}`, round)
			_, err = m.items.ReplaceOne(t.Context(), bson.M{"_id": id}, bson.M{"n": round}, options.Replace().SetUpsert(true))
		}
		return err
	})
	keepSearching := func(turn *sync.Mutex, names ...string) (stop func()) {
		return m.keepDoing(func(round int) error {
			turn.Lock()
			defer turn.Unlock()
			var reply json.RawMessage
			path := m.own("/"+names[round%len(names)]) + "/_search?size=0&q=steady:true&allow_partial_search_results=false"
			err := suite.Search(t).Do(t.Context(), http.MethodGet, path, "", &reply)
			if err == nil && gjson.GetBytes(reply, "hits.total.value").Int() != steady {
				err = fmt.Errorf("%s found %s", path, reply)
			}
			return err
		})
	}
	m.ask(http.MethodPut, "/DB-items/_alias/alias-DB", "")
	var byAlias, byName sync.Mutex
	stopByAlias, stopByName := keepSearching(&byAlias, "alias-DB"), keepSearching(&byName, "DB-items", "DB*")

	begin := func() *e2e.Director {
		m.Run(0, "reload")
		m.Run(0, "rebuild", "--detach", "--force") // after a kill, the new index may be a delete ahead when both are counted
		return d
	}
	m.configure(shaped("keyword"))
	m.killAt("/_clone/", true, begin) // which leaves the index refusing writes
	m.proxy.Set(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if holds(r, "remove_index") {
			byName.Lock() // the server fails searches of an index while it removes it
			defer byName.Unlock()
			byAlias.Lock()   // one that began before the alias moved may outlast director's pause, on a slow machine
			byAlias.Unlock() //nolint:staticcheck // it only waits for that search
		}
		server.ServeHTTP(w, r)
	})
	d = m.Start()
	d.AwaitLog("the rebuild is done")
	equal(t, "the type after the first rebuild", m.typeOf("DB-items", "n"), "keyword")
	kept := gjson.Get(m.Run(0, "rebuild", "--status", "--format", "json").Stdout, "0.swapped.0")
	equal(t, "the type in the clone", m.typeOf(kept.Get("kept").Str, "n"), "long")
	equal(t, "the clone's documents", gjson.Get(m.ask(http.MethodGet, "/"+kept.Get("kept").Str+"/_count?q=steady:true", ""), "count").Int(), steady)

	m.configure(shaped("double"))
	m.killAt(`"steady"`, false, begin) // while it fills
	m.killAt("/_aliases", true, func() *e2e.Director { return m.Start() })
	d = m.Start()
	d.AwaitLog("the rebuild is done")
	equal(t, "the type after the second rebuild", m.typeOf("DB-items", "n"), "double")
	e2e.Contains(t, m.Run(0, "rebuild", "--status").Stdout, "the old documents are kept in "+kept.Get("serving").Str)

	stopWriting()
	d.Until(func() error { return m.compare("DB*", want) })
	stopByAlias()
	stopByName()
	equal(t, "indexes", m.indexes(), 3)
}

func TestARebuildCarriesOverRememberedAddressesAndTheIndexsShape(t *testing.T) {
	const target = `index: "DB-{region}", id: "{sku}", routing: "{tenant}"`
	m := newMirror(t, setup{target: target})
	m.ask(http.MethodPut, "/DB-eu", `{"settings":{"number_of_shards":2,"number_of_replicas":0},"mappings":{"properties":{"sku":{"type":"keyword"}}},
		"aliases":{"of-x-DB":{"filter":{"term":{"tenant":"x"}}}}}`)
	m.insert(`{"_id":1,"region":"eu","sku":"a","tenant":"x"}`, `{"_id":2,"region":"eu","sku":"b","tenant":"y"}`, `{"_id":3,"region":"us","sku":"c","tenant":"x"}`)
	m.Once(0)
	where := func(indexes string) string {
		return sorted(m.hits(indexes), func(h e2e.Hit) string {
			return strings.TrimPrefix(h.Index, m.name)[1:3] + "/" + h.ID + "/" + h.Routing
		})
	}

	m.configure(setup{target: target, processors: `{ uppercase: { field: sku } }`})
	swaps := m.rebuild()
	equal(t, "the new indexes", where("DB-*"), "eu/A/x eu/B/y us/C/x")
	equal(t, "the old indexes", where(swaps[0].Kept+","+swaps[1].Kept), "eu/a/x eu/b/y us/c/x")
	equal(t, "the user's own alias", where("of-x-DB"), "eu/A/x")
	equal(t, "the inherited type", m.typeOf("DB-eu", "sku"), "keyword")
	e2e.Contains(t, m.ask(http.MethodGet, "/DB-eu/_settings", ""), `"number_of_shards":"2"`)

	m.remove(`{"_id":1}`)
	m.update(2, `{"$set":{"region":"us","tenant":"z"}}`)
	m.Once(0)
	equal(t, "after a delete and a move", where("DB-*"), "us/B/z us/C/x")
}

func TestARebuildDeliversTheQueueBeforeTheSwap(t *testing.T) {
	const target = `index: DB, id: "{sku}"`
	m := newMirror(t, setup{target: target})
	m.insert(`{"_id":1,"sku":"a"}`, `{"_id":2,"sku":"b"}`)
	m.Once(0)
	m.configure(setup{target: target + ", interval: 1h"})
	d := m.Start().AwaitReady()
	m.remove(`{"_id":2}`)
	m.insert(`{"_id":3,"sku":"c"}`)
	d.AwaitMetrics(map[string]float64{"queue_records{kind=target,name=search}": 2})

	m.configure(setup{target: target + ", interval: 1h", processors: `{ uppercase: { field: sku } }`})
	m.Run(0, "reload")
	e2e.Contains(t, m.Run(0, "rebuild").Stderr, "warning: "+m.name+" is a plain index")
	e2e.Contains(t, m.Run(0, "status").Stdout, "0 missing, 0 stale, 0 extra")
	d.Stop()
	m.Once(0) // which would deliver what was still queued
	m.expect("DB", documents{"A": `{"sku":"A"}`, "C": `{"sku":"C"}`})
}

func TestARebuildThatWouldLoseDocumentsIsHeld(t *testing.T) {
	shaped := func(kind string) setup {
		return setup{target: "index: DB, id: '{$key}', template: { mappings: { properties: { n: { type: " + kind + " } } } }"}
	}
	m := newMirror(t, shaped("keyword"))
	m.insert(`{"_id":1,"n":"1"}`, `{"_id":2,"n":"two"}`, `{"_id":3,"n":{"deep":3}}`)
	m.Once(3)
	before := documents{"1": `{"n":"1"}`, "2": `{"n":"two"}`}

	m.configure(shaped("long"))
	d := m.Start().AwaitReady()
	e2e.Contains(t, m.Run(3, "rebuild").Stdout, "is held: 1 of the documents that serve now cannot be written", "--target search/rebuild")
	e2e.Contains(t, m.Run(0, "status").Stdout, "the rebuild of search is held")
	e2e.Contains(t, m.Run(1, "rebuild", "--cancel").Stderr, "add --yes")
	e2e.Contains(t, m.Run(0, "rebuild", "--cancel", "--yes").Stdout, "is cancelled")
	equal(t, "indexes", m.indexes(), 1)
	m.expectLetters(map[string]string{"3": "keyword"})

	m.configure(shaped("date"))
	m.Run(0, "reload")
	m.Run(3, "rebuild")
	m.configure(shaped("object, enabled: false")) // so that the one that is held starts again
	m.Run(0, "reload")
	m.ask(http.MethodPut, "/DB/_doc/theirs", `{}`)
	m.ask(http.MethodPut, "/DB/_doc/theirs-too", `{}`)
	e2e.Contains(t, m.Run(3, "rebuild").Stdout, "searchers would find 3 documents in place of 4")
	m.insert(`{"_id":4,"n":"4"}`)
	before["theirs"], before["theirs-too"], before["4"] = `{}`, `{}`, `{"n":"4"}`
	d.Until(func() error { return m.compare("DB", before) })

	m.expect(m.rebuild("--force")[0].Kept, before)
	m.expect("DB", documents{"1": `{"n":"1"}`, "2": `{"n":"two"}`, "3": `{"n":{"deep":3}}`, "4": `{"n":"4"}`})
	m.expectLetters(nil)
}

func TestARebuildMendsTheNewIndexBeforeTheSwap(t *testing.T) {
	m := newMirror(t, setup{})
	m.insert(`{"_id":1,"n":1}`)
	m.Once(0)
	var lose sync.Once
	m.proxy.Set(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		lost := false
		if r.URL.Path == "/_bulk" {
			lose.Do(func() { lost = true })
		}
		if !lost {
			server.ServeHTTP(w, r)
			return
		}
		fmt.Fprint(w, `{"errors":false,"items":[{"index":{"status":201}}]}`)
	})
	m.rebuild()
	m.expect("DB.items", documents{"1": `{"n":1}`})
}

func TestASwapThatIsRefusedLeavesTheOldIndexAsItWas(t *testing.T) {
	m := newMirror(t, setup{})
	m.ask(http.MethodPut, "/DB.items", `{"aliases":{"alias-DB":{}}}`)
	m.insert(`{"_id":1}`)
	m.Once(0)
	m.proxy.Set(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if holds(r, "remove_index") {
			http.Error(w, `{"error":{"type":"security_exception","reason":"no permissions"}}`, http.StatusForbidden)
			return
		}
		server.ServeHTTP(w, r)
	})
	e2e.Contains(t, m.Run(3, "rebuild").Stdout, "is held", "grant the user that privilege")
	m.ask(http.MethodPut, "/DB.items/_doc/2", `{}`)
	m.expect("alias-DB", documents{"1": `{}`, "2": `{}`})
	m.Run(0, "rebuild", "--cancel", "--yes")
	equal(t, "indexes", m.indexes(), 1)
}

func TestARebuildThatWouldHoldUpItsInputCancelsItself(t *testing.T) {
	m := newMirror(t, setup{})
	m.insert(`{"_id":1,"n":"one"}`, `{"_id":2,"n":"two"}`)
	m.Once(0)
	m.configure(setup{target: "template: { mappings: { properties: { n: { type: long } } } }"})
	m.Write("director.yaml", m.Read("director.yaml")+"director: { dead_letter_limit: 1 }\n")
	e2e.Contains(t, m.Run(1, "rebuild").Stdout, "is cancelled: the new documents' dead letters have reached dead_letter_limit", "[long]")
	equal(t, "indexes", m.indexes(), 1)
	m.expectLetters(nil)
}

func TestAStateThatHasMovedToMongoDBServesARebuildAndMovesBack(t *testing.T) {
	m := newMirror(t, setup{target: `index: "DB-{region}", id: "{$key}"`})
	shared := suite.Mongo(t).Client.Database(suite.Name(t))
	t.Cleanup(func() { e2e.Check(t, shared.Drop(context.Background())) })
	uri := e2e.Must(url.Parse(suite.Mongo(t).URI))(t)
	uri.Path = "/" + shared.Name()
	m.insert(`{"_id":1,"region":"eu"}`, `{"_id":2,"region":"eu"}`)
	m.Once(0)
	m.Run(0, "state", "export", "there")
	m.Run(0, "state", "import", "there", "--yes", "--state", uri.String())
	m.rebuild("--state", uri.String())
	m.Run(0, "state", "export", "back", "--state", uri.String())
	m.Run(0, "state", "import", "back", "--yes")
	m.remove(`{"_id":1}`)
	m.Once(0)
	m.expect("DB-eu", documents{"2": `{"region":"eu"}`})
}

func TestWhatCannotBeRebuiltIsRefusedAtOnce(t *testing.T) {
	m := newMirror(t, setup{target: "index: DB, id: '{$key}'"})
	m.ask(http.MethodPut, "/DB-1", `{"aliases":{"DB":{}}}`)
	m.ask(http.MethodPut, "/DB-2", `{"aliases":{"DB":{"is_write_index":true}}}`)
	m.insert(`{"_id":1}`)
	m.Once(0)
	e2e.Contains(t, m.Run(1, "rebuild").Stderr, "an alias of several indexes")
	m.ask(http.MethodDelete, "/DB-1/_alias/DB", "")
	m.Write("in.jsonl", "{}\n")
	for reason, s := range map[string]setup{
		"correct template":     {target: "index: DB, id: '{$key}', template: { mappings: { properties: { n: { type: lnog } } } }"},
		"with merge mode":      {target: "index: DB-1, id: '{$key}', mode: merge"},
		"cannot be read again": {target: "index: DB-1, id: '{$key}'", lines: true},
	} {
		m.configure(s)
		e2e.Contains(t, m.Run(1, "rebuild").Stderr, reason)
	}
	equal(t, "indexes", m.indexes(), 2)
}
