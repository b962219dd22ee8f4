package mirror

import (
	"fmt"
	"strings"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/datastream-director/datastream/cmd/internal/e2e"
	"github.com/datastream-director/datastream/cmd/internal/testbed"
)

// toMongo configures one MongoDB target.
func (l *lab) toMongo(uri, properties string) {
	l.Write("director.yaml", fmt.Sprintf(`
inputs: {name: shop, type: mongodb, properties: {uri: "${MONGO}", namespaces: "${DB}"}}
targets: {name: out, type: mongodb, properties: {uri: %q, collection: "{$collection}", %s}}
routes: {name: all, inputs: shop, targets: out}
`, uri, properties))
}

func TestAddressesOnOneServerRemoveNothingOnAnother(t *testing.T) {
	other := e2e.PrivateMongo(t, testbed.MongoOptions{Standalone: true})
	count := func(l *lab, database string) int64 {
		return e2e.Must(l.mongo.Client.Database(database).Collection("items").CountDocuments(t.Context(), bson.D{}))(t)
	}
	l := newLab(t, setup{})
	l.insert(`{"_id": 1}`, `{"_id": 2}`)
	l.toMongo(other.URI, `database: "{$database}"`)
	l.Once(0)
	l.toMongo(l.mongo.URI, `database: "{$database}_copy"`)
	l.Once(0)
	equal(t, "documents in the source and the copy", [2]int64{count(l, l.name), count(l, l.name+"_copy")}, [2]int64{2, 2})

	l = newLab(t, setup{})
	l.insert(`{"_id": 1}`)
	l.toMongo(other.URI, `database: "{$database}", cron: "0 0 29 2 *"`)
	d := l.Start()
	d.AwaitLog("the copy has been read")
	d.Stop()
	l.remove(`{}`)
	l.toMongo(l.mongo.URI, `database: "{$database}_copy"`)
	l.Start().AwaitTrouble("queued for another server")
	equal(t, "documents in the source", count(l, l.name), 0)
}

func TestWhatAnEarlierPipelineWroteIsStillRemoved(t *testing.T) {
	l := newLab(t, setup{processors: `unwind: {field: n}`})
	l.insert(`{"_id": 1, "n": [5, 6]}`, `{"_id": 2, "n": [7]}`)
	l.Once(0)
	l.configure(setup{})
	l.remove(`{"_id": 2}`)
	l.Run(0, "resync")
	l.sync(`items/1 {"n":[5,6]}`)
}

func TestADropSparesWhatAnotherTargetWroteToTheIndex(t *testing.T) {
	l := newLab(t, setup{})
	l.Write("director.yaml", `
inputs: {name: shop, type: mongodb, properties: {uri: "${MONGO}", namespaces: "${DB}"}}
targets:
  - {name: rest, type: elasticsearch, properties: {urls: "${SEARCH}"}}
  - {name: old, type: elasticsearch, properties: {urls: "${SEARCH}", index: "${DB}.items"}}
routes:
  - {name: old, inputs: shop, if: $collection == "old", final: true, targets: old}
  - {name: rest, inputs: shop, targets: rest}
`)
	l.insert(`{"_id": 1}`)
	l.Once(0)
	l.insertInto("old", `{"_id": 1}`)
	l.sync(`items/1 {}`, `items/DB.old:1 {}`)
	e2e.Check(t, l.db.Collection("old").Drop(t.Context()))
	l.sync(`items/1 {}`)
}

func TestADropWaitsForTheWriteOfAnAbandonedRead(t *testing.T) {
	l := newLab(t, setup{})
	l.insert(`{"_id": 1}`)
	d := l.Start()
	l.await(d, `items/1 {}`)
	attempts := l.stallAfter(0)
	l.insert(`{"_id": 2}`)
	d.AwaitTrouble("429")
	e2e.Check(t, l.items.Drop(t.Context()))
	l.Run(0, "resync", "--namespace", l.name+".items")
	awaitAttempts(d, attempts, 2)
	l.proxy.Set(nil)
	l.insert(`{"_id": 3}`)
	l.await(d.AwaitReady(), `items/3 {}`)
}

func TestEachNamespaceTakesItsFieldsFromAMergedDocument(t *testing.T) {
	l := newLab(t, setup{input: `namespaces: "${DB}"`, target: `index: "${DB}.users", id: "{user}", mode: merge`})
	l.insert(`{"_id": 1, "user": "u", "name": "n"}`)
	l.Once(0)
	l.insertInto("scores", `{"_id": 5, "user": "u", "score": 9}`)
	l.Once(0)
	l.remove(`{}`)
	l.Once(0)
	equal(t, "name and score", l.sources("[name,score]")["u"].Raw, "[9]")
}

func TestALetterIsClearedInItsOwnBatchButNeverBeforeALog(t *testing.T) {
	l := newLab(t, setup{input: "images: post", processors: `convert: {field: n, type: integer}`})
	l.keepImages("post")
	mendAtOnce := func(id int) {
		l.insert(fmt.Sprintf(`{"_id": %d, "n": "many"}`, id))
		l.set(id, `{"n": 1}`)
	}
	l.Once(0)
	mendAtOnce(1)
	l.sync(`items/1 {"n":1}`)
	equal(t, "dead letters", len(l.Letters()), 0)

	l.Write("director.yaml", strings.NewReplacer("name: shop,", "name: shop, pipelines: steps,", `elasticsearch, properties: {urls: "${SEARCH}"`, "file, properties: {path: out").Replace(l.Read("director.yaml")))
	l.Once(0)
	mendAtOnce(2)
	l.Once(3)
	l.set(2, `{"n": 2}`)
	l.Once(0)
	equal(t, "dead letters", len(l.Letters()), 1)
}
