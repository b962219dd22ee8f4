package mongotarget

import (
	"fmt"
	"maps"
	"strings"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/datastream-director/datastream/cmd/internal/e2e"
)

// Orders go whole to one target, by the line to a second, and if they are large also to a queue.
const fannedOut = `
inputs: {name: shop, type: mongodb, properties: {uri: %[1]q, namespaces: %[2]s}}
pipelines:
  - {name: sift, processors: [{drop: {if: draft == true}}, {fail: {if: total < 0, message: negative}}]}
  - {name: split, processors: [{unwind: {field: lines}}, {remove: {field: _id}}]}
targets:
  - {name: whole, type: mongodb, properties: {uri: %[1]q, database: %[3]s, collection: whole}}
  - {name: lines, type: mongodb, properties: {uri: %[1]q, database: %[3]s, collection: lines}}
  - {name: later, type: file, properties: {path: later.jsonl, %[4]s}}
routes:
  - {name: whole, inputs: shop, pipelines: sift, targets: whole}
  - {name: lines, inputs: shop, pipelines: [sift, split], targets: lines}
  - {name: large, inputs: shop, if: $op != "delete" && total >= 100, targets: later}
`

func TestEveryRecordReadIsAccountedFor(t *testing.T) {
	s, ctx := newScene(t), t.Context()
	orders := s.source("orders")
	configure := func(later string) {
		s.Write("director.yaml", fmt.Sprintf(fannedOut, s.uri, s.sources[0], s.db.Name(), later))
	}
	configure("interval: 1h")
	e2e.Check(t, s.db.CreateCollection(ctx, "whole", options.CreateCollection().SetValidator(bson.M{"refused": bson.M{"$exists": false}})))
	insert := func(first, end int, fields bson.M) {
		var documents []bson.M
		for id := first; id < end; id++ {
			documents = append(documents, bson.M{"_id": id, "total": 1, "lines": bson.A{"a", "b", "c"}})
			maps.Copy(documents[id-first], fields)
		}
		e2e.Must(orders.InsertMany(ctx, documents))(t)
	}
	insert(0, 100, nil)
	insert(100, 120, bson.M{"total": 500})
	insert(120, 130, bson.M{"draft": true})
	insert(130, 135, bson.M{"total": -1})
	insert(135, 138, bson.M{"refused": true, "total": 500})

	d := s.Start()
	account := func(written, queued, filtered, deadLettered float64) map[string]float64 {
		const out = "records_out_total{kind=input,name=shop,outcome=%s}"
		return map[string]float64{
			"records_in_total{kind=input,name=shop}": written + queued + filtered + deadLettered,
			fmt.Sprintf(out, "written"):              written, fmt.Sprintf(out, "queued"): queued, fmt.Sprintf(out, "filtered"): filtered,
			fmt.Sprintf(out, "dead_lettered"): deadLettered, fmt.Sprintf(out, "abandoned"): 0,
		}
	}
	d.AwaitMetrics(account(100, 20, 10, 8))
	d.AwaitMetrics(map[string]float64{
		"records_out_total{kind=target,name=whole,outcome=written}":       120,
		"records_out_total{kind=target,name=whole,outcome=dead_lettered}": 3,
		"records_out_total{kind=target,name=lines,outcome=written}":       123 * 3,
		"records_in_total{kind=route,name=large}":                         23,
		"records_out_total{kind=route,name=whole,outcome=filtered}":       10,
		"queue_records{kind=target,name=later}":                           23,
		"dead_letters":                                                    5*2 + 3,
	})

	e2e.Must(orders.DeleteMany(ctx, bson.M{"_id": bson.M{"$lt": 7}}))(t)
	e2e.Must(orders.UpdateByID(ctx, 7, bson.M{"$set": bson.M{"lines": bson.A{"a"}}}))(t)
	e2e.Must(orders.UpdateByID(ctx, 8, bson.M{"$set": bson.M{"draft": true}}))(t) // filtered, although it removes what was written
	d.AwaitMetrics(account(108, 20, 11, 8))
	for collection, want := range map[*mongo.Collection]int64{s.db.Collection("whole"): 120 - 8, s.db.Collection("lines"): (123-8)*3 - 2} {
		if got := e2e.Must(collection.CountDocuments(ctx, bson.M{}))(t); got != want {
			t.Errorf("%s holds %d documents, not %d", collection.Name(), got, want)
		}
	}

	configure("buffer: disk") // which delivers the queue, and resets no count
	d.AwaitMetrics(map[string]float64{"queue_records{kind=target,name=later}": 0, "records_out_total{kind=target,name=later,outcome=written}": 23})
	d.AwaitMetrics(account(108, 20, 11, 8))
	if lines := strings.Count(s.Read("later.jsonl"), "\n"); lines != 23 {
		t.Errorf("the queue delivered %d records", lines)
	}
}
