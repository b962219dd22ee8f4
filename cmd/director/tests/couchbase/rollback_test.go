package couchbase_test

import (
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/datastream-director/datastream/cmd/internal/couchtest"
	"github.com/datastream-director/datastream/cmd/internal/e2e"
)

// mirrorConfig has a target for each way in which director finds its documents again: by scanning, with and without
// versions and through a queue, and by remembered addresses.
const mirrorConfig = `
inputs: {name: bucket, type: couchbase, properties: {%[1]s, collections: _default._default}}
targets:
  - {name: plain, type: elasticsearch, properties: {urls: %[2]q, index: %[4]s-plain}}
  - {name: queued, type: elasticsearch, properties: {urls: %[2]q, index: %[4]s-queued, id: "{$database}:{$key}", buffer: disk}}
  - {name: regional, type: elasticsearch, properties: {urls: %[2]q, index: "%[4]s-in-{region}"}}
  - {name: remembered, type: mongodb, properties: {uri: %[3]q, database: %[4]s, collection: remembered}}
  - {name: exclusive, type: mongodb, properties: {uri: %[3]q, database: %[4]s, collection: exclusive, exclusive: true}}
routes: {name: all, inputs: bucket, targets: [plain, queued, regional, remembered, exclusive]}
`

const unguarded = ", persistence_polling_interval: 0"

// A mirror leads from a cluster of its own into OpenSearch, through a proxy, and into MongoDB.
type mirror struct {
	*e2e.Project
	*couchtest.Cluster
	t        *testing.T
	name     string
	proxy    *e2e.Proxy
	director *e2e.Director
}

func newMirror(t *testing.T, options couchtest.Options, documents int, properties string) *mirror {
	t.Parallel()
	m := &mirror{t: t, Cluster: startCluster(t, options), name: suite.Name(t), proxy: e2e.NewProxy(t, suite.Search(t).URL)}
	// A delete skips an index that is missing, so it could overtake a killed process's write that is still creating one.
	for _, index := range []string{"plain", "queued", "in-r0", "in-r1"} {
		e2e.Check(t, suite.Search(t).Do(t.Context(), http.MethodPut, "/"+m.name+"-"+index,
			`{"settings":{"number_of_replicas":0,"translog.durability":"async","refresh_interval":-1},"mappings":{"enabled":false}}`, nil))
	}
	m.Project = suite.Project(t, mirrorConfig, m.Access().Properties()+properties, m.proxy.URL, suite.Mongo(t).URI, m.name)
	fill(m.Cluster, documents)
	return m
}

func (m *mirror) plain() view { return indexed(m.t, m.name+"-plain", "") }

func (m *mirror) holds(want map[string]string) func() error {
	views := map[string]view{
		"plain": m.plain(), "queued": indexed(m.t, m.name+"-queued", couchtest.Bucket+":"), "regional": indexed(m.t, m.name+"-in-*", ""),
		"remembered": stored(m.t, m.name, "remembered"), "exclusive": stored(m.t, m.name, "exclusive"),
	}
	return func() error {
		for _, name := range slices.Sorted(maps.Keys(views)) {
			if err := views[name].equals(want)(); err != nil {
				return fmt.Errorf("target %s: %w", name, err)
			}
		}
		return nil
	}
}

// converge waits until every target equals the bucket.
func (m *mirror) converge() { m.t.Helper(); m.director.Until(m.holds(m.Documents())) }

// change inserts, updates and deletes so many documents each, among those that fill wrote.
func (m *mirror) change(count int) {
	for n := range count {
		m.Set(fmt.Sprint("new", n), body(n))
		m.Set(fmt.Sprint("k", n), body(n+1002))
		m.Delete(fmt.Sprint("k", count+n))
	}
}

func (m *mirror) failOver(node int) {
	m.t.Helper()
	if m.Failover(node) == 0 {
		m.t.Fatal("the failover has lost nothing")
	}
	m.HoldReplicas(false)
}

func TestARollbackIsUndoneInTheTargets(t *testing.T) {
	m := newMirror(t, couchtest.Options{Nodes: 2, VBuckets: 1}, 850, unguarded)
	m.director = m.Start()
	m.converge()
	m.HoldReplicas(true)
	m.change(17)
	m.converge()
	m.failOver(0)
	m.converge()
	m.change(5) // these take the seqnos of the lost changes
	m.converge()
	if stats := m.Stats(); stats.Rollbacks != 1 || stats.BadRanges != 0 {
		t.Errorf("the server counts %+v", stats)
	}
	m.Rebalance() // brings back the node that hosts names
	m.Flush()
	m.Set("k1", body(7))
	m.converge()
}

func TestChangesAheadOfTheCheckpointAreUndoneToo(t *testing.T) {
	m := newMirror(t, couchtest.Options{}, 200, unguarded)
	m.Once(0)
	m.HoldReplicas(true)
	m.proxy.Set(func(w http.ResponseWriter, r *http.Request, server http.Handler) { // writes succeed, but are never confirmed
		if strings.HasSuffix(r.URL.Path, "/_bulk") {
			server.ServeHTTP(httptest.NewRecorder(), r)
			panic(http.ErrAbortHandler)
		}
		server.ServeHTTP(w, r)
	})
	m.change(30)
	m.director = m.Start()
	m.director.Until(stored(t, m.name, "exclusive").equals(m.Documents()))
	m.director.Kill()
	m.proxy.Set(nil)
	m.failOver(1)
	m.Once(0)
	e2e.Check(t, m.holds(m.Documents())())
	if rollbacks := m.Stats().Rollbacks; rollbacks != 0 {
		t.Errorf("the server asked for %d rollbacks, so the checkpoints were not behind", rollbacks)
	}
}

func TestADeleteThatWasInFlightSurvivesItsTombstone(t *testing.T) {
	t.Parallel()
	cluster, name, proxy := startCluster(t, couchtest.Options{VBuckets: 1}), suite.Name(t), e2e.NewProxy(t, suite.Search(t).URL)
	fill(cluster, 3)
	// An index that collections share has its addresses remembered.
	p := suite.Project(t, searchConfig, cluster.Access().Properties(), proxy.URL, `id: "{$key}", index: `+name)
	p.Once(0)
	var writes atomic.Int64
	proxy.Set(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if !strings.HasSuffix(r.URL.Path, "/_bulk") {
			server.ServeHTTP(w, r)
			return
		}
		writes.Add(1)
		w.WriteHeader(http.StatusTooManyRequests)
	})
	cluster.Delete("k0")
	d := p.Start()
	d.Until(atLeast(1, func() int { return int(writes.Load()) }))
	d.Kill()
	proxy.Set(nil)
	cluster.Set("k1", "{}")
	cluster.PurgeTombstones()
	p.Once(0)
	e2e.Check(t, indexed(t, name, "").equals(cluster.Documents())())
}

func TestPurgedDeletionsAreRepairedAndStrangersLeft(t *testing.T) {
	m := newMirror(t, couchtest.Options{VBuckets: 4}, 200, "")
	m.Once(0)
	e2e.Check(t, suite.Search(t).Do(t.Context(), http.MethodPut, "/"+m.name+"-plain/_doc/stranger", "{}", nil))
	m.change(40)
	m.PurgeTombstones()
	m.Once(0)
	want := m.Documents()
	e2e.Check(t, stored(t, m.name, "remembered").equals(want)())
	want["stranger"] = "{}"
	e2e.Check(t, m.plain().equals(want)())
	if m.Stats().Rollbacks == 0 {
		t.Error("the purge has caused no rollback")
	}
}

func TestARepairSparesATargetThatIgnoresDeletes(t *testing.T) {
	t.Parallel()
	cluster, name := startCluster(t, couchtest.Options{VBuckets: 1}), suite.Name(t)
	fill(cluster, 3)
	p := suite.Project(t, searchConfig, cluster.Access().Properties()+", collections: _default._default", suite.Search(t).URL, "deletes: ignore, index: "+name)
	p.Once(0)
	want := cluster.Documents()
	cluster.Flush()
	cluster.Set("k0", "{}")
	maps.Copy(want, cluster.Documents())
	p.Once(0)
	e2e.Check(t, indexed(t, name, "").equals(want)())
}

func TestPollingHoldsBackWhatAFailoverCouldLose(t *testing.T) {
	t.Parallel()
	cluster := startCluster(t, couchtest.Options{Nodes: 2, VBuckets: 1})
	cluster.Set("safe", "{}")
	p := suite.Project(t, logConfig, cluster.Access().Properties())
	d := p.Start()
	d.Until(holds(t, p, "out.jsonl", "copy safe {}"))
	cluster.HoldReplicas(true)
	cluster.Set("lost", "{}")
	d.AwaitTrouble("not on disk in every replica")
	cluster.Failover(0)
	cluster.Set("later", "{}")
	d.Until(holds(t, p, "out.jsonl", "copy safe {}", "insert later {}"))
	if stats := cluster.Stats(); stats.Rollbacks != 0 {
		t.Errorf("the server counts %+v", stats)
	}
}

func TestStreamsResumeWhereTheyWere(t *testing.T) {
	t.Parallel()
	const count = 2000
	cluster := startCluster(t, couchtest.Options{VBuckets: 8})
	fill(cluster, count)
	cluster.Allow(0)
	p := suite.Project(t, logConfig, cluster.Access().Properties()+", flow_control_buffer: 64KiB")
	d, arrived := p.Start(), func() int { return len(logged(t, p, "out.jsonl")) }
	cluster.Allow(count - 1200)
	d.Until(atLeast(count-1200, arrived))
	for i, interrupt := range []func(){cluster.Rebalance, cluster.CutSockets, cluster.Rebalance} {
		interrupt()
		d.Until(atLeast(8, func() int { return cluster.Stats().Open }))
		cluster.Allow(400)
		d.Until(atLeast(count-800+400*i, arrived))
	}
	if stats := cluster.Stats(); stats.Documents != count || stats.BadRanges+stats.Rollbacks != 0 {
		t.Errorf("for %d documents, the server counts %+v", count, stats)
	}
}
