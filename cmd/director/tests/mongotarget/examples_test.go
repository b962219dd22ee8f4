package mongotarget

import (
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/datastream-director/datastream/cmd/internal/e2e"
)

func TestExamplesForLogs(t *testing.T) {
	t.Parallel()
	s := newScene(t).inDatabase("observability")
	s.lines(`{"_id":1,"at":{"$date":"2026-10-23T10:00:00.120Z"},"ref":{"$oid":"0123456789abcdef01234567"},"small":5,` +
		`"big":9007199254740993,"whole":5.0,"price":{"$numberDecimal":"1.10"},"text":"2026-10-23T10:00:00Z","list":[true,null,{"a":"é"}]}`)
	s.example("mongodb-logs.yaml", server.URI)
	s.Once(exitOK)
	s.holds("events", `{"_id":{"$numberInt":"1"},"at":{"$date":{"$numberLong":"1792749600120"}},"ref":{"$oid":"0123456789abcdef01234567"},`+
		`"small":{"$numberInt":"5"},"big":{"$numberLong":"9007199254740993"},"whole":{"$numberDouble":"5.0"},`+
		`"price":{"$numberDecimal":"1.10"},"text":"2026-10-23T10:00:00Z","list":[true,null,{"a":"é"}]}`)

	// This example names the same database, so it cannot run beside the first.
	s = newScene(t).inDatabase("observability")
	s.lines(`{"_id":1,"event":{"dataset":"nginx"}}`, `{"_id":2,"event.dataset":"nginx"}`, `{"_id":3,"event":{"dataset":"dns"}}`, `{"_id":4}`)
	s.example("mongodb-datasets.yaml", server.URI)
	s.Once(exitOK)
	s.hasCounts(map[string]int64{"events": 1, "events_nginx": 2, "events_dns": 1, "events_unsorted": 1})
}

func TestExampleTimeSeries(t *testing.T) {
	t.Parallel()
	s := newScene(t).inDatabase("plant")
	s.lines(
		`{"_id":1,"site":"north","device":"a","@timestamp":"2999-01-01T01:00:00+01:00"}`,
		`{"_id":2,"site":"south","device":"b","@timestamp":{"$date":"2999-01-01T00:00:01Z"}}`,
	)
	s.example("mongodb-timeseries.yaml", server.URI)
	s.Once(exitOK)
	s.holds("meters_north", `{"_id":1,"site":"north","device":"a","@timestamp":{"$date":"2999-01-01T00:00:00Z"}}`)
	s.holds("meters_south", `{"_id":2,"site":"south","device":"b","@timestamp":{"$date":"2999-01-01T00:00:01Z"}}`)
	for _, name := range []string{"meters_north", "meters_south"} {
		var got struct {
			ExpireAfter int64 `bson:"expireAfterSeconds"`
			Series      struct {
				Time        string `bson:"timeField"`
				Meta        string `bson:"metaField"`
				Granularity string `bson:"granularity"`
			} `bson:"timeseries"`
		}
		e2e.Check(t, bson.Unmarshal(s.specification(name).Options, &got))
		if got.ExpireAfter != 2592000 || got.Series.Time != "@timestamp" || got.Series.Meta != "device" || got.Series.Granularity != "minutes" {
			t.Errorf("%s has the options %+v", name, got)
		}
	}
}

func TestExampleMirror(t *testing.T) {
	t.Parallel()
	s := newScene(t).inDatabase("shop_copy")
	source := server.Client.Database("shop")
	insert(t, source.Collection("orders"), `{"_id":1,"total":5.0}`)
	insert(t, source.Collection("users"), `{"_id":1,"name":"Ada"}`)
	s.example("mongodb-mirror.yaml", server.URI)
	s.Once(exitOK)
	s.holds("orders", `{"_id":1,"total":5.0}`)

	e2e.Check(t, source.Collection("orders").Drop(t.Context()))
	s.Once(exitOK)
	s.holds("orders")
	s.holds("users", `{"_id":1,"name":"Ada"}`)
}
