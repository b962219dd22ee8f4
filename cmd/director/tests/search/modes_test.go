package search_test

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/datastream-director/datastream/cmd/internal/e2e"
)

// keepImages makes the server note each change's own document, for an input with images: post.
func (m *mirror) keepImages() {
	e2e.NeedsMongo(m.t, suite.Mongo(m.t), 6, "images")
	m.t.Helper()
	e2e.Check(m.t, m.db.RunCommand(m.t.Context(), m.parse(`{"create":"items","changeStreamPreAndPostImages":{"enabled":true}}`)).Err())
}

func TestMergeRemovesOurFieldsAndKeepsAnotherSystems(t *testing.T) {
	m := newMirror(t, setup{target: "mode: merge"})
	source := func() string { return m.ask(http.MethodGet, "/DB.items/_source/1?_source_excludes=_director", "") }
	m.insert(`{"_id":1,"note":"x","addr":{"zip":1,"city":"c"}}`)
	m.Once(0)
	m.ask(http.MethodPost, "/DB.items/_update/1", `{"doc":{"score":9,"addr":{"geo":"g"}}}`)
	m.update(1, `{"$unset":{"note":1,"addr.zip":1}}`)
	m.Once(0)
	equal(t, "merged", gjson.Get(source(), `@pretty:{"sortKeys":true}|@ugly`).Raw, `{"addr":{"city":"c","geo":"g"},"score":9}`)

	m.remove("{}")
	m.Once(0)
	m.expect("DB.items", documents{})
}

func TestAReplayMovesNoDocumentBack(t *testing.T) {
	for _, mode := range []string{"replace", "merge"} {
		t.Run(mode, func(t *testing.T) {
			m := newMirror(t, setup{input: "images: post", target: "mode: " + mode})
			m.keepImages()
			m.Once(0)
			rewind := m.checkpoint()
			m.insert(`{"_id":1,"n":1}`)
			m.update(1, `{"$set":{"n":2,"last":true}}`)
			m.Once(0)

			// The replay stops short of the last change, as it would if it crashed again.
			rewind()
			m.configure(setup{input: "images: post", target: "mode: " + mode + ", deletes: ignore", processors: `{ drop: { if: $op == "update" } }`})
			equal(t, "replayed", m.Once(0).Count("written"), 1)
			equal(t, "n", gjson.Get(m.ask(http.MethodGet, "/DB.items/_source/1", ""), "n").Int(), 2)
		})
	}
}

func TestHistoryKeepsEachChangeOnce(t *testing.T) {
	for name, target := range map[string]string{
		"dated indexes": "mode: history",
		"data stream":   "mode: history, data_stream: true, index: DB, template: {}",
	} {
		t.Run(name, func(t *testing.T) {
			m := newMirror(t, setup{input: "images: post", target: target})
			m.keepImages()
			m.insert(`{"_id":1,"n":0}`)
			m.Once(0)
			rewind := m.checkpoint()
			m.update(1, `{"$set":{"n":1}}`)
			m.update(1, `{"$set":{"n":2}}`)
			m.remove("{}")
			m.insert(`{"_id":1,"n":3}`)
			e2e.Check(t, m.items.Drop(t.Context()))
			m.Once(0)
			rewind()
			m.Once(0)
			hits := m.hits("*DB*")
			equal(t, "history", sorted(hits, func(h e2e.Hit) string { return gjson.GetBytes(h.Source, "[_source_op,_source_id,n]").Raw }),
				`["copy","1",0] ["delete","1"] ["drop"] ["insert","1",3] ["update","1",1] ["update","1",2]`)
			for _, hit := range hits {
				day := gjson.GetBytes(hit.Source, `\@timestamp`).Time().Format("2006-01-02")
				equal(t, "index", hit.Index, m.own(map[string]string{"dated indexes": "log.DB.items." + day, "data stream": ".ds-DB-000001"}[name]))
			}
		})
	}
}

func TestPatchesListEachChangeOnce(t *testing.T) {
	m := newMirror(t, setup{input: "images: post", target: "patches: true"})
	m.keepImages()
	m.insert(`{"_id":1,"n":0,"note":"x"}`)
	m.Once(0)
	rewind := m.checkpoint()
	m.update(1, `{"$set":{"n":1}}`)
	m.update(1, `{"$unset":{"note":1}}`)
	m.Once(0)
	rewind()
	m.Once(0)
	e2e.Check(t, os.RemoveAll(m.Path(".director")))
	m.Once(0)
	equal(t, "document", gjson.Get(m.ask(http.MethodGet, "/DB.items/_source/1", ""), "[n,note,json-merge-patches.#.v,json-merge-patches.#.p]").Raw,
		`[1,[1,2,3],["{\"n\":0,\"note\":\"x\"}","{\"n\":1}","{\"note\":null}"]]`)
}

func TestATemplateShapesEachNewIndexAndNoOther(t *testing.T) {
	m := newMirror(t, setup{target: `template: { settings: { number_of_shards: 2 }, mappings: "$file{mappings.json}" }`})
	m.Write("mappings.json", `{"properties": {"sku": {"type": "keyword"}}}`+"\n")
	m.ask(http.MethodPut, "/DB.existing", "{}")
	for _, collection := range []string{"items", "more", "existing"} {
		m.insertInto(collection, `{"_id":1,"sku":"A-1"}`)
	}
	m.Once(0)
	for index, want := range map[string]string{"DB.items": `["2","keyword"]`, "DB.more": `["2","keyword"]`, "DB.existing": `["1","text"]`} {
		m.expect(index, documents{"1": `{"sku":"A-1"}`})
		equal(t, index, gjson.Get(m.ask(http.MethodGet, "/"+index, ""), "*.[settings.index.number_of_shards,mappings.properties.sku.type]").Raw, want)
	}
}

func TestARefusedTemplateStopsTheRun(t *testing.T) {
	m := newMirror(t, setup{target: "template: { mappings: { properties: { sku: { type: keywrod } } } }"})
	m.insert(`{"_id":1}`)
	e2e.Contains(t, m.Once(1).Stderr, "keywrod", "correct template")
	m.expectLetters(nil)
}

func TestLogLinesGoToADataStreamOnce(t *testing.T) {
	m := newMirror(t, setup{lines: true, target: "index: DB, data_stream: true"})
	m.Write("in.jsonl", `{"n":1,"@timestamp":"2001-01-01T00:00:00Z"}`+"\n"+`{"n":2}`+"\n"+`{"n":2}`+"\n")
	e2e.Contains(t, m.Once(1).Stderr, "no index template", "set template")

	m.configure(setup{lines: true, target: "index: DB, data_stream: true, template: { mappings: { properties: { n: { type: byte } } } }"})
	for range 2 {
		equal(t, "written", m.Once(0).Count("written"), 3)
		e2e.Check(t, os.RemoveAll(m.Path(".director")))
	}
	equal(t, "lines", sorted(m.hits("DB"), func(h e2e.Hit) string {
		return fmt.Sprint(gjson.GetBytes(h.Source, "n"), ":", gjson.GetBytes(h.Source, `\@timestamp`).Time().Year() > 2001)
	}), "1:false 2:true 2:true")
	e2e.Contains(t, m.ask(http.MethodGet, "/DB/_mapping", ""), m.own(".ds-DB-"), `"byte"`)

	m.configure(setup{lines: true, target: "index: DB"})
	e2e.Contains(t, m.Once(1).Stderr, "set data_stream: true")
}

func TestAnIngestPipelinesErrorsRejectTheirOwnRecords(t *testing.T) {
	m := newMirror(t, setup{lines: true, target: `index: DB, id: "{id}", ingest_pipeline: DB, concurrency: 1`})
	m.Write("in.jsonl", `{"id":"failed","text":"a b","fail":true}
{"id":"good","text":"a b"}
{"id":"unmatched","text":"ab"}
{"id":"dropped","text":"a b","drop":true}
{"id":"twice","text":"a b","n":1,"n":2}
{"id":"also good","text":"c d"}
`)
	d := m.Start("--once")
	d.AwaitTrouble("create the pipeline")
	m.ask(http.MethodPut, "/_ingest/pipeline/DB", `{"processors":[
		{"fail":{"if":"ctx.fail != null","message":"told to fail"}}, {"drop":{"if":"ctx.drop != null"}},
		{"dissect":{"field":"text","pattern":"%{first} %{}"}}, {"remove":{"field":["id","text"]}}]}`)
	d.Wait(3)
	m.expect("DB", documents{"good": `{"first":"a"}`, "also good": `{"first":"c"}`})
	letters := m.Letters()
	equal(t, "dead letters", len(letters), 3)
	reasons := map[string]string{"failed": "told to fail", "unmatched": "dissect pattern", "twice": "Duplicate field"}
	for _, letter := range letters {
		shown := m.Run(0, "dead-letters", "show", letter.ID).Stdout
		for id, reason := range reasons {
			equal(t, id+" is rejected for: "+letter.Reason, strings.Contains(shown, `"`+id+`"`), strings.Contains(letter.Reason, reason))
		}
	}
}
