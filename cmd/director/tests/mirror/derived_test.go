package mirror

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/datastream-director/datastream/cmd/internal/e2e"
)

func TestAFilterInTheServerLetsExitsAndDeletesThrough(t *testing.T) {
	for name, stages := range map[string]string{
		"on documents": `stages: [{$match: {status: live}}, {$project: {n: 1}}]`,
		"on events": `stages: '[{"$match": {"status": "live"}}, {"$unset": "status"}]',
			stream: [{$match: {fullDocument.status: live}}, {$unset: fullDocument.status}]`,
		"that lose the _id": `stages: [{$match: {status: live}}, {$replaceWith: {n: $n}}]`,
	} {
		t.Run(name, func(t *testing.T) {
			l := newLab(t, setup{input: "aggregate: {" + strings.ReplaceAll(stages, "\n\t\t\t", " ") + "}"})
			if name == "that lose the _id" {
				e2e.NeedsMongo(t, l.mongo, 6, "$documents")
			}
			l.insert(`{"_id": 1, "status": "live", "n": 1}`, `{"_id": 2, "status": "draft", "n": 2}`, `{"_id": 3, "status": "live", "n": 3}`)
			d := l.Start()
			l.await(d, `items/1 {"n":1}`, `items/3 {"n":3}`)
			l.set(1, `{"status": "draft"}`)
			l.set(2, `{"status": "live"}`)
			l.remove(`{"_id": 3}`)
			l.insert(`{"_id": 4, "status": "draft", "n": 4}`, `{"_id": 5, "status": "live", "n": 5}`)
			l.await(d, `items/2 {"n":2}`, `items/5 {"n":5}`)
			l.set(1, `{"status": "live"}`)
			l.await(d, `items/1 {"n":1}`, `items/2 {"n":2}`, `items/5 {"n":5}`)
		})
	}
}

func TestConditionsOnEventsSkipChangesOfTheirOwnNamespaceOnly(t *testing.T) {
	l := newLab(t, setup{input: `namespaces: "${DB}", aggregate: {namespaces: "${DB}.it*", stream: {$match: {updateDescription.updatedFields.price: {$exists: true}}}}`})
	l.insert(`{"_id": 1}`, `{"_id": 2}`, `{"_id": 3}`)
	l.Once(0)
	l.set(1, `{"views": 1}`)
	l.set(2, `{"price": 1}`)
	l.remove(`{"_id": 3}`)
	l.insertInto("more", `{"_id": 1}`)
	l.sync(`items/1 {}`, `items/2 {"price":1}`, `more/1 {}`)
}

func TestAnEmptyStreamPassesUpdatesAsTheyAre(t *testing.T) {
	l := newLab(t, setup{input: `aggregate: {stages: {$match: {n: 1}}, stream: []}`})
	l.insert(`{"_id": 1, "n": 1}`, `{"_id": 2, "n": 2}`)
	l.sync(`items/1 {"n":1}`)
	l.set(1, `{"n": 3}`)
	l.sync(`items/1 {"n":3}`)
}

func TestAViewThatTakesACollectionsPlaceIsNoticed(t *testing.T) {
	t.Parallel()
	l := newLab(t, setup{})
	l.insert(`{"_id": 1}`)
	l.insertInto("base", `{"_id": 2}`)
	d := l.Start()
	l.await(d, `items/1 {}`)
	e2e.Check(t, l.items.Drop(t.Context()))
	l.await(d)
	l.command(l.name, `{"create": "items", "viewOn": "base", "pipeline": []}`)
	l.await(d, `items/2 {}`)
	l.insertInto("base", `{"_id": 3}`)
	l.await(d, `items/2 {}`, `items/3 {}`)
}

func TestACopyThroughStagesResumesAndFollowsTheirEdits(t *testing.T) {
	t.Parallel()
	const every = `aggregate: {stages: [{$match: {_id: {$mod: [%d, 0]}}}, {$project: {_id: 0, was: $_id}}]}`
	l := newLab(t, setup{input: fmt.Sprintf(every, 100) + ", copy_rate: 100"})
	e2e.NeedsMongo(t, l.mongo, 6, "$documents")
	l.fill(3000)
	d := l.Start()
	l.awaitCount(d, 2)
	d.Stop()
	before := l.count()
	l.configure(setup{input: fmt.Sprintf(every, 100)})
	equal(t, "written", l.Once(0).Count("written"), 30-before)
	l.configure(setup{input: fmt.Sprintf(every, 1000)})
	l.sync(`items/0 {"was":0}`, `items/1000 {"was":1000}`, `items/2000 {"was":2000}`)

	l.request(http.MethodDelete, "/DB.items/_doc/1000", "")
	l.Run(0, "verify", "--repair")
	e2e.Check(t, l.holds(`items/0 {"was":0}`, `items/1000 {"was":1000}`, `items/2000 {"was":2000}`))
}

func TestADocumentThatTheStagesCannotMakeIsADeadLetter(t *testing.T) {
	l := newLab(t, setup{input: `aggregate: {stages: [{$unwind: $n}, {$set: {n: {$toInt: $n}}}]}`})
	l.insert(`{"_id": 1, "n": "1"}`, `{"_id": 2, "n": "two"}`, `{"_id": 3, "n": [3, 4]}`, `{"_id": 4, "n": [4]}`)
	l.Once(3)
	e2e.Check(t, l.holds(`items/1 {"n":1}`, `items/4 {"n":4}`))
	e2e.Contains(t, fmt.Sprint(l.Letters()), "could not run its stages", "more than one document")
	l.set(2, `{"n": "2"}`)
	l.set(3, `{"n": 3}`)
	l.sync(`items/1 {"n":1}`, `items/2 {"n":2}`, `items/3 {"n":3}`, `items/4 {"n":4}`)
	equal(t, "dead letters", len(l.Letters()), 0)
}

func TestStagesThatCannotWorkAreRefused(t *testing.T) {
	l := newLab(t, setup{input: `aggregate: {stages: [{$limit: 5}, {match: {}}], stream: {$set: {fullDocument.at: $clusterTime}}}`})
	e2e.Contains(t, l.Run(2, "lint").Stdout, "$limit is not known to treat each document by itself", "starts with $", "without updateDescription")
	l.insert(`{"_id": 1}`)
	l.configure(setup{input: `aggregate: {stages: {$set: {a: {$nonsense: 1}}}}`})
	e2e.Contains(t, l.Run(1, "check").Stdout, "refuses the stages", "$nonsense")
}

func TestAViewIsKeptFreshFromItsCollection(t *testing.T) {
	l := newLab(t, setup{input: `namespaces: "${DB}.shown"`})
	l.insert(`{"_id": 1, "n": 1}`, `{"_id": 2, "n": -2}`, `{"_id": 3, "n": 3}`)
	l.command(l.name, `{"create": "positive", "viewOn": "items", "pipeline": [{"$match": {"n": {"$gt": 0}}}]}`)
	l.command(l.name, `{"create": "shown", "viewOn": "positive", "pipeline": [{"$project": {"twice": {"$add": ["$n", "$n"]}}}]}`)
	l.sync(`shown/1 {"twice":2}`, `shown/3 {"twice":6}`)
	l.set(1, `{"n": -1}`)
	l.set(2, `{"n": 2}`)
	l.remove(`{"_id": 3}`)
	l.sync(`shown/2 {"twice":4}`)
	l.request(http.MethodDelete, "/DB.shown/_doc/2", "")
	l.Run(0, "verify", "--repair")
	e2e.Check(t, l.holds(`shown/2 {"twice":4}`))

	l.command(l.name, `{"collMod": "positive", "viewOn": "items", "pipeline": [{"$match": {"n": {"$lt": 0}}}]}`)
	l.sync(`shown/1 {"twice":-2}`)
	l.insertInto("next", `{"_id": 9, "n": -9}`)
	l.command("admin", `{"renameCollection": "DB.next", "to": "DB.items", "dropTarget": true}`)
	l.sync(`shown/9 {"twice":-18}`)
	l.insertInto("other", `{"_id": 8, "n": 8}`)
	l.command(l.name, `{"collMod": "positive", "viewOn": "other", "pipeline": []}`)
	l.sync(`shown/8 {"twice":16}`)

	l.command(l.name, `{"drop": "shown"}`)
	l.sync()
	l.command(l.name, `{"create": "shown", "viewOn": "other", "pipeline": []}`)
	l.sync(`shown/8 {"n":8}`)
}

func TestAViewThatGroupsIsCopiedAndKeptFreshByRelate(t *testing.T) {
	const input = `namespaces: "${DB}.totals", relate: {from: "${DB}.items", foreign_field: group, namespace: "${DB}.totals"}`
	l := newLab(t, setup{input: input + ", copy_rate: 20"})
	l.fill(600)
	e2e.Must(l.items.UpdateMany(t.Context(), bson.M{}, bson.A{bson.M{"$set": bson.M{"group": bson.M{"$mod": bson.A{"$_id", 300}}}}}))(t)
	l.command(l.name, `{"create": "totals", "viewOn": "items", "pipeline": [{"$group": {"_id": "$group", "n": {"$sum": 1}}}]}`)
	d := l.Start()
	l.awaitCount(d, 1)
	d.Stop()
	before := l.count()
	l.configure(setup{input: input})
	equal(t, "written", l.Once(0).Count("written"), 300-before)
	l.insert(`{"_id": 600, "group": 7}`)
	l.Once(0)
	equal(t, "the total", l.sources("n")["7"].Int(), 3)
}

func TestATimeSeriesIsRefusedWithAdvice(t *testing.T) {
	l := newLab(t, setup{})
	l.command(l.name, `{"create": "items", "timeseries": {"timeField": "at"}}`)
	e2e.Contains(t, l.Once(1).Stderr, "timeseries", "name an ordinary collection")
}

func TestFilesAreDeliveredWithTheirContent(t *testing.T) {
	l := newLab(t, setup{input: `namespaces: "${DB}", gridfs: {namespaces: "${DB}.fs.files", max_size: 1kB}`, processors: `keep: {field: [filename, file]}`})
	bucket := l.db.GridFSBucket(options.GridFSBucket().SetChunkSizeBytes(7))
	upload := func(id int, content string) string {
		e2e.Check(t, bucket.UploadFromStreamWithID(t.Context(), id, "f", bytes.NewBufferString(content)))
		return fmt.Sprintf(`fs.files/%d {"filename":"f","file":%q}`, id, base64.StdEncoding.EncodeToString([]byte(content)))
	}
	copied, empty := upload(1, "a text of several chunks"), upload(2, "")
	upload(3, strings.Repeat("x", 1001))
	const tooLarge = `fs.files/3 {"filename":"f","file":""}`
	e2e.Contains(t, l.sync(copied, empty, tooLarge).Stderr, "over gridfs.max_size")

	followed := upload(4, strings.Repeat("\xff\x00", 500))
	upload(5, "this one loses a chunk")
	e2e.Must(bucket.GetChunksCollection().DeleteOne(t.Context(), bson.M{"files_id": 5, "n": 1}))(t)
	e2e.Check(t, bucket.Delete(t.Context(), 1))
	l.Once(3)
	e2e.Check(t, l.holds(empty, tooLarge, followed))
	e2e.Contains(t, fmt.Sprint(l.Letters()), "do not add up")
}

func TestARecordCanCarryItsClusterTime(t *testing.T) {
	l := newLab(t, setup{input: "cluster_time: true", processors: `set: {field: at, expr: $meta.cluster_time}`})
	l.insert(`{"_id": 1}`)
	l.Once(0)
	reply := e2e.Must(l.db.RunCommand(t.Context(), document(t, `{"insert": "items", "documents": [{"_id": 2}]}`)).Raw())(t)
	seconds, increment := reply.Lookup("operationTime").Timestamp()
	l.Once(0)
	at := l.sources("at")
	equal(t, "the change's", at["2"].Raw, fmt.Sprintf(`{"T":%d,"I":%d}`, seconds, increment))
	equal(t, "the copy has one", at["1"].Get("T").Int() > 0, true)
}
