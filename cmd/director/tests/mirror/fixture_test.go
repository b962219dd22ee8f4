package mirror

import (
	"archive/zip"
	"bytes"
	"errors"
	"flag"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/datastream-director/datastream/cmd/internal/e2e"
	"github.com/datastream-director/datastream/cmd/internal/testbed"
	"github.com/datastream-director/datastream/director/state"
)

var fixtures = flag.String("state-fixtures", "", "write the state fixtures of this format version into this `folder`")

const (
	fixtureCluster = `
director: {state: "${STATE}", lease: 10s}
inputs: {name: split, type: mongodb, properties: {uri: "${MONGO}", namespaces: fixture.parts, shards: 2}}
targets: {name: parts, type: elasticsearch, properties: {urls: "${SEARCH}"}}
routes: {name: parts, inputs: split, targets: parts}
`
	fixtureAlone = `
inputs:
  - name: shop
    type: mongodb
    properties: {uri: "${MONGO}", namespaces: fixture.items, relate: {from: fixture.notes, foreign_field: item, namespace: fixture.items}}
  - {name: late, status: "${LATE}", type: mongodb, properties: {uri: "${MONGO}", namespaces: fixture.brands}}
pipelines:
  - {name: join, processors: [fail: {if: sku == "bad", message: unfit}, lookup: {from: fixture.brands, local_field: b, as: brand}]}
  - {name: trim, processors: [set: {field: $doc, expr: "{region: region}"}]}
targets:
  - {name: search, type: elasticsearch, properties: {urls: "${SEARCH}", index: "fixture.in-{region}", id: "{sku}"}}
  - {name: plain, type: elasticsearch, properties: {urls: "${SEARCH}"}}
  - {name: yearly, type: elasticsearch, pipelines: trim, properties: {urls: "${SEARCH}", index: fixture.yearly, cron: "0 0 1 1 *"}}
routes:
  - {name: joined, inputs: shop, pipelines: join, targets: search}
  - {name: plain, inputs: shop, targets: [plain, yearly]}
  - {name: late, inputs: late, targets: plain}
`
)

// awaitTables waits until each of the tables holds something.
func (l *lab) awaitTables(d *e2e.Director, tables ...state.Table) {
	l.t.Helper()
	d.Until(func() error {
		held := map[state.Table]bool{}
		_, err := state.ReadExport(strings.NewReader(l.Run(0, "state", "export", "-").Stdout), func(key, _ []byte) error {
			table, _, _ := bytes.Cut(key, []byte{0})
			held[state.Table(table)] = true
			return nil
		})
		for _, table := range tables {
			if !held[table] {
				return fmt.Errorf("the table %s is empty", table)
			}
		}
		return err
	})
}

// leaveShardsAndDoubts fills the tables that only a cluster has, and moves its state into the folder.
func (l *lab) leaveShardsAndDoubts() {
	l.Write("director.yaml", fixtureCluster)
	l.insertInto("parts", `{"_id":1}`)
	d := l.Start()
	l.await(d, "parts/1 {}")
	held, released := make(chan struct{}, 1), make(chan struct{})
	l.proxy.Set(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if bytes.Contains(e2e.PeekBody(r), []byte("belated")) {
			select {
			case held <- struct{}{}:
			default:
			}
			<-released
		}
		server.ServeHTTP(w, r)
	})
	l.insertInto("parts", `{"_id":2,"belated":true}`)
	awaitWrite := func() {
		select {
		case <-held:
		case <-e2e.Context(l.t).Done():
			l.t.Error("no write has come")
		}
	}
	awaitWrite()
	e2e.Check(l.t, syscall.Kill(d.PID(), syscall.SIGSTOP))
	successor := l.Start()
	awaitWrite()
	successor.Kill()
	close(released)
	e2e.Check(l.t, syscall.Kill(d.PID(), syscall.SIGCONT))
	l.awaitTables(d, state.Doubts, state.Layouts)
	d.Kill()
	l.Run(0, "state", "export", "cluster.state")
	l.Run(0, "state", "import", "cluster.state", "--state", ".director")
}

// leaveWorkUndone fills the other tables, and kills director while its target refuses writes.
func (l *lab) leaveWorkUndone() {
	l.Write("director.yaml", fixtureAlone)
	l.insert(`{"_id":1,"sku":"a","region":"eu","b":7}`, `{"_id":2,"sku":"b","region":"eu","b":7}`)
	l.insertInto("brands", `{"_id":7,"name":"old"}`)
	l.insertInto("notes", `{"_id":9,"item":1}`)
	l.Env = append(l.Env, "LATE=false")
	d := l.Start()
	l.awaitCount(d, 6)
	l.Run(0, "rebuild", "--target", "plain")
	l.insert(`{"_id":3,"sku":"bad"}`)
	l.awaitTables(d, "letter", "queue", state.Rebuilds, state.Drifts, state.Ticks, state.Members)
	d.Stop()

	l.stallAfter(0)
	l.Env = append(l.Env, "LATE=true")
	d = l.Start()
	d.AwaitLog("msg=started") // or an export could take the folder first
	l.setIn("brands", `{}`, `{"name":"new"}`)
	l.awaitTables(d, state.Stale, state.Debts)
	l.setIn("brands", `{}`, `{"name":"newer"}`)
	l.set(1, `{"region":"us"}`)
	l.awaitTables(d, state.Changed, state.Removals)
	d.Kill()
}

// The fixtures come from real runs, and director/state/storetest hands them to the tests that read them back.
func TestWriteStateFixtures(t *testing.T) {
	if *fixtures == "" {
		t.Skip("make state-fixtures runs this")
	}
	name := filepath.Join(*fixtures, fmt.Sprint("format-", state.FormatVersion))
	if found, _ := filepath.Glob(name + ".*"); found != nil {
		t.Fatalf("%v must stay once the format is released; raise state.FormatVersion, or remove them if it is not", found)
	}
	l := newLabOn(t, e2e.PrivateMongo(t, testbed.MongoOptions{}), setup{})
	l.name, l.db = "fixture", l.mongo.Client.Database("fixture")
	l.items, l.Env = l.db.Collection("items"), append(l.Env, "STATE="+l.mongo.URIOf("director"))
	defer l.request(http.MethodDelete, "/DB.*", "")
	l.leaveShardsAndDoubts()
	l.leaveWorkUndone()

	// The folder is kept as the kill has left it, so that its log has to be replayed.
	var folder bytes.Buffer
	archive := zip.NewWriter(&folder)
	e2e.Check(t, errors.Join(os.Remove(l.Path(".director/control.sock")), os.Remove(l.Path(".director/token"))))
	e2e.Check(t, errors.Join(archive.AddFS(os.DirFS(l.Path(".director"))), archive.Close()))
	export := l.Run(0, "state", "export", "-").Stdout
	e2e.Check(t, errors.Join(os.WriteFile(name+".zip", folder.Bytes(), 0o644), os.WriteFile(name+".state", []byte(export), 0o644)))
}
