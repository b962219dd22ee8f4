package chaos

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/datastream-director/datastream/cmd/internal/e2e"
)

// shape is what the reloads vary. The route from the input steady to the target steady is never touched.
type shape struct {
	label, batchSize, concurrency int
	extraTarget, extraInput, disk bool
}

func (s shape) yaml() string {
	buffer := map[bool]string{false: "memory", true: "disk"}[s.disk]
	text := fmt.Sprintf(`
director: {pprof: true}
inputs:
  - {name: steady, type: mongodb, properties: {uri: "${MONGO}", namespaces: "${DB}.steady"}}
  - {name: edited, type: mongodb, properties: {uri: "${MONGO}", namespaces: "${DB}.edited", copy_concurrency: %d}}
pipelines: {name: label, processors: {set: {field: $meta.label, value: %d}}}
targets:
  - {name: steady, type: elasticsearch, properties: {urls: "${SEARCH}"}}
  - {name: edited, type: elasticsearch, properties: {urls: "${SEARCH}", batch_size: %d, buffer: %s}}
routes:
  - {name: steady, inputs: steady, targets: steady}
  - {name: edited, inputs: edited, pipelines: label, targets: edited}
`, s.concurrency, s.label, s.batchSize, buffer)
	if s.extraTarget {
		text += `---
targets: {name: extra, type: file, properties: {path: extra.jsonl}}
routes: {name: extra, inputs: edited, targets: extra}
`
	}
	if s.extraInput {
		text += `---
inputs: {name: extra, type: mongodb, properties: {uri: "${MONGO}", namespaces: "${DB}.steady"}}
targets: {name: second, type: elasticsearch, properties: {urls: "${SEARCH}", index: "${DB}.second"}}
routes: {name: second, inputs: extra, targets: second}
`
	}
	return text
}

// goroutines counts those that are neither the runtime's, the store's nor the web server's.
func goroutines(d *e2e.Director) (count int) {
	_, dump := d.Probe("/debug/pprof/goroutine?debug=2")
	others := regexp.MustCompile(`^created by (runtime\.|net/http\.|.*cockroachdb)`)
	for line := range strings.Lines(dump) {
		if strings.HasPrefix(line, "created by ") && !others.MatchString(line) {
			count++
		}
	}
	return count
}

// usage is what a director holds, by kind.
func usage(t *testing.T, d *e2e.Director) map[string]int {
	return map[string]int{"descriptors": e2e.Descriptors(d.PID()), "processes": len(d.Plugins("")), "goroutines": goroutines(d)}
}

func TestAHundredReloadsLeaveExactTargetsAndNothingElse(t *testing.T) {
	server, search, name := suite.Mongo(t), suite.Search(t), suite.Name(t)
	db, first := server.Client.Database(name), shape{batchSize: 100, concurrency: 1, extraInput: true}
	s := &mirrorStorm{storm: storm{Project: suite.Project(t, first.yaml()), t: t}, name: name}
	s.Env = []string{"DB=" + name, "MONGO=" + server.URI, "SEARCH=" + search.URL}
	s.traffic, s.second = startTraffic(t, db.Collection("steady"), 1000, 1), startTraffic(t, db.Collection("edited"), 1000, 2)
	s.director = s.Start("--log-level", "debug").AwaitReady()
	s.Run(0, "reload") // by its end, all that runs beside the engine has started too
	before := usage(t, s.director)
	random, now := newRandom(t, 3), first
	for i := range 100 {
		status := 0
		switch random.IntN(8) {
		case 0:
			now.label++
		case 1:
			now.batchSize++
		case 2:
			now.concurrency = 3 - now.concurrency
		case 3:
			now.extraTarget = !now.extraTarget
		case 4:
			now.extraInput = !now.extraInput
		case 5:
			now.disk = !now.disk
		default:
			status = 2
		}
		if i == 99 {
			now, status = first, 0
		}
		text := now.yaml()
		if status != 0 {
			text = []string{text[:len(text)-9], strings.Replace(text, "pipelines: label", "pipelines: lable", 1)}[i%2]
		}
		s.Write("director.yaml", text)
		s.Run(status, "reload")
	}
	want := s.model(func(want map[string]string, collection string, o order) {
		for _, index := range map[string][]string{"steady": {"steady", "second"}, "edited": {"edited"}}[collection] {
			want[fmt.Sprintf("%s/%d/", index, o.ID)] = string(e2e.Must(json.Marshal(o))(t))
		}
	})()
	s.director.Until(func() error {
		got, err := indexed(t, search, name)()
		if err == nil {
			err = e2e.Compare(want, got)
		}
		for kind, n := range usage(t, s.director) {
			if n == 0 || n > before[kind] {
				err = errors.Join(err, fmt.Errorf("there are %d %s, and were %d", n, kind, before[kind]))
			}
		}
		return err
	})

	log := s.director.Log()
	for _, component := range []string{`msg="plugin started" input=steady`, `msg="plugin started" target=steady`, `msg="read started" input=steady`} {
		if n := strings.Count(log, component); n != 1 {
			t.Errorf("the log has %s %d times", component, n)
		}
	}
}

func TestANewTargetGetsACopyThatTheOthersDoNot(t *testing.T) {
	const config = `
inputs: {name: shop, type: mongodb, properties: {uri: %q, namespaces: %s.items}}
targets:
  - {name: old, type: file, properties: {path: old.jsonl}}
  - {name: new, type: file, status: %t, properties: {path: new.jsonl}}
routes: {name: all, inputs: shop, targets: [old, new]}
`
	server, name := suite.Mongo(t), suite.Name(t)
	insert := func(id int) {
		e2e.Must(server.Client.Database(name).Collection("items").InsertOne(t.Context(), bson.M{"_id": id}))(t)
	}
	p := suite.Project(t, config, server.URI, name, false)
	insert(1)
	d := p.Start()
	await := func(file, want string) {
		t.Helper()
		d.Until(func() error {
			if got := strings.NewReplacer(`{"_id":`, "", "}\n", "").Replace(p.Read(file)); got != want {
				return fmt.Errorf("%s holds the ids %s, not %s", file, got, want)
			}
			return nil
		})
	}
	await("old.jsonl", "1")
	before := d.Plugins("")
	p.Write("director.yaml", fmt.Sprintf(config, server.URI, name, true))
	await("new.jsonl", "1")
	insert(2)
	await("new.jsonl", "12")
	await("old.jsonl", "12")
	if after := d.Plugins(""); len(after) != 3 || !slices.Contains(after, before[0]) || !slices.Contains(after, before[1]) {
		t.Errorf("the plugins were %v, and are %v", before, after)
	}
}
