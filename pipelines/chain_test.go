package pipelines_test

import (
	"bytes"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/datastream-director/datastream/pipelines"
	"github.com/datastream-director/datastream/plugins/record"
)

func TestFailures(t *testing.T) {
	checkSteps(t, []stepCase{
		{`trim: {field: a}, trim: {field: b, tag: second}`, `{"a":""}`,
			`pipeline "example", step 2 (trim, tag "second"): field "b" is missing; set ignore_missing, or test it in an if`},
		{`trim: {field: a, on_failure: [set: {field: b, value: 1}, fail: {message: "no {{b}}"}]}`, `{}`,
			`pipeline "example", step 1.on_failure.2 (fail): no 1`},
		{`trim: {field: a, on_failure: [set: {field: why, value: "{{_ingest.on_failure_pipeline}}: {{_ingest.on_failure_message}}"}]}`, `{"a":1}`,
			`{"a":1,"why":"example: field \"a\" is a number, not text; convert it first"}`},
		{`trim: {field: a, ignore_failure: true, on_failure: [drop: {}]}, set: {field: b, value: 1}`, `{}`, `{"b":1}`},
		{`trim: {field: a, on_failure: [drop: {}]}`, `{}`, `excluded`},
		{`drop: {if: a > 1}`, `{"a":"x"}`, `...step 1 (drop): if a > 1: > does not apply to text and a number`},
		{`drop: {if: a > 1, ignore_failure: true}`, `{"a":"x"}`, `{"a":"x"}`},
		{`foreach: {field: a, processor: {trim: {field: _ingest._value}}}`, `{"a":[1]}`, `...step 1.processor (trim)`},
		{`rename: {field: a, target_field: b.c, ignore_failure: true}`, `{"a":1,"b":2}`, `{"a":1,"b":2}`},
	})
}

func TestErrorsQuoteNoValues(t *testing.T) {
	for _, step := range []string{
		`convert: {field: a, type: long}`, `bytes: {field: a}`, `date: {field: a, formats: UNIX}`, `json: {field: a}`,
		`grok: {field: a, patterns: "%{INT:n}"}`, `dissect: {field: a, pattern: "%{b} %{c}"}`, `urldecode: {field: a}`,
		`kv: {field: a, field_split: " ", value_split: "="}`, `uri_parts: {field: a}`, `csv: {field: a, target_fields: b}`,
		`set: {field: b, expr: int(a)}`, `set: {field: "a.{{a}}", value: 1}`,
	} {
		_, _, err := process(chainOf(t, step), update(t, record.JSON, `{"a":"private%\""}`))
		if err == nil || strings.Contains(err.Error(), "private") || !strings.Contains(err.Error(), "; ") {
			t.Errorf("%s: %v", step, err)
		}
	}
}

func TestPipelinesCallEachOther(t *testing.T) {
	library := libraryOf(t, `
- name: outer
  processors:
    - pipeline: {name: inner, on_failure: [set: {field: failed_in, value: "{{_ingest.on_failure_pipeline}}"}]}
    - set: {field: done, value: true}
- name: inner
  processors: [unwind: {field: a}, uppercase: {field: a}]`)
	for input, want := range map[string]string{
		`{"a":["x","y"]}`: `{"a":"X","done":true}` + "\n" + `{"a":"Y","done":true}`,
		`{"a":["x",1]}`:   `{"a":["x",1],"failed_in":"inner","done":true}`,
		`{"a":[]}`:        `excluded`,
	} {
		if got := outcome(library.Chain([]string{"outer"}, ""), update(t, record.JSON, input)); got != want {
			t.Errorf("%s\n got %s\nwant %s", input, got, want)
		}
	}
	if calls := library.Calls("outer"); !slices.Equal(calls, []string{"inner"}) {
		t.Errorf("calls %v", calls)
	}
}

func TestCyclesAreRefused(t *testing.T) {
	library, problems := compile(t, `
- {name: a, processors: [pipeline: {name: b}]}
- {name: b, processors: [trim: {field: x, on_failure: [pipeline: {name: a}]}]}`)
	want := "1.processors.0.trim.on_failure.0.pipeline.name: the pipelines call each other without end (a > b > a); remove one of the calls"
	if len(problems) != 1 || problems[0].String() != want {
		t.Errorf("got %v", problems)
	}
	if got := outcome(library.Chain([]string{"a"}, ""), update(t, record.JSON, `{}`)); got != `{}` {
		t.Errorf("the faulty library gave %s", got)
	}
}

func TestLint(t *testing.T) {
	for step, want := range map[string]string{
		`lowercas: {field: a}`:                                                 `lowercas: unknown processor "lowercas"; did you mean "lowercase"?`,
		`{drop: {}, if: a}`:                                                    `if: "if" stands beside the processor`,
		`{drop: {}, trim: {field: a}}`:                                         `trim: the step has a second processor`,
		`trim: {}`:                                                             `trim: "field" is missing`,
		`trim: {field: a.}`:                                                    `trim.field: "a." is not the name of a field`,
		`trim: {field: $key}`:                                                  `trim.field: $key cannot be changed`,
		`set: {field: a}`:                                                      `set: there is no value`,
		`set: {field: a, value: 1, expr: b}`:                                   `set.expr: value and expr both give the value`,
		`set: {field: a, value: "{{b"}`:                                        `set.value: the placeholder is not closed`,
		`set: {field: "a{{b", value: 1}`:                                       `set.field: the placeholder is not closed`,
		`set: {field: "$meta.{{a}}", value: 1}`:                                `set.field: $meta cannot be changed`,
		`remove: {field: [a, $doc]}`:                                           `remove.field.1: $doc cannot be taken out`,
		`pipeline: {name: exampel}`:                                            `pipeline.name: unknown pipeline "exampel"; did you mean "example"?`,
		`split: {field: a, separator: "(?<=a)"}`:                               `split.separator: error parsing regexp`,
		`gsub: {field: a, pattern: b, replacement: $1}`:                        `gsub.replacement: a $ names no group`,
		`grok: {field: a, patterns: "%{WROD:b}"}`:                              `grok.patterns.0: unknown pattern "WROD"; did you mean "WORD"?`,
		`grok: {field: a, patterns: [a, "(?!b)"]}`:                             `grok.patterns.1: the pattern is not a regular expression`,
		`grok: {field: a, patterns: "%{INT:b:num}"}`:                           `grok.patterns.0: unknown type "num"`,
		`grok: {field: a, patterns: "%{A}", pattern_definitions: {A: "%{A}"}}`: `grok.patterns.0: the pattern A refers to itself`,
		`dissect: {field: a, pattern: "%{b}%{c}"}`:                             `dissect.pattern: nothing follows the key "b"`,
		`dissect: {field: a, pattern: "%{*b} %{c}"}`:                           `dissect.pattern: %{*b} and %{&b} go together`,
		`date: {field: a, formats: YYYY-MM}`:                                   `date.formats.0: "YYYY" is not known`,
		`date: {field: a, formats: UNIX, timezone: Local}`:                     `date.timezone: unknown time zone`,
		`date: {field: a, formats: UNIX, locale: de}`:                          `date.locale: only English`,
		`csv: {field: a, target_fields: b, separator: ab}`:                     `csv.separator: the separator is not one character`,
		`dot_expander: {field: a}`:                                             `dot_expander.field: "a" has no dot`,
		`mask: {field: a, method: hash}`:                                       `mask: a hash without a key`,
		`mask: {field: a, key: ""}`:                                            `mask: a hash without a key`,
		`mask: {field: [a, a.b]}`:                                              `mask.field.1: a.b is hidden by another`,
		`keep: {field: $key}`:                                                  `keep.field.0: $key is not a field of the document`,
		`foreach: {field: a, processor: {unwind: {field: b}}}`:                 `foreach.processor: unwind cannot run within foreach`,
	} {
		if _, problems := compile(t, example(step)); len(problems) != 1 || !strings.HasPrefix(problems[0].String(), "0.processors.0."+want) {
			t.Errorf("%s\n got %v\nwant %s", step, problems, want)
		}
	}
}

// A missing setting is reported once, by the schema, and building must get past it.
func TestEveryProcessorCompilesWithoutSettings(t *testing.T) {
	for name, schema := range pipelines.Definitions() {
		if name, ok := strings.CutPrefix(name, "processor-"); ok {
			_, problems := compile(t, example(name+": {}"))
			if extra := len(problems) - len(schema.Required); extra != 0 && (extra != 1 || !slices.Contains([]string{"set", "append", "remove", "script"}, name)) {
				t.Errorf("%s: %v", name, problems)
			}
		}
	}
}

func TestChainsOnDeletes(t *testing.T) {
	for _, c := range []struct {
		steps, onUpdate, onDelete string
		excludes, splits          bool
	}{
		{`set: {field: a, value: 1}, keep: {field: a}`, `{"a":1}`, `null`, false, false},
		{`drop: {if: $collection == "orders"}`, `skipped`, `skipped`, false, false},
		{`drop: {if: a != nil}`, `excluded`, `null`, true, false},
		{`fail: {if: a != nil, message: no}`, `...(fail): no`, `null`, false, false},
		{`set: {field: $meta.x, value: 1}, drop: {if: $meta.x == 1}`, `excluded`, `null`, true, false},
		{`foreach: {field: a, processor: {drop: {}}}`, `excluded`, `null`, true, false},
		{`unwind: {field: a}, drop: {if: $key != "7:1"}`, `{"a":2}`, `null`, true, true},
		{`unwind: {field: a, if: b == 1}, drop: {if: $key == "7"}`, `excluded`, `null`, true, true},
	} {
		chain := chainOf(t, c.steps)
		onUpdate, onDelete := outcome(chain, update(t, record.JSON, `{"a":[1,2]}`)), outcome(chain, deletion(t))
		if !matches(onUpdate, c.onUpdate) || onDelete != c.onDelete || chain.Excludes() != c.excludes || chain.Splits() != c.splits {
			t.Errorf("%s: update %s, delete %s, excludes %v, splits %v", c.steps, onUpdate, onDelete, chain.Excludes(), chain.Splits())
		}
	}
}

func TestChainsKnowTheirNamespaces(t *testing.T) {
	chain := chainOf(t, `drop: {if: $collection == "logs"}, drop: {if: $op == "drop" || a == 1}, unwind: {field: a}`)
	if chain.Admits("in", "shop.logs") || !chain.Admits("in", "shop.orders") {
		t.Error("only shop.orders should be admitted")
	}
	if want := pipelines.ReadsCollection | pipelines.ReadsOp | pipelines.ReadsBody; chain.Reads() != want || chain.Empty() {
		t.Errorf("reads %b, want %b", chain.Reads(), want)
	}
	if !libraryOf(t, "[]").Chain(nil, "").Empty() {
		t.Error("a chain of nothing has steps")
	}
}

func TestUnwindGivesStableKeys(t *testing.T) {
	for _, format := range formats() {
		records, _, err := process(chainOf(t, `unwind: {field: a}, unwind: {field: a.b}`), update(t, format, `{"a":[{"b":[1,2]},{"b":[]},{"b":[3]}]}`))
		var keys []string
		for _, rec := range records {
			keys = append(keys, rec.Key.String())
		}
		if !slices.Equal(keys, []string{"7:0:0", "7:0:1", "7:2:0"}) || err != nil {
			t.Errorf("format %d: %v, %v", format, keys, err)
		}
	}
}

func TestMetaReachesTemplatesAndNotTheBody(t *testing.T) {
	library := libraryOf(t, example(`set: {field: $meta.index, expr: '"orders-" + lower(region)'}`))
	template, _ := library.Template("{$meta.index}-{$meta.shard}")
	rec := update(t, record.BSON, `{"region":"EU"}`)
	items, _, err := library.Chain([]string{"example"}, "").Run(begin(rec), nil)
	if err != nil {
		t.Fatal(err)
	}
	if index, err := template.Append(nil, items[0]); string(index) != "orders-eu-a" || template.Reads()&pipelines.ReadsBody == 0 {
		t.Errorf("index %s, reads %b, %v", index, template.Reads(), err)
	}
	var out record.Record
	if err := items[0].Finish(&out); err != nil || !bytes.Equal(out.Body, rec.Body) {
		t.Errorf("body %q, %v", out.Body, err)
	}
}

// Constants in a chain are shared by all records, so an edit of one must not reach them.
func TestChainsAreSafeToShare(t *testing.T) {
	chain := chainOf(t, `set: {field: a, expr: "[[1]]"}, append: {field: a.0, value: 2}, set: {field: b, value: {c: [3]}},
		append: {field: b.c, value: 4}, date: {field: at, formats: UNIX, timezone: "{{zone}}", target_field: at, output_format: HH}`)
	var group sync.WaitGroup
	for range 4 {
		group.Go(func() {
			if got := outcome(chain, update(t, record.JSON, `{"at":0,"zone":"Asia/Tokyo"}`)); got != `{"at":"09","zone":"Asia/Tokyo","a":[[1,2]],"b":{"c":[3,4]}}` {
				t.Error(got)
			}
		})
	}
	group.Wait()
}
