package pipelines_test

import (
	"bytes"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/datastream-director/datastream/pipelines"
	"github.com/datastream-director/datastream/plugins/record"
)

// scriptStep returns a step whose function has this body, with any further settings.
func scriptStep(body string, more ...string) string {
	source := strconv.Quote("module.exports = function (doc, ns) { " + body + " }")
	return "{script: {" + strings.Join(append(more, "source: "+source), ", ") + "}}"
}

func TestAMappersResult(t *testing.T) {
	const input = `{"a":1,"b":{"c":[1,2]},"n":null}`
	checkSteps(t, []stepCase{
		{scriptStep(`doc.z = ns; doc.a++; return doc`), input, `{"a":2,"b":{"c":[1,2]},"n":null,"z":"shop.orders"}`},
		{scriptStep(`this.b.c.push({d: doc.a}); return this`), input, `{"a":1,"b":{"c":[1,2,{"d":1}]},"n":null}`},
		{scriptStep(`return {x: doc.b, y: null, u: undefined, f: function () {}}`), input, `{"x":{"c":[1,2]},"y":null}`},
		{scriptStep(`doc.a = null; doc.b.c = undefined; delete doc.n; return doc`), input, `{"b":{}}`},
		{scriptStep(`delete doc.a; doc.a = 5; return doc`), input, `{"b":{"c":[1,2]},"n":null,"a":5}`},
		{scriptStep(`return {keys: Object.keys(doc), nil: typeof doc.n, has: "n" in doc}`), input, `{"keys":["a","b","n"],"nil":"undefined","has":true}`},
		{scriptStep(`return {text: JSON.stringify(doc.b), back: JSON.parse("[1.5]")}`), input, `{"text":"{\"c\":[1,2]}","back":[1.5]}`},
		{scriptStep(`return {at: new Date(Date.UTC(2026, 0, 31, 1, 2, 3, 120))}`), input, `{"at":"2026-01-31T01:02:03.120Z"}`},
		{scriptStep(`doc.a = 2; return true`), input, input},
		{scriptStep(`doc.a = 2; return [doc]`), input, input},
		{scriptStep(`return false`), input, "excluded"},
		{scriptStep(``), input, "excluded"},
		{scriptStep(`return _.omit(doc, "b", "n")`), input, `{"a":1}`},
		{scriptStep(`return {t: _.template("<%= a %>!", doc), u: _.template("<%= a %>?")(doc)}`), input, `{"t":"1!","u":"1?"}`},
		{scriptStep(`return {loaded: "_" in globalThis, io: [typeof require, typeof fetch, typeof process].join()}`), input, `{"loaded":false,"io":"undefined,undefined,undefined"}`},
		{`{set: {field: s, value: x}}, ` + scriptStep(`doc.s += "y"; return doc`) + `, {remove: {field: b}}`, input, `{"a":1,"n":null,"s":"xy"}`},
	})
}

func TestAScriptsFailures(t *testing.T) {
	checkSteps(t, []stepCase{
		{scriptStep(`return doc.x.y`), `{}`, `...(script): line 1, column 52: the script threw TypeError: Cannot read property 'y'`},
		{scriptStep(`doc.a = 2; throw "no"`, "ignore_failure: true"), `{"a":1}`, `{"a":1}`},
		{scriptStep(`throw {toString: function () { for (;;); }}`, "timeout: 200ms"), `{}`, `...a value that has no text`},
		{scriptStep(`for (;;) try { for (;;); } catch (e) {}`, "timeout: 200ms"), `{}`, `...ran for more than 200ms`},
		{scriptStep(`return {get a() { for (;;); }}`, "timeout: 200ms"), `{}`, `...ran for more than 200ms`},
		{scriptStep(`(function f() { f() })()`), `{}`, `...nested more than 1000 deep`},
		{scriptStep(`doc.self = doc; return doc`), `{}`, `...contains itself`},
		{scriptStep(`var a = ["x".repeat(1e6)]; for (var i = 0; i < 40; i++) a = [a, a]; return {a: a}`, "timeout: 1m"), `{}`, `...more than 256 MiB`},
		{scriptStep(`return JSON.parse("[".repeat(1e5) + "]".repeat(1e5))`), `{}`, `...nested too deeply`},
		{scriptStep(`return {at: new Date("never")}`), `{}`, `...invalid Date`},
		{scriptStep(`return Promise.resolve(doc)`), `{}`, `...returned a promise`},
		{scriptStep(`doc._meta_monstache = "x"; return doc`), `{}`, `..._meta_monstache is text`},
	})
}

func TestAScriptsValuesCannotCrashIt(t *testing.T) {
	for _, c := range []struct {
		format            record.Format
		body, input, want string
	}{
		{record.BSON, `return {at: doc.at.In(null)}`, `{"at":{"$date":"2024-03-05T06:07:08Z"}}`, "...missing Location"},
		{record.JSON, `return {text: JSON.stringify(doc)}`, strings.Repeat(`{"a":`, 600) + "1" + strings.Repeat("}", 600), "...more than 500 levels"},
	} {
		if got := outcome(chainOf(t, scriptStep(c.body)), update(t, c.format, c.input)); !matches(got, c.want) {
			t.Errorf("%s: got %.200s", c.body, got)
		}
	}
}

func TestAScriptWorksAfterItsTimeRanOut(t *testing.T) {
	chain := chainOf(t, scriptStep(`while (doc.spin); return doc`, "timeout: 500ms"))
	for _, c := range [][2]string{{`{"spin":true}`, "...ran for more"}, {`{}`, `{}`}} {
		if got := outcome(chain, update(t, record.JSON, c[0])); !matches(got, c[1]) {
			t.Errorf("%s: got %s", c[0], got)
		}
	}
}

func TestBSONTypesInAScript(t *testing.T) {
	const input = `{"_id":{"$oid":"65e6b6cc0000000000000001"},"exact":{"$numberDecimal":"1.234567890123456789012345678901234"},
		"big":{"$numberLong":"9007199254740993"},"long":{"$numberLong":"7"},"at":{"$date":"2024-03-05T06:07:08.120Z"},"price":5.0,
		"uuid":{"$binary":{"base64":"AAECAwQFBgcICQoLDA0ODw==","subType":"04"}},"ts":{"$timestamp":{"t":9,"i":3}},
		"list":[{"$oid":"65e6b6cc0000000000000002"},2.0,{"$numberLong":"3"},{"$minKey":1},{"$regularExpression":{"pattern":"^a","options":"i"}},null]}`
	rec := update(t, record.BSON, input)
	for _, body := range []string{`return doc`, `JSON.stringify(doc); return doc`, `return _.extend({}, doc)`, `for (var k in doc) doc[k] = doc[k]; return doc`} {
		if out, _, err := process(chainOf(t, scriptStep(body)), rec); err != nil || !bytes.Equal(out[0].Body, rec.Body) {
			t.Errorf("%s changed the document: %v %v", body, err, out)
		}
	}
	out, _, err := process(chainOf(t, scriptStep(`return {
		id: doc._id.slice(-2), size: doc.exact.String().length, moved: doc.big, digits: "" + doc.big, long: doc.long + 1, price: doc.price * 2,
		unix: doc.at.Unix(), day: doc.at.Format("2006-01-02"), month: "m" + doc.at.UTC().Month(), after: doc.at.Add(5).After(doc.at), later: doc.at.AddDate(1, 0, 0),
		uuid: stringFromBinData(doc.uuid), kind: doc.uuid.Subtype, t: doc.ts.T}`)), rec)
	want := update(t, record.BSON, `{"id":"01","size":35,"moved":{"$numberLong":"9007199254740993"},"digits":"9007199254740993","long":{"$numberLong":"8"},"price":10.0,
		"unix":1709618828,"day":"2024-03-05","month":"m3","after":true,"later":{"$date":"2025-03-05T06:07:08.120Z"},"uuid":"00010203-0405-0607-0809-0a0b0c0d0e0f","kind":4,"t":9}`)
	if err != nil {
		t.Fatal(err)
	}
	if !bytes.Equal(out[0].Body, want.Body) {
		t.Errorf("got %s\nwant %s", bson.Raw(out[0].Body), bson.Raw(want.Body))
	}
}

func TestFiltersAndTheUpdateDescription(t *testing.T) {
	const byChange = `{script: {mode: filter, source: "module.exports = function (doc, ns, u) { return doc.live && 'price' in u.updatedFields }"}}`
	for _, c := range []struct {
		steps, input, changed, want string
	}{
		{scriptStep(`doc.a = 2; return {}`, "mode: filter"), `{"a":1}`, "", `{"a":1}`},
		{scriptStep(`return 0`, "mode: filter"), `{}`, "", "excluded"},
		{scriptStep(`return 0`, "mode: filter", "rejected: keep", "if: a == 1"), `{"a":1}`, "", "skipped"},
		{byChange, `{"live":true,"price":1}`, "price", `{"live":true,"price":1}`},
		{byChange, `{"live":true,"price":1}`, "live", "skipped"},
		{byChange, `{"live":false,"price":1}`, "live", "excluded"},
		{scriptStep(`return arguments[2]`), `{"a":{"b":1}}`, "a.b gone", `{"updatedFields":{"a.b":1},"removedFields":["gone"],"truncatedArrays":[]}`},
		{scriptStep(`return arguments[2]`), `{"a":1}`, "", `{}`},
	} {
		rec := update(t, record.BSON, c.input)
		rec.Extra = &record.Extra{Changed: strings.Fields(c.changed)}
		if got := outcome(chainOf(t, c.steps), rec); got != c.want {
			t.Errorf("%s on %s\n got %s\nwant %s", c.steps, c.input, got, c.want)
		}
	}
}

func TestAScriptChoosesAnAddress(t *testing.T) {
	const show = `, {set: {field: at, copy_from: $meta.address, ignore_empty_value: true}}`
	checkSteps(t, []stepCase{
		{
			scriptStep(`doc._meta_monstache = {index: "i", id: 7, parent: "p", pipeline: "q", version: 3, versionType: "external", retryOnConflict: 2, type: "t"}; return doc`) + show,
			`{}`, `{"at":{"index":"i","id":"7","routing":"p","pipeline":"q"}}`,
		},
		{
			scriptStep(`return {_meta_monstache: {index: "i"}}`) + "," + scriptStep(`doc._meta_monstache.routing = "r"; return doc`) + show,
			`{}`, `{"at":{"index":"i","routing":"r"}}`,
		},
		{scriptStep(`if (doc.a) doc._meta_monstache = {}; return doc`) + show, `{"_meta_monstache":{"index":"theirs"}}`, `{}`},
		{scriptStep(`return {_meta_monstache: {skip: false}}`, "if: a == 1"), `{"a":1}`, "skipped"},
	})
}

func TestAScriptPaysOnlyForWhatItNames(t *testing.T) {
	plain, steering := chainOf(t, scriptStep(`return false`)), chainOf(t, scriptStep(`return {_meta_monstache: arguments[2]}`))
	if plain.Steers() || plain.Reads()&pipelines.ReadsChanged != 0 || !steering.Steers() || steering.Reads()&pipelines.ReadsChanged == 0 {
		t.Errorf("plain: %v %b; steering: %v %b", plain.Steers(), plain.Reads(), steering.Steers(), steering.Reads())
	}
	if _, verdict, err := plain.Run(begin(deletion(t)), nil); verdict != pipelines.Passed || err != nil {
		t.Errorf("a delete met the script: %v %v", verdict, err)
	}
}

func TestWhatAScriptKeepsOutlivesItsRecord(t *testing.T) {
	chain := chainOf(t, `{set: {field: text, expr: "'n' + string(n)"}}, `+scriptStep(`
		var last = globalThis.last; globalThis.last = doc;
		return {n: doc.n, sound: !last || last.text === "n" + last.n}`))
	var workers sync.WaitGroup
	for range 4 {
		workers.Go(func() {
			workspace, rec := pipelines.NewWorkspace("in"), new(record.Record)
			for n := range 200 {
				rec.Body = fmt.Appendf(rec.Body[:0], `{"n":%d}`, n)
				items, _, err := chain.Run(workspace.Begin(rec), nil)
				if want := fmt.Sprintf(`{"n":%d,"sound":true}`, n); err != nil || items[0].Body().Text() != want {
					t.Errorf("record %d: %v", n, err)
					return
				}
			}
		})
	}
	workers.Wait()
}

func TestAScriptsLogIsBounded(t *testing.T) {
	var log bytes.Buffer
	workspace := pipelines.NewWorkspace("in")
	workspace.Log = slog.New(slog.NewTextHandler(&log, nil))
	chain := chainOf(t, scriptStep(`console.warn("saw", doc); var long = "x".repeat(1e5); for (var i = 0; i < 5000; i++) console.log(long); return doc`))
	if _, _, err := chain.Run(workspace.Begin(update(t, record.JSON, `{"a":1}`)), nil); err != nil {
		t.Fatal(err)
	}
	if !strings.Contains(log.String(), `level=WARN msg="a script says" script=example#1 text="saw {\"a\":1}"`) || log.Len() > 2<<20 {
		t.Errorf("%d bytes: %.300s", log.Len(), log.String())
	}
}

func TestFaultsOfScripts(t *testing.T) {
	dir := t.TempDir()
	file := func(name, content string) string {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		return "path: " + strconv.Quote(filepath.Join(dir, name))
	}
	for given, want := range map[string]string{
		``:                                       "there is no script",
		`source: "1", path: a.js`:                "remove one",
		`source: "var a = 1"`:                    "exports no function",
		`source: "nothing()"`:                    "ReferenceError",
		`source: "findId(1)"`:                    "move the call into the exported function",
		`source: "for (;;);", timeout: 50ms`:     "ran for more than 50ms",
		`source: "1", timeout: 2m`:               "between 1ms and 1m",
		`source: "1", rejected: keep`:            "rejected is for a filter",
		`path: /no/such.js`:                      "cannot be read",
		file("latin.js", "// caf\xe9"):           "not saved as UTF-8",
		file("bad.js", "var a;\r\nvar b = 1 +;"): "bad.js:2:12: this is not valid JavaScript",
		file("good.js", "\uFEFFmodule.exports = function () {}\r\n//# sourceMappingURL=none.map"): "",
	} {
		if _, problems := compile(t, example("{script: {"+given+"}}")); !strings.Contains(fmt.Sprint(problems), want) || want == "" && problems != nil {
			t.Errorf("%s\n got %v\nwant %s", given, problems, want)
		}
	}
}
