package chaos

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/datastream-director/datastream/cmd/internal/e2e"
	"github.com/datastream-director/datastream/cmd/internal/testbed"
	"github.com/datastream-director/datastream/director/cluster"
	"github.com/datastream-director/datastream/director/flow/monitor"
)

func TestCommandsReachTheMembersThatHoldTheWork(t *testing.T) {
	server, name := suite.Mongo(t), suite.Name(t)
	source, copied, uri := server.Client.Database(name), server.Client.Database(name+"_copy"), server.URIOf(name)
	c := &crew{t: t, store: openStore(t, uri), Project: suite.Project(t, `
director: {state: %q}
inputs: {name: shop, type: mongodb, properties: {uri: %q, namespaces: %s, shards: 2}}
targets: {name: copy, type: mongodb, properties: {uri: %[2]q, database: %[3]s_copy, collection: "{$collection}"}}
routes: {name: all, inputs: shop, targets: copy}
`, uri, server.URI, name)}
	validate := func(command string, validator bson.M) {
		e2e.Check(t, copied.RunCommand(t.Context(), bson.D{{Key: command, Value: "orders"}, {Key: "validator", Value: validator}}).Err())
	}
	validate("create", bson.M{"n": bson.M{"$lt": 20}})
	for id := range 40 {
		e2e.Must(source.Collection("orders").InsertOne(t.Context(), order{ID: id, N: id}))(t)
	}
	exact := func() error { return e2e.Compare(contents(t, source), contents(t, copied)) }
	awaitLetters := func(want int64) {
		t.Helper()
		c.members[0].Until(func() error {
			if status := c.Status(); status.DeadLetters.Records != want || len(c.Letters()) != int(want) {
				return fmt.Errorf("status counts %d dead letters", status.DeadLetters.Records)
			}
			return nil
		})
	}
	first := c.add()
	c.awaitSpread(2)
	awaitLetters(20)
	c.add()
	c.awaitSpread(2)
	awaitLetters(20)
	e2e.Contains(t, c.Run(0, "status").Stdout, "MEMBER", "shop 1/2", "shop 2/2")
	e2e.Contains(t, c.Run(1, "state", "reset", "--all", "--yes").Stderr, "stop them all")

	validate("collMod", bson.M{})
	c.Run(0, "dead-letters", "replay")
	e2e.Check(t, exact())
	awaitLetters(0)

	e2e.Must(copied.Collection("orders").DeleteMany(t.Context(), bson.D{}))(t)
	e2e.Contains(t, c.Run(0, "resync").Stdout, "input shop is copying again")
	first.Until(exact)

	// One member of three with another route takes no work.
	c.Write("other/director.yaml", strings.Replace(c.Read("director.yaml"), "inputs: shop,", "inputs: shop, if: n < 0,", 1))
	other := c.Start("other/director.yaml")
	other.Until(func() error {
		if roll := c.Status().Cluster; !strings.Contains(fmt.Sprint(roll.Notes), "stand by") {
			return fmt.Errorf("the cluster is %+v", roll)
		}
		return nil
	})
	if strings.Contains(other.AwaitReady().Stop().Stderr, "took over work") {
		t.Error("a member with another config took work")
	}

	// With no member, a command takes the work itself.
	c.stop()
	e2e.Must(copied.Collection("orders").DeleteMany(t.Context(), bson.D{}))(t)
	e2e.Contains(t, c.Run(0, "resync").Stdout, "will copy again")
	c.Once(0)
	e2e.Check(t, exact())
}

func TestShardsRepairATargetTogetherAndOneUnitRebuildsIt(t *testing.T) {
	server, search, name := suite.Mongo(t), suite.Search(t), suite.Name(t)
	uri, index := server.URIOf(name), "/"+name+".orders"
	c := &crew{t: t, store: openStore(t, uri), Project: suite.Project(t, `
director: {state: %q}
inputs: {name: shop, type: mongodb, properties: {uri: %q, namespaces: %s.orders, shards: 2}}
targets: {name: search, type: elasticsearch, properties: {urls: %q}}
routes: {name: all, inputs: shop, targets: search}
`, uri, server.URI, name, search.URL)}
	const size = 20
	for id := range size {
		e2e.Must(server.Client.Database(name).Collection("orders").InsertOne(t.Context(), order{ID: id}))(t)
	}
	c.Once(0)
	c.add()
	c.add()
	c.awaitSpread(2)
	for id := range 4 {
		e2e.Check(t, search.Do(t.Context(), http.MethodDelete, fmt.Sprint(index, "/_doc/", id), "", nil))
	}
	e2e.Check(t, search.Do(t.Context(), http.MethodPut, fmt.Sprint(index, "/_doc/99?version_type=external&version=", 1<<60), "{}", nil))
	if report := c.Repair("extra 99, missing 0, missing 1, missing 2, missing 3"); report.Compared != size {
		t.Errorf("the shards compared %d documents", report.Compared)
	}

	e2e.Contains(t, c.Run(1, "rebuild", "--target", "search").Stderr, "several units of the cluster feed target search")
	c.edit("shards: 2", "shards: 1")
	c.Run(0, "reload")
	c.awaitSpread(1)
	c.Run(0, "rebuild")
	if hits := e2e.Must(e2e.Hits(t.Context(), search, index[1:]))(t); len(hits) != size || hits[0].Index == index[1:] {
		t.Errorf("after the rebuild the index holds %v", hits)
	}
}

func TestAScheduleFiresOncePerCluster(t *testing.T) {
	server, name := suite.Mongo(t), suite.Name(t)
	uri := server.URIOf(name)
	c := &crew{t: t, store: openStore(t, uri), Project: suite.Project(t, `
director: {state: %q}
inputs:
  - {name: daily, type: mongodb, properties: {uri: %q, namespaces: %s.daily, follow: false, interval: 24h}}
  - {name: live, type: mongodb, properties: {uri: %[2]q, namespaces: %[3]s.live}}
targets: {name: log, type: file, properties: {path: out.jsonl}}
routes: {name: all, inputs: [daily, live], targets: log}
`, uri, server.URI, name)}
	write := func(collection, status string) {
		e2e.Must(server.Client.Database(name).Collection(collection).InsertOne(t.Context(), bson.M{"status": status}))(t)
	}
	await := func(status string) {
		c.members[0].Until(func() error {
			if !strings.Contains(c.Read("out.jsonl"), status) {
				return errors.New("the file lacks " + status)
			}
			return nil
		})
	}
	write("daily", "scheduled")
	c.add().Until(func() error {
		if status, _ := cluster.Survey(t.Context(), c.store); len(status.Inputs) == 0 || status.Inputs[0].Condition != monitor.Waiting {
			return fmt.Errorf("the inputs are %+v", status.Inputs)
		}
		return nil
	})
	c.add()
	c.awaitSpread(1) // since they share a file
	c.remove().Stop()
	c.awaitSpread(1)
	write("live", "handed over")
	await("handed over")
	if c.stop(); strings.Count(c.Read("out.jsonl"), "scheduled") != 1 {
		t.Errorf("the file holds:\n%s", c.Read("out.jsonl"))
	}
}

func TestTheStateURIsPasswordIsShownNowhere(t *testing.T) {
	server := e2e.PrivateMongo(t, testbed.MongoOptions{Auth: true})
	const password = "s3cret/of:the-state"
	e2e.Check(t, server.Client.Database("state").RunCommand(t.Context(), bson.D{
		{Key: "createUser", Value: "director"}, {Key: "pwd", Value: password}, {Key: "roles", Value: bson.A{"readWrite"}},
	}).Err())
	uri := func(password string) string {
		return fmt.Sprintf("mongodb://%s@%s/state", url.UserPassword("director", password), server.Addrs()[0])
	}
	c := &crew{t: t, store: openStore(t, uri(password)), Project: suite.Project(t, `
director: {state: "${STATE}"}
inputs: {name: in, type: file, properties: {path: in.jsonl}}
targets: {name: out, type: file, properties: {path: out.jsonl}}
routes: {name: all, inputs: in, targets: out}
`)}
	c.Env = []string{"STATE=" + uri(password)}
	c.Write("in.jsonl", "{}\n")
	c.add("--log-level", "debug")
	c.awaitSpread(1)
	shown := c.Run(0, "status", "--format", "json").Output() + c.Run(0, "config").Output() + c.Run(0, "check").Output()
	stored := func(collection string) string {
		var documents []bson.M
		e2e.Check(t, e2e.Must(server.Client.Database("state").Collection(collection).Find(t.Context(), bson.D{}))(t).All(t.Context(), &documents))
		return fmt.Sprintf("%s", documents)
	}
	shown += stored("_director.roster") + stored("_director.entries")
	refused := c.Run(1, "run", "--listen", "off", "--state", uri(password+"x")).Output()
	if e2e.Contains(t, refused, "signing in was refused"); strings.Contains(shown+refused+c.remove().Stop().Stderr, "s3cret") {
		t.Errorf("the password is in:\n%s%s", shown, refused)
	}
}

func TestAMemberWaitsOutAnOutageOfTheStore(t *testing.T) {
	server := e2e.PrivateMongo(t, testbed.MongoOptions{})
	p := suite.Project(t, `
director: {state: %q, lease: 4s}
inputs: {name: in, type: file, properties: {path: "in/*.jsonl", interval: 100ms}}
targets: {name: out, type: file, properties: {path: out.jsonl}}
routes: {name: all, inputs: in, targets: out}
`, server.URIOf("state"))
	d := p.Start()
	deliver := func(name string) {
		p.Write("in/"+name+".jsonl", `{"name":"`+name+`"}`+"\n")
		d.Until(func() error {
			if !strings.Contains(p.Read("out.jsonl"), name) {
				return errors.New("the file lacks " + name)
			}
			return nil
		})
	}
	deliver("before")
	e2e.Check(t, server.Kill())
	d.AwaitTrouble("cluster: ")
	d.AwaitLog("gave up work")
	e2e.Check(t, server.Restart(e2e.Context(t)))
	deliver("after")
	d.AwaitReady().Stop()
}
