package mirror

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/datastream-director/datastream/cmd/internal/e2e"
)

const (
	joinBrand = `lookup: {from: "${DB}.brands", local_field: b, as: brand, fields: [name]}`
	joinNotes = `lookup: {from: "${DB}.notes", local_field: _id, foreign_field: item, as: notes, many: true, fields: [_id]}`
)

func (l *lab) setIn(collection, filter, fields string) {
	l.t.Helper()
	e2e.Must(l.db.Collection(collection).UpdateMany(l.t.Context(), document(l.t, filter), bson.M{"$set": document(l.t, fields)}))(l.t)
}

func (l *lab) removeFrom(collection, filter string) {
	l.t.Helper()
	e2e.Must(l.db.Collection(collection).DeleteMany(l.t.Context(), document(l.t, filter)))(l.t)
}

func TestJoinsConvergeAfterAKillInTheBacklog(t *testing.T) {
	const items, brands = 4000, 500
	l := newLab(t, setup{processors: joinBrand + "," + joinNotes, target: "batch_size: 200"})
	brandOf := func(id int) int { return id % 2 * (id / 2 % brands) } // brand 0 has more than half
	var all []string
	for id := range items {
		all = append(all, fmt.Sprintf(`{"_id":%d,"b":%d}`, id, brandOf(id)))
	}
	l.insert(all...)
	all = nil
	for id := range brands {
		all = append(all, fmt.Sprintf(`{"_id":%d,"name":"old"}`, id))
	}
	l.insertInto("brands", all...)
	l.insertInto("notes", `{"_id":1,"item":7}`)
	want := func(name, notesOfSeven string) (lines []string) {
		for id := range items {
			notes := map[bool]string{true: notesOfSeven}[id == 7]
			lines = append(lines, fmt.Sprintf(`items/%d {"b":%d,"brand":{"name":%q},"notes":[%s]}`, id, brandOf(id), name, notes))
		}
		return lines
	}
	l.sync(want("old", `{"_id":1}`)...)

	l.stallAfter(500)
	l.setIn("brands", `{"_id":0}`, `{"name":"interim"}`)
	l.setIn("brands", `{}`, `{"name":"new"}`)
	d := l.Start()
	d.AwaitTrouble("429")
	e2e.Contains(t, l.Run(0, "status", "--format", "json").Stdout, `"backlog"`)
	d.Kill()
	l.proxy.Set(nil)
	l.sync(want("new", `{"_id":1}`)...)

	l.removeFrom("notes", `{}`)
	equal(t, "documents sent for one deleted child", l.sync(want("new", "")...).Count("written"), 1)
	l.setIn("brands", `{"_id":1}`, `{"name":"interim"}`)
	l.setIn("brands", `{"_id":1}`, `{"name":"new"}`)
	l.set(3, `{"b":2}`)
	l.Once(0)
	l.setIn("brands", `{"_id":1}`, `{"other":1}`)
	equal(t, "documents sent for a brand that one has left", l.Once(0).Count("written"), items/2/brands-1)
}

func TestJoinedDocumentsComeMoveAndGo(t *testing.T) {
	l := newLab(t, setup{processors: joinBrand + "," + joinNotes + `, drop: {if: brand.name == "hidden"}`})
	l.insert(`{"_id":1,"b":"0123456789abcdef01234567"}`, `{"_id":2}`)
	first := func(rest string) string { return `items/1 {"b":"0123456789abcdef01234567",` + rest + "}" }
	d := l.Start()
	l.await(d, first(`"notes":[]`), `items/2 {"notes":[]}`)

	l.insertInto("brands", `{"_id":{"$oid":"0123456789abcdef01234567"},"name":"Acme"}`)
	l.insertInto("notes", `{"_id":10,"item":1}`, `{"_id":9,"item":[1.0,2]}`)
	l.await(d, first(`"brand":{"name":"Acme"},"notes":[{"_id":9},{"_id":10}]`), `items/2 {"notes":[{"_id":9}]}`)
	l.setIn("notes", `{}`, `{"item":2}`)
	l.await(d, first(`"brand":{"name":"Acme"},"notes":[]`), `items/2 {"notes":[{"_id":9},{"_id":10}]}`)

	l.setIn("brands", `{}`, `{"name":"hidden"}`)
	l.command("admin", `{"renameCollection":"DB.notes","to":"DB.aside"}`)
	l.await(d, `items/2 {"notes":[]}`)
	l.command(l.name, `{"drop":"brands"}`)
	l.command("admin", `{"renameCollection":"DB.aside","to":"DB.notes"}`)
	l.await(d, first(`"notes":[]`), `items/2 {"notes":[{"_id":9},{"_id":10}]}`)
	l.removeFrom("notes", `{"_id":9}`)
	l.await(d, first(`"notes":[]`), `items/2 {"notes":[{"_id":10}]}`)
}

func TestALookupAddedByAReloadIsFollowedInAnotherDatabase(t *testing.T) {
	l := newLab(t, setup{})
	brands := l.mongo.Client.Database(l.name + "x").Collection("brands")
	e2e.Must(brands.InsertOne(t.Context(), bson.M{"_id": 1, "name": "old"}))(t)
	d := l.Start().AwaitReady()
	l.configure(setup{processors: strings.Replace(joinBrand, "${DB}", "${DB}x", 1)})
	l.Run(0, "reload")
	l.insert(`{"_id":1,"b":1}`)
	l.await(d, `items/1 {"b":1,"brand":{"name":"old"}}`)
	e2e.Must(brands.UpdateByID(t.Context(), 1, bson.M{"$set": bson.M{"name": "new"}}))(t)
	l.await(d, `items/1 {"b":1,"brand":{"name":"new"}}`)
}

func TestWhatAScriptFindsByIDStaysFresh(t *testing.T) {
	l := newLab(t, setup{processors: `script: {source: 'module.exports = function (doc) { doc.brand = findId(doc.b, {collection: "brands"}).name; return doc }'}`})
	l.insert(`{"_id":1,"b":1}`)
	l.insertInto("brands", `{"_id":1,"name":"old"}`)
	l.sync(`items/1 {"b":1,"brand":"old"}`)
	l.setIn("brands", `{}`, `{"name":"new"}`)
	l.sync(`items/1 {"b":1,"brand":"new"}`)
}

func TestRelateTracesChildrenAndChains(t *testing.T) {
	l := newLab(t, setup{
		input: `relate: [{from: "${DB}.notes", foreign_field: item, namespace: "${DB}.items"},
			{from: "${DB}.makers", namespace: "${DB}.brands", local_field: maker},
			{from: "${DB}.brands", namespace: "${DB}.brands", local_field: parent},
			{from: "${DB}.brands", namespace: "${DB}.items", local_field: b}]`,
		processors: `script: {source: 'module.exports = function (doc) {
			var brand = findOne({_id: Number(doc.b)}, {collection: "brands"});
			var parent = brand && findOne({_id: brand.parent}, {collection: "brands"});
			return {notes: find({item: doc._id}, {collection: "notes"}).length, city: parent ? findOne({_id: parent.maker}, {collection: "makers"}).city : "none"} }'}`,
	})
	l.insert(`{"_id":1,"b":"5"}`, `{"_id":2,"b":0}`)
	l.insertInto("notes", `{"_id":1,"item":1}`, `{"_id":2,"item":1}`)
	l.insertInto("brands", `{"_id":5,"parent":6}`, `{"_id":6,"parent":5,"maker":7}`)
	l.insertInto("makers", `{"_id":7,"city":"Oslo"}`)
	l.sync(`items/1 {"notes":2,"city":"Oslo"}`, `items/2 {"notes":0,"city":"none"}`)
	l.removeFrom("notes", `{"_id":1}`)
	l.sync(`items/1 {"notes":1,"city":"Oslo"}`, `items/2 {"notes":0,"city":"none"}`)
	l.setIn("notes", `{}`, `{"item":2}`)
	l.sync(`items/1 {"notes":0,"city":"Oslo"}`, `items/2 {"notes":1,"city":"none"}`)
	l.setIn("makers", `{}`, `{"city":"Bergen"}`)
	equal(t, "documents sent", l.sync(`items/1 {"notes":0,"city":"Bergen"}`, `items/2 {"notes":1,"city":"none"}`).Count("written"), 1)
	l.setIn("notes", `{}`, `{"item":1}`)
	l.Run(0, "state", "reset", "--input", "shop", "--yes")
	l.sync(`items/1 {"notes":1,"city":"Bergen"}`, `items/2 {"notes":0,"city":"none"}`)
	l.setIn("notes", `{}`, `{"item":2}`)
	l.sync(`items/1 {"notes":0,"city":"Bergen"}`, `items/2 {"notes":1,"city":"none"}`)
	l.command(l.name, `{"drop":"notes"}`)
	l.sync(`items/1 {"notes":0,"city":"Bergen"}`, `items/2 {"notes":0,"city":"none"}`)
}

// A script that ran between two changes has seen the value in between.
func TestRelateFollowsAValueThatWasHeldBriefly(t *testing.T) {
	l := newLab(t, setup{input: `relate: [{from: "${DB}.notes", foreign_field: about.items, namespace: "${DB}.items"}]`})
	l.fill(6)
	l.insertInto("notes", `{"_id":1,"about":[{"items":[0],"other":0}]}`)
	l.Once(0)
	l.setIn("notes", `{}`, `{"about.0.items.0":1,"about.0.other":5}`)
	l.setIn("notes", `{}`, `{"about.0.items":[2]}`)
	l.setIn("notes", `{}`, `{"about":{"items":3}}`)
	l.setIn("notes", `{}`, `{"about.items":4}`)
	equal(t, "documents sent", l.Once(0).Count("written"), 5)
}

func TestRelateFollowsADocumentThatIsChangedInParts(t *testing.T) {
	l := newLab(t, setup{input: `relate: [{from: "${DB}.notes", foreign_field: about, namespace: "${DB}.items", local_field: key}]`})
	l.insert(`{"_id":1,"key":{"a":1,"b":1}}`, `{"_id":2,"key":{"a":2,"b":1}}`, `{"_id":3,"key":{"a":2}}`, `{"_id":4,"key":{"a":3}}`, `{"_id":5,"key":{"a":4}}`)
	l.insertInto("notes", `{"_id":1,"about":{"a":1,"b":1}}`)
	l.Once(0)
	l.setIn("notes", `{}`, `{"about.a":2}`)
	l.command(l.name, `{"update": "notes", "updates": [{"q": {}, "u": {"$unset": {"about.b": 1}}}]}`)
	l.setIn("notes", `{}`, `{"about.a":3}`)
	equal(t, "documents sent", l.Once(0).Count("written"), 4)

	const snapshotTooOld = 239
	l.setIn("notes", `{}`, `{"about.a":4}`)
	defer l.refuse("find", snapshotTooOld, 1)()
	equal(t, "documents sent when the value cannot be known", l.Once(0).Count("written"), 5)
}

func TestRelateStopsAtMaxDepth(t *testing.T) {
	l := newLab(t, setup{input: `relate: [{from: "${DB}.items", namespace: "${DB}.items", local_field: parent, max_depth: 2}]`})
	l.insert(`{"_id":1}`, `{"_id":2,"parent":1}`, `{"_id":3,"parent":2}`, `{"_id":4,"parent":3}`)
	l.Once(0)
	l.set(1, `{"name":"new"}`)
	equal(t, "documents sent", l.Once(0).Count("written"), 3)
}

func TestAJoinThatIsTooLargeIsADeadLetterUntilItShrinks(t *testing.T) {
	l := newLab(t, setup{processors: `lookup: {from: "${DB}.notes", local_field: _id, foreign_field: item, as: notes, many: true}, set: {field: notes, expr: len(notes)}`})
	l.fill(2)
	for id := range 3 {
		e2e.Must(l.db.Collection("notes").InsertOne(t.Context(), bson.M{"_id": id, "item": 1, "text": strings.Repeat("x", 11<<20)}))(t)
	}
	l.Once(3)
	e2e.Check(t, l.holds(`items/0 {"notes":0}`))
	e2e.Contains(t, fmt.Sprint(l.Letters()), "more than 32 MiB")
	l.removeFrom("notes", `{"_id":0}`)
	l.sync(`items/0 {"notes":0}`, `items/1 {"notes":2}`)
	equal(t, "dead letters", len(l.Letters()), 0)
}

func TestShardsKeepTheirJoinsFreshAlsoWhenTheirNumberChanges(t *testing.T) {
	const items = 40
	l := newLab(t, setup{
		input:      `shards: "${SHARDS}", relate: [{from: "${DB}.tags", namespace: "${DB}.items", local_field: b}]`,
		processors: joinBrand + `, keep: {field: brand}`,
	})
	e2e.NeedsMongo(t, l.mongo, 8, "what shards need")
	l.Write("director.yaml", l.Read("director.yaml")+fmt.Sprintf("director: {state: %q}\n", "mongodb://"+l.mongo.Addrs()[0]+"/"+l.name+"s"))
	l.fill(items)
	l.setIn("items", `{}`, `{"b":1}`)
	l.insertInto("brands", `{"_id":1}`)
	rename := func(name string) e2e.Result {
		l.setIn("brands", `{}`, fmt.Sprintf(`{"name":%q}`, name))
		var want []string
		for id := range items {
			want = append(want, fmt.Sprintf(`items/%d {"brand":{"name":%q}}`, id, name))
		}
		return l.sync(want...)
	}
	for _, shards := range []string{"2", "3"} {
		l.Env = append(l.Env, "SHARDS="+shards)
		rename("first of " + shards)
		rename("second of " + shards)
	}
	l.insertInto("tags", `{"_id":1}`)
	equal(t, "documents that a relation sent", l.Once(0).Count("written"), items)
}

func TestVerifyJoinsAsARunDoes(t *testing.T) {
	l := newLab(t, setup{processors: joinBrand})
	l.insert(`{"_id":1,"b":1}`)
	l.insertInto("brands", `{"_id":1,"name":"Acme"}`)
	l.Once(0)
	l.Run(0, "verify")
	l.request(http.MethodPost, "/DB.items/_update/1", `{"doc":{"brand":{"name":"drifted"}}}`)
	e2e.Contains(t, l.Run(3, "verify").Stdout, "brand.name")
}

func TestCheckNamesWhatAJoinLacks(t *testing.T) {
	l := newLab(t, setup{processors: joinBrand + "," + joinNotes})
	l.insertInto("notes", `{"_id":1}`)
	e2e.Contains(t, l.Run(1, "check").Stdout, "there is no collection "+l.name+".brands", `getCollection("notes").createIndex({"item": 1})`)
	l.command(l.name, `{"createIndexes":"notes","indexes":[{"key":{"item":1,"x":1},"name":"i"}]}`)
	l.command(l.name, `{"create":"brands","viewOn":"notes","pipeline":[]}`)
	e2e.Contains(t, l.Once(1).Stderr, "join the collection behind it")
	l.command(l.name, `{"drop":"brands"}`)
	l.insertInto("brands", `{"_id":1}`)
	l.Run(0, "check")
}

func TestJoinsAreLintedAndTestedWithNoServer(t *testing.T) {
	const config = `
inputs: {name: shop, %s}
pipelines:
  name: joins
  processors:
    - lookup: {from: shop.brands, local_field: lines.b, as: lines.brand}
    - lookup: {from: shop.makers, local_field: lines.brand.code, foreign_field: code, as: lines.brand.maker, fields: [city]}
targets: {name: out, %s}
routes: {name: all, inputs: shop, pipelines: joins, targets: out}
tests:
  name: two levels
  input: shop
  records: [{body: {lines: [{b: 1}, {b: 2}]}}]
  joined: {shop.brands: [{_id: 1, code: x}], shop.makers: [{code: y, city: Rome}, {code: x, city: Oslo}]}
  expect: {out: [{body: {lines: [{b: 1, brand: {_id: 1, code: x, maker: {city: Oslo}}}, {b: 2}]}}]}
`
	const server, file = `type: mongodb, properties: {uri: "mongodb://127.0.0.1:1", `, `type: file, properties: {path: x.jsonl}`
	const shop = server + `namespaces: shop.orders}`
	suite.Project(t, config, shop, file).Run(0, "test")
	e2e.Contains(t, suite.Project(t, config, `type: file, properties: {path: in.jsonl}`, file).Run(2, "lint").Output(), "a file input cannot be queried")
	e2e.Contains(t, suite.Project(t, config, shop, server+`database: shop, collection: brands}`).Run(2, "lint").Output(), "which its own input \"shop\" joins")
	e2e.Contains(t, suite.Project(t, config, server+`namespaces: shop.orders, relate: [{from: shop.a, namespace: shop.b}]}`, file).Run(2, "lint").Output(), "add it to namespaces")
}
