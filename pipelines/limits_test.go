package pipelines_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/datastream-director/datastream/plugins/record"
)

func TestLimits(t *testing.T) {
	const mebibyte = 1 << 20
	text := func(s string, n int) string { return `{"a":"` + strings.Repeat(s, n) + `"}` }
	deep := strings.Repeat(`{"a":`, 600) + "1" + strings.Repeat("}", 600)
	list := `{"a":[` + strings.Repeat("1,", 999) + `1],"pad":"` + strings.Repeat("x", mebibyte) + `"}`
	for _, c := range []stepCase{
		{`flatten: {}`, deep, "500 levels"},
		{`fingerprint: {fields: a}`, deep, "500 levels"},
		{`mask: {field: a, ignore_failure: true}`, deep, "500 levels"},
		{`dot_expander: {field: "*"}`, `{"` + strings.Repeat("a.", 600) + `a":1}`, "500 levels"},
		{`set: {field: "{{a}}", value: 1}`, text("x", 2000), "over 1 KiB"},
		{`split: {field: a, separator: ","}`, text(",", mebibyte), "more than a million parts"},
		{`gsub: {field: a, pattern: x, replacement: ` + strings.Repeat("y", 1<<16) + `}`, text("x", 2000), "larger than 64 MiB"},
		{`set: {field: b, expr: "map(1..70, a)"}`, text("x", mebibyte), "larger than 64 MiB"},
		{`grok: {field: a, patterns: y}`, text("x", 33*mebibyte), "256 MiB of work"},
		{`unwind: {field: a, ignore_failure: true}`, list, "256 MiB of work"},
		{`set: {field: b, expr: "map(a, map(a, map(a, 1)))", on_failure: [drop: {}]}`, list, "256 MiB of work"},
	} {
		if _, _, err := process(chainOf(t, c.steps), update(t, record.JSON, c.input)); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%.80s: got %v, want %s", c.steps, err, c.want)
		}
	}
}

// Work that grew with the square of these sizes would take minutes, or spend the budget.
func TestWideRecords(t *testing.T) {
	const n = 50_000
	each := func(format, separator string) string {
		parts := make([]string, n)
		for i := range parts {
			parts[i] = fmt.Sprintf(format, i)
		}
		return strings.Join(parts, separator)
	}
	const count = `, set: {field: $doc, expr: "{n: len(b)}"}`
	want := fmt.Sprintf(`{"n":%d}`, n)
	for _, c := range []struct{ step, input string }{
		{`kv: {field: a, field_split: " ", value_split: "=", target_field: b}`, `{"a":"` + each("k%d=v", " ") + `"}`},
		{`kv: {field: a, field_split: " ", value_split: "="}`, `{"a":"` + each("b=%d", " ") + `"}`},
		{`dot_expander: {field: "*"}`, `{` + each(`"b.k%d":1`, ",") + `}`},
		{`flatten: {field: a, target_field: b}`, `{"a":{` + each(`"k%d":{"x":1}`, ",") + `}}`},
		{`foreach: {field: a, processor: {append: {field: b, expr: _ingest._value + c}}}`, `{"a":[` + each("%d", ",") + `],"c":1}`},
	} {
		for _, format := range formats() {
			if got := outcome(chainOf(t, c.step+count), update(t, format, c.input)); got != want {
				t.Errorf("%s in format %d: %.200s", c.step, format, got)
			}
		}
	}
}

func TestMalformedBodiesFail(t *testing.T) {
	for _, steps := range []string{`set: {field: a, value: 1}`, `keep: {field: a}`, `flatten: {}`, `mask: {field: a, ignore_missing: true}`} {
		cut, list := update(t, record.BSON, `{"a":1}`), update(t, record.JSON, `[1]`)
		cut.Body = cut.Body[:6]
		for _, rec := range []*record.Record{cut, list} {
			if records, _, err := process(chainOf(t, steps), rec); err == nil {
				t.Errorf("%s on %q gave %q", steps, rec.Body, records[0].Body)
			}
		}
	}
}
