package mirror

import (
	"net/http"
	"testing"

	"github.com/datastream-director/datastream/cmd/internal/e2e"
)

func TestARoutedDocumentIsDeletedBeforeAnyRefresh(t *testing.T) {
	l := newLab(t, setup{target: `routing: "{tenant}"`})
	l.shard("items")
	l.request(http.MethodPut, "/DB.unrelated/_doc/1", `{}`)
	d := l.Start().AwaitReady()
	l.insert(`{"_id": 1, "tenant": "x"}`)
	l.remove(`{"_id": 1}`)
	l.insert(`{"_id": 2, "tenant": "y"}`)
	l.await(d, `items/2 {"tenant":"y"}`, `unrelated/1 {}`)
	d.Kill()
	l.remove(`{"_id": 2}`)
	l.sync(`unrelated/1 {}`)
}

func TestADocumentThatMovesHasOneCopy(t *testing.T) {
	l := newLab(t, setup{target: `index: "${DB}.{region}", routing: "{tenant}"`})
	l.shard("eu", "us")
	l.insert(`{"_id": 1, "region": "eu", "tenant": "a"}`)
	l.sync(`eu/1 {"region":"eu","tenant":"a"}`)
	l.set(1, `{"region": "us"}`)
	l.sync(`us/1 {"region":"us","tenant":"a"}`)
	for _, tenant := range []string{"b", "c", "d", "e", "f"} { // some share a shard, and some do not
		l.set(1, `{"tenant": "`+tenant+`"}`)
		l.sync(`us/1 {"region":"us","tenant":"` + tenant + `"}`)
	}
}

func TestACustomIDLeavesNothingBehind(t *testing.T) {
	l := newLab(t, setup{target: `id: "{sku}"`})
	l.insert(`{"_id": 1, "sku": "a"}`)
	l.sync(`items/a {"sku":"a"}`)
	l.set(1, `{"sku": "b"}`)
	l.sync(`items/b {"sku":"b"}`)
	l.remove(`{}`)
	l.sync()
}

func TestTwoDocumentsCanSwapTheirIDs(t *testing.T) {
	for _, routing := range []string{``, `, routing: "{t}"`} {
		l := newLab(t, setup{target: `id: "{sku}"` + routing})
		l.insert(`{"_id": 1, "sku": "a", "t": "x"}`, `{"_id": 2, "sku": "b", "t": "y"}`)
		l.Once(0)
		l.set(1, `{"sku": "b"}`)
		l.set(2, `{"sku": "a"}`)
		l.sync(`items/b {"sku":"b","t":"x"}`, `items/a {"sku":"a","t":"y"}`)
	}
}

func TestADocumentLeavesAndRejoinsAFilter(t *testing.T) {
	for name, s := range map[string]setup{"route": {route: `if: status == "live"`}, "pipeline": {processors: `drop: {if: status != "live"}`}} {
		t.Run(name, func(t *testing.T) {
			l := newLab(t, s)
			l.insert(`{"_id": 1, "status": "live"}`, `{"_id": 2, "status": "draft"}`)
			result := l.sync(`items/1 {"status":"live"}`)
			equal(t, "written and filtered", [2]int{result.Count("written"), result.Count("filtered")}, [2]int{1, 1})
			l.set(1, `{"status": "draft"}`)
			l.sync()
			l.set(1, `{"status": "live"}`)
			l.sync(`items/1 {"status":"live"}`)
			l.remove(`{}`)
			l.sync()
		})
	}
}

func TestAFilteredDocumentCannotRemoveAnotherNamespacesDocument(t *testing.T) {
	l := newLab(t, setup{input: `namespaces: ["${DB}.items", "${DB}.dogs"]`, target: `index: "${DB}.pets", id: "{$key}"`, route: `if: live == true`})
	l.insertInto("dogs", `{"_id": 1, "live": true}`)
	l.insert(`{"_id": 1, "live": false}`)
	l.Once(0)
	l.set(1, `{"n": 1}`)
	l.remove(`{}`)
	l.sync(`pets/1 {"live":true}`)
}

func TestASplitShrinks(t *testing.T) {
	l := newLab(t, setup{processors: `unwind: {field: n}`})
	l.insert(`{"_id": 1, "n": [5, 6, 7]}`)
	l.sync(`items/1:0 {"n":5}`, `items/1:1 {"n":6}`, `items/1:2 {"n":7}`)
	l.set(1, `{"n": [8]}`)
	l.sync(`items/1:0 {"n":8}`)
	l.remove(`{}`)
	l.sync()
}

func TestAFinalRouteKeepsWhatItTakes(t *testing.T) {
	l := newLab(t, setup{})
	l.Write("director.yaml", `
inputs: {name: shop, type: mongodb, properties: {uri: "${MONGO}", namespaces: "${DB}.items"}}
targets:
  - {name: vip, type: elasticsearch, properties: {urls: "${SEARCH}", index: "${DB}.vip"}}
  - {name: rest, type: elasticsearch, properties: {urls: "${SEARCH}", index: "${DB}.rest"}}
routes:
  - {name: vip, inputs: shop, if: total > 100, final: true, targets: vip}
  - {name: rest, inputs: shop, targets: rest}
`)
	l.insert(`{"_id": 1, "total": 500}`, `{"_id": 2, "total": 5}`)
	l.sync(`vip/1 {"total":500}`, `rest/2 {"total":5}`)
	l.set(1, `{"total": 6}`)
	l.set(2, `{"total": 600}`)
	l.sync(`rest/1 {"total":6}`, `vip/2 {"total":600}`)
	l.remove(`{}`)
	l.sync()
}

func TestAPipelineErrorIsADeadLetterUntilAGoodWrite(t *testing.T) {
	l := newLab(t, setup{processors: `convert: {field: n, type: integer, tag: count}`})
	l.insert(`{"_id": 1, "n": "many"}`, `{"_id": 2, "n": "2"}`)
	equal(t, "dead-lettered", l.Once(3).Count("dead_lettered"), 1)
	letter := l.Letters()[0]
	e2e.Contains(t, letter.Reason, `pipeline "steps"`, "step 1", "count")
	e2e.Contains(t, l.Run(0, "dead-letters", "show", letter.ID[:8]).Stdout, `"n": "many"`)
	l.set(1, `{"n": "1"}`)
	l.sync(`items/1 {"n":1}`, `items/2 {"n":2}`)
	equal(t, "dead letters", len(l.Letters()), 0)
}

func TestADropRemovesOnlyOurDocuments(t *testing.T) {
	for name, s := range map[string]setup{
		"by version":       {},
		"by memory":        {target: `id: "{sku}"`},
		"through a queue":  {target: `buffer: disk`},
		"whole database":   {input: `namespaces: "${DB}"`},
		"whole deployment": {input: `namespaces: "/^${DB}\\./"`},
	} {
		t.Run(name, func(t *testing.T) {
			l := newLab(t, s)
			l.request(http.MethodPut, "/DB.items", `{"mappings":{"properties":{"kept":{"type":"ip"}}}}`)
			l.request(http.MethodPut, "/DB.items/_doc/theirs", `{}`)
			l.insert(`{"_id": "a", "sku": "a"}`)
			d := l.Start()
			l.await(d, `items/theirs {}`, `items/a {"sku":"a"}`)
			e2e.Check(t, l.items.Drop(t.Context()))
			l.insert(`{"_id": "b", "sku": "b"}`)
			l.await(d, `items/theirs {}`, `items/b {"sku":"b"}`)
			d.Stop()

			e2e.Check(t, l.db.Drop(t.Context()))
			l.insert(`{"_id": "c", "sku": "c"}`)
			l.sync(`items/theirs {}`, `items/c {"sku":"c"}`)
			if l.search.Do(t.Context(), http.MethodPut, "/"+l.name+".items/_doc/x", `{"kept":"no address"}`, nil) == nil {
				t.Error("the mapping is gone")
			}
		})
	}
}

func TestADropIsIgnoredOrTakesAllOnRequest(t *testing.T) {
	for target, want := range map[string][]string{`drops: ignore`: {`items/1 {}`, `items/theirs {}`}, `exclusive: true`: nil} {
		l := newLab(t, setup{target: target})
		l.request(http.MethodPut, "/DB.items/_doc/theirs", `{}`)
		l.insert(`{"_id": 1}`)
		l.Once(0)
		e2e.Check(t, l.items.Drop(t.Context()))
		l.sync(want...)
	}
}

func TestARenameOverACollectionCopiesItAgain(t *testing.T) {
	for _, input := range []string{``, `namespaces: "${DB}.items*", exclude: "${DB}.items_new"`} {
		l := newLab(t, setup{input: input})
		l.insert(`{"_id": 1}`, `{"_id": 2}`)
		l.insertInto("items_new", `{"_id": 2, "new": true}`, `{"_id": 3}`)
		l.insertInto("other", `{"_id": 4}`)
		d := l.Start()
		l.await(d, `items/1 {}`, `items/2 {}`)
		l.command("admin", `{"renameCollection": "DB.items_new", "to": "DB.items", "dropTarget": true}`)
		l.await(d, `items/2 {"new":true}`, `items/3 {}`)
		d.Stop()
		l.command(l.name, `{"aggregate": "other", "pipeline": [{"$out": "items"}], "cursor": {}}`)
		l.sync(`items/4 {}`)
	}
}
