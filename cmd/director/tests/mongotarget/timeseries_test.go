package mongotarget

import (
	"fmt"
	"testing"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/datastream-director/datastream/cmd/internal/e2e"
)

const series = "collection: c, timeseries: {status: true}"

// readings has a line without a usable time in every ten.
func readings(count int) []string {
	return numbered(count, func(n int) string {
		if n%10 == 0 {
			return fmt.Sprintf(`{"n":%d,"@timestamp":"junk"}`, n)
		}
		return fmt.Sprintf(`{"n":%d,"@timestamp":%q}`, n, time.Unix(1_700_000_000+int64(n), 0).UTC().Format(time.RFC3339))
	})
}

func TestUnusableTimesGiveWayToTheTimeOfTheWrite(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	s.lines(
		`{"_id":0,"@timestamp":"2026-10-23t10:00:00.5z"}`,
		`{"_id":1,"@timestamp":1792749600000}`,
		`{"_id":2,"@timestamp":"junk"}`,
		`{"_id":3}`,
		`{"_id":4,"@timestamp":{"$date":{"$numberLong":"9223372036854775807"}}}`,
	)
	s.load(series)
	before := time.Now().Truncate(time.Millisecond)
	s.hasCount(s.Once(exitOK), "times_replaced", 4)
	s.forget()
	s.hasCount(s.Once(exitOK), "already_stored", 5)

	docs := s.documents("c")
	if len(docs) != 5 {
		t.Fatalf("got %v", docs)
	}
	if !same(docs[0], parse(t, `{"_id":0,"@timestamp":{"$date":"2026-10-23T10:00:00.5Z"}}`)) {
		t.Errorf("got %v", docs[0])
	}
	for i, original := range []string{`1792749600000`, `"junk"`, `null`, `{"$date":{"$numberLong":"9223372036854775807"}}`} {
		doc := docs[i+1]
		at := doc.Lookup("@timestamp").Time()
		if !doc.Lookup("_original_time").Equal(parse(t, `{"v":`+original+`}`).Lookup("v")) || at.Before(before) || at.After(time.Now()) {
			t.Errorf("for %s got %v", original, doc)
		}
	}
}

func TestExistingCollectionsAreUsedAsTheyAre(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	e2e.Check(t, s.db.CreateCollection(t.Context(), "plain"))
	e2e.Check(t, s.db.CreateCollection(t.Context(), "own", options.CreateCollection().SetTimeSeriesOptions(options.TimeSeries().SetTimeField("at"))))
	s.lines(`{"_id":1,"to":"plain","@timestamp":"2026-01-01T00:00:00Z"}`, `{"_id":1,"to":"own","at":"2026-01-01T00:00:00Z"}`)
	s.load(`collection: "{to}", timeseries: {status: true, expire_after_seconds: 60}`)
	s.Once(exitOK)
	s.holds("plain", `{"_id":1,"to":"plain","@timestamp":{"$date":"2026-01-01T00:00:00Z"}}`)
	if kind, expiry := s.specification("plain").Type, s.specification("own").Options.Lookup("expireAfterSeconds"); kind != "collection" || !expiry.IsZero() {
		t.Errorf("plain is a %s, and own expires after %v", kind, expiry)
	}

	s.forget()
	s.lines(`{"_id":1,"to":"own","at":"2026-01-01T00:00:00Z"}`)
	s.load(`collection: "{to}"`)
	s.Once(exitOK)
	s.holds("own", `{"_id":1,"to":"own","at":{"$date":"2026-01-01T00:00:00Z"}}`)
}

func TestBadMeasurementsDelayNoOthers(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	e2e.NeedsMongo(t, server, 6, "a check for repeated field names in a time series")
	const at = `"@timestamp":"2026-01-01T00:00:00Z"`
	lines := readings(100)
	lines[50], lines[51] = `{"a":1,"a":2,`+at+`}`, `{"host":{"$undefined":true},`+at+`}`
	lines[52], lines[53], lines[54] = `{"_id":1,"n":1,`+at+`}`, `{"_id":1,"n":1,`+at+`}`, `{"_id":1,"n":2,`+at+`}`
	s.lines(lines...)
	s.load("collection: c, concurrency: 1, timeseries: {status: true, meta_field: host}")
	s.Once(exitDeadLetters)
	s.hasCounts(map[string]int64{"c": 96})
	s.hasDeadLetters(map[string]int{"duplicate field names": 1, "undefined": 1, "a different document": 1})
}

func TestTwoDirectorsCreateOneTimeSeries(t *testing.T) {
	first := newScene(t)
	second := newScene(t).inDatabase(first.db.Name())
	first.lines(readings(500)...)
	second.lines(readings(300)...)
	first.load(series)
	second.load("collection: c, timeseries: {status: true, granularity: hours}")
	// Both find nothing, and are held at the door until the other has too.
	failCommand(t, 2, `"failCommands":["create"],"blockConnection":true,"blockTimeMS":1500`)
	one, other := first.Start("--once"), second.Start("--once")
	one.Wait(exitOK)
	other.Wait(exitOK)
	first.hasCounts(map[string]int64{"c": 800})
	if kind := first.specification("c").Type; kind != "timeseries" {
		t.Errorf("c is a %s", kind)
	}
}

func TestUnconfirmedWritesLeaveNoCopies(t *testing.T) {
	for name, properties := range map[string]string{"time series": series, "ordinary": "collection: c"} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t)
			s.lines(readings(2000)...)
			s.load(properties)
			// The server carries these out, and then reports that it could not confirm them.
			hit := failCommand(t, 3, `"failCommands":["insert"],"writeConcernError":{"code":64,"errmsg":"timed out"}`)
			s.Once(exitOK)
			hit()
			s.hasCounts(map[string]int64{"c": 2000})
		})
	}
}

func TestAWriteThatOutlivesItsDirectorLeavesNoCopies(t *testing.T) {
	s := newScene(t)
	s.lines(readings(500)...)
	s.load(series, "concurrency: 1")
	hit := failCommand(t, 1, `"failCommands":["insert"],"blockConnection":true,"blockTimeMS":2000`)
	director := s.Start()
	hit()
	director.Kill()
	s.Once(exitOK)
	e2e.Until(t, func() error {
		var reply struct {
			Running []bson.Raw `bson:"inprog"`
		}
		e2e.Check(t, server.Client.Database("admin").RunCommand(t.Context(), parse(t, `{"currentOp":1,"command.comment":"director target out"}`)).Decode(&reply))
		if len(reply.Running) > 0 {
			return fmt.Errorf("still running: %v", reply.Running)
		}
		return nil
	})
	s.hasCounts(map[string]int64{"c": 500})
}
