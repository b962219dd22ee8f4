package mirror

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"syscall"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/datastream-director/datastream/cmd/internal/e2e"
	"github.com/datastream-director/datastream/cmd/internal/testbed"
)

func TestTheOplogRollsOver(t *testing.T) {
	server := e2e.PrivateMongo(t, testbed.MongoOptions{TinyOplog: true})

	t.Run("while director is stopped", func(t *testing.T) {
		l := newLabOn(t, server, setup{})
		l.insert(`{"_id": 3}`, `{"_id": 4}`)
		l.Once(0)
		l.remove(`{"_id": 4}`)
		recopying := newLabOn(t, server, setup{input: "on_history_lost: recopy"})
		recopying.fill(2)
		recopying.Once(0)
		recopying.remove(`{"_id": 0}`)
		e2e.Check(t, server.RollOplog(e2e.Context(t)))
		for range 2 { // the stop must not move the position
			e2e.Contains(t, l.Start().Wait(1).Stderr, "the oplog no longer holds", "director resync")
		}
		l.Run(0, "resync")
		l.sync(`items/3 {}`)
		recopying.sync(`items/1 {}`)
	})

	t.Run("beside an idle collection and a slow copy", func(t *testing.T) {
		l := newLabOn(t, server, setup{input: "copy_rate: 10"})
		l.fill(3000)
		d := l.Start().AwaitReady()
		e2e.Check(t, server.RollOplog(e2e.Context(t)))
		// A neighbour's write is seen to have been passed when a poll that began after it has ended.
		e2e.Must(server.Client.Database("neighbour").Collection("c").InsertOne(t.Context(), bson.M{}))(t)
		l.awaitCount(d, l.count()+25)
		d.Stop()
		before := l.count()
		l.configure(setup{})
		equal(t, "written", l.Once(0).Count("written"), 3000-before)
	})

	t.Run("before the earliest change is asked for", func(t *testing.T) {
		l := newLabOn(t, server, setup{input: "copy: false, start_at: earliest"})
		l.insert(`{"_id": 1}`)
		l.sync(`items/1 {}`)
	})
}

func TestAnInputThatIsBehindLosesNothingToOneThatIsCurrent(t *testing.T) {
	l := newLab(t, setup{})
	l.Write("director.yaml", fmt.Sprintf(`
inputs:
  - {name: behind, type: mongodb, properties: {uri: "${MONGO}", namespaces: "${DB}.items"}}
  - {name: current, type: mongodb, properties: {uri: "${MONGO}", namespaces: "${DB}.more"}}
targets:
  - {name: stalled, type: elasticsearch, properties: {urls: "${SEARCH}"}}
  - {name: free, type: elasticsearch, properties: {urls: %q}}
routes:
  - {name: a, inputs: behind, targets: stalled}
  - {name: b, inputs: current, targets: free}
`, l.search.URL))
	d := l.Start().AwaitReady()
	l.stallAfter(0)
	l.insert(`{"_id": 1}`)
	l.insertInto("more", `{"_id": 2}`)
	l.await(d, `more/2 {}`)
	d.AwaitTrouble("target stalled")
	d.Kill()
	l.proxy.Set(nil)
	l.sync(`items/1 {}`, `more/2 {}`)
}

func TestThePrimaryStepsDown(t *testing.T) {
	server := e2e.PrivateMongo(t, testbed.MongoOptions{Members: 3})
	l := newLabOn(t, server, setup{})
	l.insert(`{"_id": 1}`, `{"_id": 2}`)
	d := l.Start()
	l.await(d, `items/1 {}`, `items/2 {}`)
	l.set(1, `{"n": 1}`)
	e2e.Check(t, server.StepDown(e2e.Context(t)))
	l.set(1, `{"n": 2}`)
	l.remove(`{"_id": 2}`)
	l.await(d, `items/1 {"n":2}`)
	d.Stop()
	equal(t, "written after a restart", l.Once(0).Count("written"), 0)
}

func TestCheckNamesAMisspeltNamespace(t *testing.T) {
	l := newLab(t, setup{input: `namespaces: ["${DB}.items", "${DB}.it*", "${DB}.Items"]`})
	l.fill(1)
	e2e.Contains(t, l.Run(0, "check").Stdout, "warning: namespaces matches no collection", "unmatched="+l.name+".Items\n")
}

func TestAServerThatIsAwayIsWaitedFor(t *testing.T) {
	server := e2e.PrivateMongo(t, testbed.MongoOptions{})
	l := newLabOn(t, server, setup{})
	l.insert(`{"_id": 1}`)
	e2e.Check(t, server.Stop(e2e.Context(t)))
	d := l.Start()
	d.AwaitTrouble("input shop: server selection")
	status, _ := d.Probe("/healthz")
	equal(t, "/healthz", status, http.StatusOK)
	e2e.Check(t, server.Restart(e2e.Context(t)))
	l.await(d.AwaitReady(), `items/1 {}`)

	l.Env = append(l.Env, "MONGO="+suite.Mongo(t).URI)
	d.Stop()
	e2e.Contains(t, l.Once(1).Stderr, "another deployment", "director resync")
	e2e.Must(suite.Mongo(t).Client.Database(l.name).Collection("items").InsertOne(t.Context(), bson.M{"_id": 2}))(t)
	l.Run(0, "state", "reset", "--input", "shop", "--yes")
	e2e.Contains(t, l.Once(1).Stderr, "another one than before", "director resync")
	e2e.Check(t, l.holds(`items/1 {}`))
	l.Run(0, "resync")
	l.sync(`items/2 {}`)
}

func TestAStandaloneServerCanOnlyBeCopied(t *testing.T) {
	l := newLabOn(t, e2e.PrivateMongo(t, testbed.MongoOptions{Standalone: true}), setup{})
	l.insert(`{"_id": 1}`)
	e2e.Contains(t, l.Start().Wait(1).Stderr, "standalone", "--replSet", "follow: false")
	e2e.Contains(t, l.Run(1, "check").Stdout, "FAIL  input shop", "rs.initiate()", "ok    target search")

	l.configure(setup{input: "follow: false, interval: 200ms"})
	d := l.Start()
	l.await(d, `items/1 {}`)
	l.set(1, `{"n": 1}`)
	l.await(d, `items/1 {"n":1}`)
}

func TestReadAccessIsEnoughAndItsLackIsExplained(t *testing.T) {
	server := e2e.PrivateMongo(t, testbed.MongoOptions{Auth: true})
	l := newLabOn(t, server, setup{input: `username: reader, password: "${PASSWORD}"`})
	l.insert(`{"_id": 1}`)
	l.command("admin", `{"createUser": "reader", "pwd": "tr0ub4dor", "roles": []}`)
	uri := e2e.Must(url.Parse(server.URI))(t)
	uri.User = nil
	l.Env = append(l.Env, "MONGO="+uri.String(), "PASSWORD=mistaken")
	refused := l.Once(1).Stderr
	if e2e.Contains(t, refused, "refused the sign-in"); strings.Contains(refused, "mistaken") {
		t.Errorf("the log shows the password:\n%s", refused)
	}

	l.Env = append(l.Env, "PASSWORD=tr0ub4dor")
	e2e.Contains(t, l.Run(1, "check").Stdout, `db.grantRolesToUser("reader", [{role: "read", db: "`+l.name+`"}])`)
	e2e.Contains(t, l.Once(1).Stderr, "grantRolesToUser")
	l.command("admin", `{"grantRolesToUser": "reader", "roles": [{"role": "read", "db": "DB"}]}`)
	l.Run(0, "check")
	l.sync(`items/1 {}`)
	l.set(1, `{"n": 1}`)
	l.sync(`items/1 {"n":1}`)
}

func TestFrozenPluginsAreReplaced(t *testing.T) {
	l := newLab(t, setup{})
	d := l.Start().AwaitReady()
	for _, pid := range d.Plugins("plugin serve") {
		e2e.Check(t, syscall.Kill(pid, syscall.SIGSTOP))
	}
	l.insert(`{"_id": 1}`)
	l.await(d, `items/1 {}`)
	d.AwaitLog("frozen")
}
