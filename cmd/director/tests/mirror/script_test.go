package mirror

import (
	"net/http"
	"testing"

	"github.com/datastream-director/datastream/cmd/internal/e2e"
)

func scriptLab(t *testing.T, source string) *lab {
	l := newLab(t, setup{processors: `script: {path: mapper.js}`})
	l.Write("mapper.js", source)
	return l
}

func TestAScriptMovesDropsAndSkipsExactly(t *testing.T) {
	l := scriptLab(t, `module.exports = function (doc, ns) {
		if (doc.hidden) return false;
		doc._meta_monstache = {index: doc.to && ns + "-" + doc.to, id: doc.sku, routing: doc.tenant, pipeline: doc.via};
		if (doc.frozen) doc._meta_monstache.skip = true;
		return _.pick(doc, "n", "_meta_monstache");
	}`)
	l.shard("items", "items-eu")
	l.request(http.MethodPut, "/_ingest/pipeline/DB", `{"processors":[{"set":{"field":"piped","value":true}}]}`)
	l.insert(`{"_id": 1, "n": 1}`, `{"_id": 2, "n": 2, "sku": "b", "to": "eu", "tenant": "x", "via": "`+l.name+`"}`)
	d, second := l.Start(), `items-eu/b {"piped":true}`
	l.set(2, `{"n": null}`)
	l.await(d, `items/1 {"n":1}`, second)
	for _, step := range [][2]string{
		{`{"to": "eu"}`, `items-eu/1 {"n":1}`},
		{`{"tenant": "a", "n": 2}`, `items-eu/1 {"n":2}`},
		{`{"tenant": "c", "n": 3}`, `items-eu/1 {"n":3}`},
		{`{"sku": "a", "to": null}`, `items/a {"n":3}`},
	} {
		l.set(1, step[0])
		l.await(d, step[1], second)
	}
	d.Kill()
	l.sync(`items/a {"n":3}`, second)
	l.request(http.MethodDelete, "/DB.items/_doc/a?routing=c", "")
	l.Run(3, "verify")
	l.Run(0, "verify", "--repair")
	l.Run(0, "verify")
	l.set(1, `{"frozen": true, "n": 4}`)
	l.set(2, `{"hidden": true}`)
	l.sync(`items/a {"n":3}`)
	l.remove(`{}`)
	l.sync()
}

func TestAnEditedScriptIsReloaded(t *testing.T) {
	l := scriptLab(t, `module.exports = function (doc, ns, update) { return {changed: _.keys(update.updatedFields)} }`)
	l.insert(`{"_id": 1}`)
	d := l.Start()
	l.await(d, `items/1 {"changed":[]}`)
	l.set(1, `{"a": 1}`)
	l.await(d, `items/1 {"changed":["a"]}`)
	l.Write("mapper.js", "module.exports = function (doc) {\n  return doc +;\n}")
	d.AwaitLog("mapper.js:2:15")
	l.Write("mapper.js", `module.exports = function (doc) { console.log("second version"); return doc }`)
	d.AwaitLog("reloaded")
	l.set(1, `{"a": 2}`)
	l.await(d, `items/1 {"a":2}`)
	d.AwaitLog("second version")
	d.Stop()
}

func TestASyntaxErrorIsPlacedInTheYAML(t *testing.T) {
	p := suite.Project(t, `pipelines:
  - name: steps
    processors:
      - script:
          source: |
            module.exports = function (doc) {
              return "é" + ;
            }
`)
	e2e.Contains(t, p.Run(2, "lint").Output(), "director.yaml:7:28: this is not valid JavaScript")
}

func TestAScriptQueriesTheSource(t *testing.T) {
	l := scriptLab(t, `module.exports = function (doc) {
		var brands = {collection: "brands"}, parts = {collection: "parts", sort: {rank: -1}, limit: 2, select: {_id: 0, rank: 1}};
		if (doc.bad) return {never: find({$nonsense: 1})};
		return {
			brand: findId(doc.brand, brands).name,
			none: [findId(9, brands), findOne({name: "none"}, brands)],
			top: find({brand: doc.brand}, parts),
			ranks: doc.parts.map(function (id) { return findId(id, {collection: "parts", select: {rank: 1}}).rank }),
			listed: find({brand: {$in: [doc.brand]}}, {collection: "parts"}).length,
			total: pipe([{$group: {_id: null, sum: {$sum: "$rank"}}}], parts)[0].sum
		};
	}`)
	const brand = `{"$oid": "65e6b6cc0000000000000001"}`
	l.insertInto("brands", `{"_id": `+brand+`, "name": "Acme"}`)
	l.insertInto("parts", `{"_id": 1, "rank": 1, "brand": `+brand+`}`, `{"_id": 2, "rank": 3, "brand": `+brand+`}`, `{"_id": 3, "rank": 2, "brand": `+brand+`}`)
	l.insertInto("parts", `{"_id": 4, "brand": "65e6b6cc0000000000000001"}`)
	l.insert(`{"_id": 1, "brand": `+brand+`, "parts": [3, 2, 1]}`, `{"_id": 2, "bad": true}`)
	l.Once(3)
	const rest = `","none":[null,null],"top":[{"rank":3},{"rank":2}],"ranks":[2,3,1],"listed":4,"total":6}`
	e2e.Check(t, l.holds(`items/1 {"brand":"Acme`+rest))
	e2e.Contains(t, l.Letters()[0].Reason, "find: ", "$nonsense")

	l.command(l.name, `{"update": "brands", "updates": [{"q": {}, "u": {"$set": {"name": "Apex"}}}]}`)
	l.sync(`items/1 {"brand":"Apex` + rest)
}
