package chaos

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/datastream-director/datastream/cmd/internal/e2e"
	"github.com/datastream-director/datastream/cmd/internal/testbed"
	"github.com/datastream-director/datastream/director/state"
)

func TestAClusterIsExactThroughKillsFreezesAndAnElection(t *testing.T) {
	replicas := e2e.PrivateMongo(t, testbed.MongoOptions{Members: 2})
	search, uri := suite.Search(t), replicas.URIOf("state")
	s := newMirrorStorm(t, `
director: {state: "${STATE}", lease: 4s}
targets:
  - {name: search, type: elasticsearch, properties: {urls: "${SEARCH}"}}
  - {name: copy, type: mongodb, properties: {uri: "${MONGO}", database: "${DB}_copy", collection: "{$collection}-{region}"}}
routes: {name: all, inputs: [lookup, post], targets: [search, copy]}
`, "STATE="+uri, "SEARCH="+search.URL, "SHARDS=2", "RATE=600")
	const units = 3
	c := &crew{Project: s.Project, t: t, store: openStore(t, uri)}
	var wanted, got map[string]string
	defer func() {
		if t.Failed() {
			s.explain(replicas.Client.Database("state").Collection("_director.roster"), search, wanted, got)
		}
	}()
	c.add()
	c.add()
	s.director = c.add()
	c.awaitSpread(units)

	c.remove().Kill()
	e2e.Check(t, replicas.StepDown(e2e.Context(t)))
	c.awaitSpread(units)
	s.director = c.add()
	c.awaitSpread(units)

	frozen := c.remove()
	wake := freeze(frozen)
	c.awaitSpread(units)
	s.pass(30)
	wake()
	frozen.AwaitLog("could not renew its lease")
	c.members = append(c.members, frozen)
	c.awaitSpread(units)

	c.remove().Stop()
	s.pass(30)
	want := s.model(func(want map[string]string, collection string, o order) {
		want[fmt.Sprintf("%s/%d/", collection, o.ID)] = string(e2e.Must(json.Marshal(o))(t))
		want[fmt.Sprintf("%s-%s/%d", collection, o.Region, o.ID)] = fmt.Sprint(o)
	})
	frozen.Stop()
	s.settle(func() map[string]string { wanted = want(); return wanted }, func() (_ map[string]string, err error) {
		got, err = indexed(t, search, s.name)()
		maps.Copy(got, contents(t, suite.Mongo(t).Client.Database(s.name+"_copy")))
		return got, err
	})
}

// explain logs what shows the cause of a failure: the roster, and the history of some documents that differ.
func (s *mirrorStorm) explain(roster *mongo.Collection, search *testbed.Search, wanted, got map[string]string) {
	t, source := s.t, s.traffic.collection.Database()
	show := func(what string, from *mongo.Collection, filter, projection bson.M) {
		cursor := e2e.Must(from.Find(t.Context(), filter, options.Find().SetProjection(projection)))(t)
		for cursor.Next(t.Context()) {
			t.Log(what, cursor.Current)
		}
	}
	show("in the roster:", roster, bson.M{}, bson.M{"card.report": 0})
	all := map[string]string{}
	maps.Copy(all, wanted)
	maps.Copy(all, got)
	maps.DeleteFunc(all, func(address, _ string) bool { return wanted[address] == got[address] })
	for _, address := range slices.Sorted(maps.Keys(all))[:min(len(all), 3)] {
		parts := strings.Split(address, "/")
		collection, _, _ := strings.Cut(parts[0], "-")
		namespace, id := source.Name()+"."+collection, e2e.Must(strconv.Atoi(parts[1]))(t)
		var indexed json.RawMessage
		err := search.Do(t.Context(), http.MethodGet, fmt.Sprint("/", namespace, "/_doc/", id), "", &indexed)
		t.Logf("%s is %q, not %q; the index says %s, %v", address, got[address], wanted[address], indexed, err)
		change := bson.M{"ns": namespace, "$or": bson.A{bson.M{"o._id": id}, bson.M{"o2._id": id}}}
		among := bson.M{"o.applyOps": bson.M{"$elemMatch": change}}
		show("in the oplog:", source.Client().Database("local").Collection("oplog.rs"), bson.M{"$or": bson.A{change, among}},
			bson.M{"ts": 1, "wall": 1, "op": 1, "o": bson.M{"$ifNull": bson.A{
				bson.M{"$filter": bson.M{"input": "$o.applyOps", "cond": bson.M{"$in": bson.A{id, bson.A{"$$this.o._id", "$$this.o2._id"}}}}}, "$o",
			}}})
	}
}

// holdBack is a proxy that keeps the first request with some text to itself, until release is called.
func holdBack(t *testing.T, server, text string) (address string, held <-chan struct{}, release func()) {
	listener := e2e.Must(net.Listen("tcp", "127.0.0.1:0"))(t)
	caught, released := make(chan struct{}), make(chan struct{})
	release = sync.OnceFunc(func() { close(released) })
	t.Cleanup(func() { release(); listener.Close() })
	var first sync.Once
	pass := func(client, upstream net.Conn) {
		defer upstream.Close()
		go func() { _, _ = io.Copy(client, upstream); client.Close() }()
		for buffer := make([]byte, 64<<10); ; {
			n, err := client.Read(buffer)
			hold := false
			if bytes.Contains(buffer[:n], []byte(text)) {
				first.Do(func() { hold = true; close(caught) })
			}
			if hold {
				<-released
			}
			if _, failed := upstream.Write(buffer[:n]); err != nil || failed != nil {
				return
			}
		}
	}
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			if upstream, err := net.Dial("tcp", server); err == nil {
				go pass(client, upstream)
			}
		}
	}()
	return listener.Addr().String(), caught, release
}

func TestAWriteThatArrivesAfterItsLeaseIsMadeUpFor(t *testing.T) {
	server, name, target := suite.Mongo(t), suite.Name(t), e2e.PrivateMongo(t, testbed.MongoOptions{})
	proxy, held, release := holdBack(t, target.Addrs()[0], "belated")
	uri, orders := server.URIOf(name), server.Client.Database(name).Collection("orders")
	c := &crew{t: t, store: openStore(t, uri), Project: suite.Project(t, `
director: {state: %q, lease: 4s}
inputs: {name: shop, type: mongodb, properties: {uri: %q, namespaces: %s.orders}}
targets: {name: copy, type: mongodb, properties: {uri: "mongodb://%s/?directConnection=true", database: copy, collection: "{region}"}}
routes: {name: all, inputs: shop, targets: copy}
`, uri, server.URI, name, proxy)}
	await := func(d *e2e.Director, orders ...order) {
		t.Helper()
		want := map[string]string{}
		for _, o := range orders {
			want[fmt.Sprint(o.Region, "/", o.ID)] = fmt.Sprint(o)
		}
		d.Until(func() error { return e2e.Compare(want, contents(t, target.Client.Database("copy"))) })
	}
	late, latest := order{ID: 1, Region: "eu", Status: "belated"}, order{ID: 1, Region: "us", Status: "live"}
	first := c.add()
	c.awaitSpread(1)
	e2e.Must(orders.InsertOne(t.Context(), late))(t)
	awaitHeld(t, held)
	e2e.Check(t, syscall.Kill(first.PID(), syscall.SIGSTOP))
	e2e.Must(orders.ReplaceOne(t.Context(), bson.M{"_id": 1}, latest))(t)
	second := c.add("--log-level", "debug")
	await(second, latest)

	release()
	await(second, latest, late)
	e2e.Check(t, syscall.Kill(first.PID(), syscall.SIGCONT))
	var due state.Changes
	second.Until(func() error {
		err := state.EachJSON(t.Context(), c.store, state.Doubts.Key("shop"), func(key []byte, doubt map[string]any) {
			if doubt["Due"] != nil {
				delete(doubt, "Due")
				due = append(due, state.JSON(bytes.Clone(key), doubt))
			}
		})
		if due == nil {
			return errors.Join(err, errors.New("no doubt is kept for later"))
		}
		return err
	})
	await(second, latest)

	// A busy target may carry the write out later still, so the document is sent once more when its time has come.
	e2e.Must(target.Client.Database("copy").Collection(late.Region).InsertOne(t.Context(), late))(t)
	e2e.Check(t, c.store.Apply(t.Context(), due))
	await(second, latest)
	if log := second.Log(); !strings.Contains(log, "WARN") && strings.Count(log, "read started") > strings.Count(log, "took over work") {
		t.Error("the read was restarted, which gives up what it has under way")
	}
}

// logOfChanges has a target for which nothing but positions is stored.
const logOfChanges = `
director: {state: %q, lease: %s}
inputs: {name: shop, type: mongodb, properties: {uri: %q, namespaces: %s.orders, copy: false}}
targets: {name: log, type: file, properties: {path: out.jsonl}}
routes: {name: all, inputs: shop, targets: log}
`

func TestNothingIsWrittenUntilItIsStoredWhereTheReadBegan(t *testing.T) {
	server, name := suite.Mongo(t), suite.Name(t)
	_, slowURI, held, release := slowStore(t, "\x00stream\x00")
	p := suite.Project(t, logOfChanges, slowURI, "2m", server.URI, name)
	d := p.Start()
	awaitHeld(t, held)
	e2e.Must(server.Client.Database(name).Collection("orders").InsertOne(t.Context(), order{Status: "early"}))(t)
	d.AwaitReady()
	if p.Run(0, "check"); p.Read("out.jsonl") != "" { // a check takes longer than a change does
		t.Error("a change was written, though a read after a crash would begin later")
	}
	release()
	d.Until(func() error {
		if !strings.Contains(p.Read("out.jsonl"), "early") {
			return errors.New("the file lacks the change")
		}
		return nil
	})
}

func TestAMemberDoesNotWaitForEverOnASilentConnection(t *testing.T) {
	_, slowURI, held, _ := slowStore(t, "card.report") // as in a look at the roster
	d := suite.Project(t, logOfChanges, slowURI, "4s", suite.Mongo(t).URI, suite.Name(t)).Start()
	awaitHeld(t, held)
	d.AwaitLog("took over work")
}

// newShardedCrew returns a crew that copies one collection to a MongoDB target, and the test that this is exact.
func newShardedCrew(t *testing.T, properties string) (c *crew, tr *traffic, exact func() error) {
	server, name := suite.Mongo(t), suite.Name(t)
	source, uri := server.Client.Database(name), server.URIOf(name)
	c = &crew{t: t, store: openStore(t, uri), Project: suite.Project(t, `
director: {state: %q, lease: 1m}
inputs: {name: shop, type: mongodb, properties: {uri: %q, namespaces: %s, shards: 2}}
targets: {name: copy, type: mongodb, properties: {uri: %[2]q, database: %[3]s_copy, collection: "{$collection}", %s}}
routes: {name: all, inputs: shop, targets: copy}
`, uri, server.URI, name, properties)}
	return c, startTraffic(t, source.Collection("orders"), 1000, 1), func() error {
		return e2e.Compare(contents(t, source), contents(t, server.Client.Database(name+"_copy")))
	}
}

func TestChangingTheNumberOfShardsLosesNothing(t *testing.T) {
	c, tr, exact := newShardedCrew(t, "interval: 1h") // so that the old shards always leave a queue
	c.add()
	s := &storm{t: t, traffic: tr, director: c.add()}
	c.awaitSpread(2)
	for _, change := range [][2]int{{2, 3}, {3, 1}, {1, 2}} {
		s.pass(30)
		c.edit(fmt.Sprint("shards: ", change[0]), fmt.Sprint("shards: ", change[1]))
		c.Run(0, "reload")
		c.awaitSpread(change[1])
	}
	c.stop()
	tr.stop()
	e2e.Must(tr.collection.DeleteMany(t.Context(), bson.M{"region": "eu"}))(t)

	// A lone director goes on from the same state, in a folder.
	c.Run(0, "state", "export", "backup")
	c.Run(0, "state", "import", "backup", "--state", "folder", "--yes")
	c.Run(0, "run", "--once", "--listen", "off", "--state", "folder")
	e2e.Check(t, exact())
}

func TestALateShardDropsOnlyItsOwnDocuments(t *testing.T) {
	c, tr, exact := newShardedCrew(t, "exclusive: true")
	early, late := c.add(), c.add()
	c.awaitSpread(2)
	tr.stop()
	early.Until(exact)

	e2e.Check(t, syscall.Kill(late.PID(), syscall.SIGSTOP))
	e2e.Check(t, tr.collection.Drop(t.Context()))
	var orders []order
	for id := range 50 {
		orders = append(orders, order{ID: id, Status: "anew"})
	}
	e2e.Must(tr.collection.InsertMany(t.Context(), orders))(t)
	copied := tr.collection.Database().Client().Database(tr.collection.Database().Name() + "_copy")
	early.Until(func() error {
		if !strings.Contains(fmt.Sprint(contents(t, copied)), "anew") {
			return errors.New("the shard that runs has not come past the drop")
		}
		return nil
	})
	e2e.Check(t, syscall.Kill(late.PID(), syscall.SIGCONT))
	early.Until(exact)
}
