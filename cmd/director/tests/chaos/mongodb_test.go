package chaos

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/datastream-director/datastream/cmd/internal/e2e"
	"github.com/datastream-director/datastream/cmd/internal/testbed"
)

// failWrites returns a trouble in which the server treats every write as fault says.
func failWrites(t *testing.T, server *testbed.Mongo, fault ...bson.E) func() func() {
	return func() func() { return e2e.FailWrites(t, server, fault...) }
}

func TestMongoDBToMongoDBIsExactThroughCrashes(t *testing.T) {
	target := e2e.PrivateMongo(t, testbed.MongoOptions{})
	s := newMirrorStorm(t, `
targets: {name: copy, type: mongodb, properties: {uri: "${TARGET}", database: copy, collection: "{$collection}"}}
routes: {name: all, inputs: [lookup, post], targets: copy}
`, "TARGET="+target.URI)
	s.begin()
	s.blow(failWrites(t, target, bson.E{Key: "closeConnection", Value: true}), failWrites(t, target, e2e.Unconfirmed()))
	e2e.Check(t, target.Kill())
	s.pass(30)
	e2e.Check(t, target.Restart(e2e.Context(t)))

	note := func(all map[string]string, collection string, o order) {
		all[fmt.Sprint(collection, o.ID)] += fmt.Sprint(o)
	}
	s.settle(s.model(note), func() (map[string]string, error) {
		got := map[string]string{}
		for _, name := range []string{"lookup", "post"} {
			for _, o := range (&traffic{collection: target.Client.Database("copy").Collection(name)}).orders(t) {
				note(got, name, o)
			}
		}
		return got, nil
	})
}

func TestAScheduledTimeSeriesLosesAndRepeatsNothing(t *testing.T) {
	const files, lines = 8, 4000
	target := e2e.PrivateMongo(t, testbed.MongoOptions{})
	readings := target.Client.Database("iot").Collection("readings")
	s := &storm{t: t, Project: suite.Project(t, `
inputs: {name: sensors, type: file, properties: {path: "in/*.jsonl", interval: 100ms}}
targets:
  name: series
  type: mongodb
  properties:
    {uri: %q, database: iot, collection: readings, batch_size: 100, cron: "* * * * * *", timeseries: {status: true, meta_field: device}}
routes: {name: all, inputs: sensors, targets: series}
`, target.URI)}
	arrived := func() int { return int(e2e.Must(readings.CountDocuments(t.Context(), bson.D{}))(t)) }
	want, midway := map[string]string{}, 0
	for file := range files {
		var text strings.Builder
		for n := file * lines; n < (file+1)*lines; n++ {
			fmt.Fprintf(&text, `{"@timestamp":"2027-01-01T00:%02d:%02dZ","device":"d%d","n":%d}`+"\n", n/60%60, n%60, n%7, n)
			want[fmt.Sprint(n)] = "once"
		}
		if s.Write(fmt.Sprintf("in/%d.jsonl", file), text.String()); s.director == nil {
			s.director = s.Start()
		}
		if file%4 == 0 { // between ticks, with the file perhaps half read
			s.director.AwaitReady()
			s.killDirector()
		}
		end := failWrites(t, target, bson.E{Key: "blockConnection", Value: true}, bson.E{Key: "blockTimeMS", Value: 400})()
		s.director.Until(func() error {
			if arrived() <= file*lines {
				return errors.New("the delivery has not begun")
			}
			return nil
		})
		if file%4 == 3 {
			end()
			end = failWrites(t, target, e2e.Unconfirmed())()
			s.director.AwaitTrouble("target series")
		}
		if file%2 == 0 {
			s.killDirector()
		} else {
			s.killPlugins("target")
		}
		if arrived() < (file+1)*lines {
			midway++
		}
		end()
	}
	if midway < files/2 {
		t.Errorf("only %d of %d kills came in the middle of a delivery", midway, files)
	}
	s.settle(func() map[string]string { return want }, func() (map[string]string, error) {
		var all []struct{ N int }
		e2e.Check(t, e2e.Must(readings.Find(t.Context(), bson.D{}))(t).All(t.Context(), &all))
		got := map[string]string{}
		for _, reading := range all {
			got[fmt.Sprint(reading.N)] += "once"
		}
		return got, nil
	})
}
