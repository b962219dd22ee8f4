package pipelines_test

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/datastream-director/datastream/pipelines"
	"github.com/datastream-director/datastream/pipelines/document"
	"github.com/datastream-director/datastream/pipelines/expression"
	"github.com/datastream-director/datastream/pipelines/item"
	"github.com/datastream-director/datastream/plugins/record"
	"github.com/datastream-director/datastream/plugins/settings"
)

func FuzzSplicingEqualsDecodingEverything(f *testing.F) {
	f.Add([]byte(strings.Repeat("the bytes are the choices that the generators make, eight for each. ", 60)))
	f.Fuzz(rapid.MakeFuzz(splicingProperty()))
}

func checkPlaces(t *testing.T, source string, problems settings.Problems) {
	for _, p := range problems {
		if p.Offset < 0 || p.Offset > utf8.RuneCountInString(source) || p.Message == "" {
			t.Fatalf("%q is placed at %d", p.Message, p.Offset)
		}
	}
}

func FuzzAnExpressionHasOneValueInBothFormats(f *testing.F) {
	for _, source := range []string{
		`lines[9].sku ?? none ?? "x"`, `[n % 4, 2 ** n, -n / total, big + 1]`, `[first[0:2], tags[-1:], n in 1..9, status matches "^p"]`,
		`date.In(timezone("Asia/Tokyo")).Format("Jan 2") + string($time - duration("1h"))`, `let d = n; gift ? 0 : {a: d, b: $meta.shard}`,
		`reduce(map(sortBy(lines, .qty, "desc"), .sku), #acc + #, "")`, `keys(groupBy(lines, .qty))`, `repeat(join(split(status, "a", 2), "-"), n)`,
		`[take(tags, 1), flatten([tags]), max(n, 9), median([n]), fromPairs(toPairs(customer)), get(tags, 0), fromJSON(toJSON(tags)), bitshl(n, 2)]`,
	} {
		f.Add(source)
	}
	records := []*record.Record{update(f, record.JSON, order), update(f, record.BSON, order)}
	f.Fuzz(func(t *testing.T, source string) {
		compiled, problems := expression.Compile(source, new(item.Scope))
		checkPlaces(t, source, problems)
		var texts [2][]byte
		for i, rec := range records {
			v, err := compiled.Evaluate(begin(rec))
			if err == nil {
				texts[i], err = v.AppendJSON(nil)
			}
			if err == nil && !json.Valid(texts[i]) {
				t.Fatalf("%q is not JSON", texts[i])
			}
		}
		if string(texts[0]) != string(texts[1]) && !strings.Contains(source, "now") {
			t.Fatalf("it is %.300s in JSON and %.300s in BSON", texts[0], texts[1])
		}
		condition, _ := expression.CompileCondition(source, new(item.Scope))
		if verdict, _ := condition.Test(begin(records[0])); string(texts[0]) == "true" && !strings.Contains(source, "now") &&
			(verdict != pipelines.Passed || !condition.Admits("in", "shop.orders")) {
			t.Fatalf("it is true, and as a condition %v", verdict)
		}
	})
}

func FuzzATemplateIsFilledOrNamesItsField(f *testing.F) {
	for _, source := range []string{"{$namespace}-{customer.name}", "é{date:%Y.%m.%d %-j %:z}{n:%s}", "{a.b}{tags.1}{$typed_key}", "}{{a"} {
		f.Add(source)
	}
	records := []*record.Record{update(f, record.JSON, order), update(f, record.BSON, order)}
	f.Fuzz(func(t *testing.T, source string) {
		template, problems := expression.CompileTemplate(source, new(item.Scope))
		checkPlaces(t, source, problems)
		fromJSON, err := template.Append(nil, begin(records[0]))
		fromBSON, _ := template.Append(nil, begin(records[1]))
		if string(fromJSON) != string(fromBSON) || err != nil && !errors.As(err, new(*pipelines.MissingFieldError)) ||
			!strings.ContainsAny(source, "{}") && string(fromJSON) != source {
			t.Fatalf("got %q and %q, %v", fromJSON, fromBSON, err)
		}
	})
}

// Each of these steps parses the text in a, by a pattern that stands in place of the question mark.
func FuzzStepsThatParseText(f *testing.F) {
	steps := []struct{ step, pattern, text string }{
		{`dissect: {field: a, pattern: ?}`, `%{x->} [%{+x/2}] %{*k}=%{&k} %{?y}`, `1  [2] k=v z`},
		{`grok: {field: a, patterns: ?}`, `%{INT:n:int} (?<w.x>\w+)`, `12 ab`},
		{`kv: {field: a, field_split: ?, value_split: "=", strip_brackets: true, trim_key: " "}`, `&`, `x=(1)& y="2"&x=3`},
		{`csv: {field: a, target_fields: [x, y], trim: true, separator: ?}`, `,`, ` "a ""b""" ,c`},
		{`gsub: {field: a, pattern: "(?<n>a)(b)*", replacement: ?}`, `$2${n}\$`, `ab`},
		{`set: {field: b, value: ?}`, `{{a}} {{{$meta.shard}}}`, `x`},
		{`date: {field: a, formats: ?}`, `dd/MMM/yyyy:HH:mm:ss Z`, `04/Jul/2026:00:05:06 +0530`},
		{`convert: {field: a, type: ?}`, `auto`, `-0x1f`},
		{`json: {field: a, target_field: ?}`, `b.c`, `{"x":[1]}`},
		{`uri_parts: {field: a, target_field: ?}`, `u`, `http://u:p@[::1]:80/a.b?c#d`},
		{`bytes: {field: a, target_field: ?}`, `n`, `1.5kb`},
	}
	for i, s := range steps {
		chainOf(f, strings.Replace(s.step, ": ?", ": "+quoted(s.pattern), 1))
		f.Add(uint8(i), s.pattern, s.text)
	}
	schema := settings.SchemaOf[[]pipelines.Spec]()
	schema.Definitions = pipelines.Definitions()
	f.Fuzz(func(t *testing.T, choice uint8, pattern, text string) {
		conformed, problems := settings.ConformText(example(strings.Replace(steps[int(choice)%len(steps)].step, ": ?", ": "+quoted(pattern), 1)), schema)
		var specs []pipelines.Spec
		if problems != nil || json.Unmarshal(conformed, &specs) != nil {
			return
		}
		library, problems := pipelines.Compile(specs)
		if problems.Err() != nil {
			return
		}
		chain, body := library.Chain([]string{"example"}, ""), `{"a":`+quoted(text)+`}`
		records, _, err := process(chain, update(t, record.JSON, body))
		if err != nil && !strings.Contains(err.Error(), "example") && !errors.Is(err, document.ErrTooDeep) && !strings.Contains(pattern, "$") {
			t.Fatalf("%v does not name the pipeline", err)
		}
		if err == nil && !json.Valid(records[0].Body) {
			t.Fatalf("%q is not JSON", records[0].Body)
		}
	})
}

func quoted(text string) string {
	data, _ := json.Marshal(text)
	return string(data)
}
