package migrate

import (
	"fmt"
	"strings"
	"testing"
)

const pipelineAround = `input { oss { endpoint => "oss-cn-hangzhou.aliyuncs.com" bucket => "logs" access_key_id => "a" access_key_secret => "b"
  mns_settings => { endpoint => "1.mns.cn-hangzhou.aliyuncs.com" queue => "q" } codec => json } }
filter { %s }
output { elasticsearch { index => "out" } }
`

// The expected events follow Logstash's documentation.
func TestImportedFiltersGiveLogstashsEvents(t *testing.T) {
	t.Parallel()
	cases := []struct{ name, filter, in, out string }{
		{"mutate has a fixed order", `mutate { lowercase => "b" copy => { "b" => "c" } rename => ["a", "b"] }`, `"a": "X"`, `"b": "x", "c": "x"`},
		{"mutate passes over what is missing", `mutate { update => { "x" => "1" } coerce => { "y" => "1" "n" => "0" } strip => "z" split => { "z" => "," } capitalize => "z" }`, `"n": null`, `"n": "0"`},
		{"text", `mutate { capitalize => "a" strip => "b" split => { "c" => "." "d" => " " } join => { "e" => "" } merge => { "f" => "c" } }`,
			`"a": "éCOLE", "b": " x ", "c": "1.2", "d": " a  b", "e": [1, 2], "f": "0"`, `"a": "École", "b": "x", "c": ["1", "2"], "d": ["a", "b"], "e": "12", "f": ["0", "1", "2"]`},
		{"gsub", `mutate { gsub => ["a", "^(\h)(?<rest>.)", "$\10\k<rest>\\ "] }`, `"a": "ax\nby"`, `"a": "$a0x\\ \n$b0y\\ "`},
		{"text stays text", `mutate { add_field => { "b" => '$secret{x} "{{a}}" {%{a}} $%{[in][a-b]} %{+YYYY/MM} %{+%s}' } }`,
			`"a": 1, "in": {"a-b": 2}`, `"a": 1, "in": {"a-b": 2}, "b": "$$secret{x} \"{{a}}\" {1} $2 2026/01 1769860800"`},
		{"repeated settings", `mutate { add_tag => "x" add_tag => ["y", "%{a}"] remove_tag => "y" add_field => { "b" => 1 } add_field => { "c" => "2" } }`, `"a": "z"`, `"a": "z", "b": "1", "c": "2", "tags": ["x", "z"]`},
		{"a condition is tested once", `if [a] == 1 { mutate { remove_field => "a" } mutate { add_tag => "one" } } else if ![a] { mutate { add_tag => "none" } }`, `"a": 1`, `"tags": ["one"]`},
		{"conditions", `if "b" in [a] and "x" in [list] and [a] in "abcd" and [n] >= 2.5 and [a] !~ /^b/ and ![off] and [zero] and [q] == 'say "x"' and !([n] in [1, 2] or [no][such]) and [a] not in ["z"] { mutate { remove_field => ["a", "list", "n", "off", "zero", "q"] } }`,
			`"a": "abc", "list": ["x"], "n": 3, "off": false, "zero": 0, "q": "say \"x\"", "kept": 1`, `"kept": 1`},
		{"grok", `grok { match => ["m", "(?m)%{INT:[a][n]:int}%{DATA:empty};(?<m>.*)"] overwrite => "m" add_tag => "ok" }`, `"m": "7;x\ny"`, `"m": "x\ny", "a": {"n": 7}, "tags": ["ok"]`},
		{"a failure skips the common options", `grok { match => { "m" => "%{INT:n}" } add_tag => "ok" } json { source => "m" remove_field => "m" }`, `"m": "x"`, `"m": "x", "tags": ["_grokparsefailure", "_jsonparsefailure"]`},
		{"so does a missing field", `json { source => "m" add_tag => "ok" } date { match => ["m", "UNIX"] add_tag => "ok" }`, `"a": 1`, `"a": 1`},
		{"date", `date { match => ["a", "YYYY-MM-dd HH:mm:ss.SSS"] timezone => "Asia/Shanghai" target => "a" } date { match => ["b", "[yyyy-MM-dd'T'HH:mmZ]"] target => "b" }`,
			`"a": "2026-03-01 07:00:00.5", "b": "[2026-03-01T07:00+01:00]"`, `"a": "2026-02-28T23:00:00.500Z", "b": "2026-03-01T06:00:00.000Z"`},
		{"json", `json { source => "m" remove_field => "m" }`, `"m": "{\"a\": {\"b\": 1}}"`, `"a": {"b": 1}`},
		{"kv", `kv { source => "m" target => "p" remove_field => "m" }`, `"m": "level=warn stray msg=\"a b\" t=1 t=[2] end"`, `"p": {"level": "warn", "msg": "a b", "t": ["1", "2"]}`},
		{"csv", `csv { source => "m" columns => ["n", "e", "s"] convert => { "n" => "integer" } remove_field => "m" }`, `"m": "1,,\"a,b\""`, `"n": 1, "s": "a,b"`},
		{"dissect", `dissect { mapping => { "m" => "%{at} %{+at} %{?k}=%{&k} %{[a][b]}" } remove_field => "m" }`, `"m": "Jan 5 x=1 rest"`, `"at": "Jan 5", "x": "1", "a": {"b": "rest"}`},
		{"urldecode and metadata", `urldecode { field => "a" } mutate { copy => { "a" => "[@metadata][key]" } } mutate { replace => { "a" => "%{[@metadata][key]}!" } }`, `"a": "a+b%20c"`, `"a": "a+b c!"`},
		{"split", `split { field => "a" }`, `"a": "x\n\n"`, `"a": "x"`},
	}
	const common = `"@timestamp": "2026-01-31T12:00:00.000Z", "@version": "1"`
	var filters, tests strings.Builder
	for i, c := range cases {
		fmt.Fprintf(&filters, "if [case] == %d { %s }\n", i, c.filter)
		fmt.Fprintf(&tests, "  - {name: %q, input: logs, records: [{body: {%[2]s, case: %[3]d, %[4]s}}], expect: {out: [{body: {%[2]s, case: %[3]d, %[5]s}}]}}\n", c.name, common, i, c.in, c.out)
	}
	p := suite.Project(t, "")
	p.Write("pipeline.conf", fmt.Sprintf(pipelineAround, filters.String()))
	p.Write("director.yaml", imported(p, 0, "logstash", "pipeline.conf").Stdout+"tests:\n"+tests.String())
	if passed := strings.Count(p.Run(0, "test").Stdout, "ok  "); passed != len(cases) {
		t.Errorf("%d of %d passed", passed, len(cases))
	}
}
