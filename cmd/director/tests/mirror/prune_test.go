package mirror

import (
	"errors"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/datastream-director/datastream/cmd/internal/e2e"
)

func (l *lab) loseState() { e2e.Check(l.t, os.RemoveAll(l.Path(".director"))) }

// intercept has the proxy call see for the requests whose path ends so, and pass on those for which it is true.
func (l *lab) intercept(method, suffix string, see func() bool) {
	l.proxy.Set(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if r.Method != method || !strings.HasSuffix(r.URL.Path, suffix) || see() {
			server.ServeHTTP(w, r)
		} else {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	})
}

func TestACopyRemovesWhatHasGone(t *testing.T) {
	l := newLab(t, setup{})
	l.fill(4)
	var searches atomic.Int64
	l.intercept(http.MethodPost, "_search", func() bool { return searches.Add(1) > 0 })
	l.Once(0)
	equal(t, "searches in a first copy", searches.Load(), 0)
	l.request(http.MethodPut, "/DB.items/_doc/theirs", `{}`)

	l.loseState()
	l.remove(`{"_id": 0}`)
	e2e.Contains(t, l.sync(`items/1 {}`, `items/2 {}`, `items/3 {}`, `items/theirs {}`).Stderr, "removed=1")

	// A resync's pruning outlasts a crash.
	l.request(http.MethodPut, "/DB.items/_doc/gone"+longAgo, `{}`)
	l.intercept(http.MethodPost, "_search/scroll", func() bool { return searches.Add(1) < 0 })
	l.Run(0, "resync")
	searches.Store(0)
	d := l.Start()
	d.Until(func() error {
		if searches.Load() == 0 {
			return errors.New("the index is not being listed yet")
		}
		return nil
	})
	d.Kill()
	l.proxy.Set(nil)
	l.await(l.Start(), `items/1 {}`, `items/2 {}`, `items/3 {}`, `items/theirs {}`)
}

func TestACopyKeepsWhatTheUserKeeps(t *testing.T) {
	for _, s := range []setup{{target: "deletes: ignore"}, {target: "drops: ignore"}, {route: `if: '$op != "delete"'`}} {
		l := newLab(t, s)
		l.fill(2)
		l.Once(0)
		l.loseState()
		l.remove(`{"_id": 0}`)
		l.Once(0)
		l.Verify(0, "", "--repair")
		e2e.Check(t, l.holds(`items/0 {}`, `items/1 {}`))
	}
}

func TestScheduledReadsRemoveWhatHasGoneUntilTheSourceIsEmpty(t *testing.T) {
	l := newLab(t, setup{input: "follow: false, interval: 200ms"})
	l.fill(2)
	d := l.Start()
	l.await(d, `items/0 {}`, `items/1 {}`)
	l.remove(`{"_id": 0}`)
	l.await(d, `items/1 {}`)

	l.remove(`{}`)
	e2e.Contains(t, d.Wait(1).Stderr, "the source is empty", "director resync")
	l.Verify(3, "extra 1", "--repair")
	l.insert(`{"_id": 2}`)
	l.Once(1)
	e2e.Check(t, l.holds(`items/1 {}`, `items/2 {}`))
	l.Run(0, "resync")
	l.sync(`items/2 {}`)
}

func TestACopyDoubtsAnIndexThatIsMostlyAnothers(t *testing.T) {
	l := newLab(t, setup{})
	l.fill(200)
	l.Once(0)
	l.loseState()
	l.remove(`{"_id": {"$gt": 1}}`)
	e2e.Contains(t, l.Once(1).Stderr, "2 documents and the target 198 others", "director resync")
	equal(t, "documents", l.count(), 200)
}

func TestAFirstCopyLeavesWhatAnotherConfigHasWritten(t *testing.T) {
	l := newLab(t, setup{})
	l.request(http.MethodPut, "/DB.items/_doc/theirs"+longAgo, `{}`)
	l.fill(2)
	e2e.Contains(t, l.Once(1).Stderr, "another config or tool", "a start of its own")
	l.Verify(0, "foreign theirs", "--repair")
	l.configure(setup{target: "drops: ignore"})
	l.sync(`items/0 {}`, `items/1 {}`, `items/theirs {}`)
}

func TestConfigsWhoseIDsStartApartShareAnIndex(t *testing.T) {
	l := newLab(t, setup{target: `id: "old:{$key}"`})
	l.request(http.MethodPut, "/DB.items/_doc/us:0"+longAgo, `{}`)
	l.fill(1)
	l.sync(`items/old:0 {}`, `items/us:0 {}`)
	l.configure(setup{target: `id: "{$input}:{$key}"`})
	l.sync(`items/shop:0 {}`, `items/us:0 {}`)
	l.Run(0, "resync")
	l.sync(`items/shop:0 {}`, `items/us:0 {}`)
	l.Verify(0, "foreign us:0", "--repair")

	l.insert(`{"_id": "` + strings.Repeat("x", 600) + `"}`)
	l.Once(0)
	equal(t, "documents, one with a hash for its id", l.count(), 3)
	e2e.Check(t, l.items.Drop(t.Context()))
	l.sync(`items/us:0 {}`)
}

func TestAFirstCopyOfAnEmptyCollectionLeavesItsIndex(t *testing.T) {
	l := newLab(t, setup{input: `namespaces: ["${DB}.items", "${DB}.empty"]`})
	l.request(http.MethodPut, "/DB.empty/_doc/theirs"+longAgo, `{}`)
	l.fill(1)
	e2e.Contains(t, l.Once(1).Stderr, "another config or tool")
	e2e.Check(t, l.holds(`items/0 {}`, `empty/theirs {}`))
	l.Run(0, "resync")
	l.sync(`items/0 {}`)
}

func TestACopyLeavesTheDocumentsOfAnInputThatHasLeftTheConfig(t *testing.T) {
	l, target := newLab(t, setup{}), `id: "{$input}:{$key}"`
	l.Write("director.yaml", `
inputs:
  - {name: shop, type: mongodb, properties: {uri: "${MONGO}", namespaces: "${DB}.items"}}
  - {name: twin, type: mongodb, properties: {uri: "${MONGO}", namespaces: "${DB}.items"}}
targets: {name: search, type: elasticsearch, properties: {urls: "${SEARCH}", `+target+`}}
routes: {name: all, inputs: [shop, twin], targets: search}
`)
	l.fill(1)
	l.Once(0)
	l.configure(setup{target: target})
	l.Run(0, "resync")
	l.sync(`items/shop:0 {}`, `items/twin:0 {}`)
}

func TestACopyLeavesDocumentsWhoseIDsAnIngestPipelineHasChanged(t *testing.T) {
	l := newLab(t, setup{target: `ingest_pipeline: "${DB}"`})
	l.request(http.MethodPut, "/_ingest/pipeline/DB", `{"processors": [{"set": {"field": "_id", "value": "{{name}}", "if": "ctx.name != null"}}]}`)
	l.insert(`{"_id": 1}`, `{"_id": 2, "name": "two"}`)
	l.Once(0)
	l.Run(0, "resync")
	e2e.Contains(t, l.sync(`items/1 {}`, `items/two {"name":"two"}`).Stderr, "none there counts as extra")
}

func TestATargetThatIsSwitchedBackOnLosesWhatHasGoneMeanwhile(t *testing.T) {
	l := newLab(t, setup{})
	l.fill(2)
	l.Once(0)
	l.Write("director.yaml", `
inputs: {name: shop, type: mongodb, properties: {uri: "${MONGO}", namespaces: "${DB}.items"}}
targets: {name: log, type: file, properties: {path: out.jsonl}}
routes: {name: all, inputs: shop, targets: log}
`)
	l.remove(`{"_id": 0}`)
	l.sync(`items/0 {}`, `items/1 {}`)
	l.configure(setup{})
	l.sync(`items/1 {}`)
}
