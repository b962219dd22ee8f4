package cli

import (
	"encoding/json"
	"fmt"
	"net"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/datastream-director/datastream/cmd/internal/e2e"
)

func TestLintReportsEveryProblemWithItsPlace(t *testing.T) {
	p := suite.Project(t, `inputs:
  - name: shop
    type: mongodb
    properties:
      uri: ${NO_SUCH_VARIABLE}
      namespaces: [shop.orders, "/(?!x)/"]
      copy_concurency: 2
  - name: shop
    type: flie
pipelines:
  - name: clean
    processors:
      - set: { field: n, expr: "1 + * 2" }
      - lowercas: { field: n }
targets:
  - name: search
    type: elasticsearch
    properties:
      urls: [http://localhost:9200]
      index: "logs-{date"
      batch_size: many
routes:
  - name: all
    inputs: [shop]
    if: >
      status == "live" &&
      $colection == "orders"
    pipelines: [claen]
    targets: [search]
rutes: []
`)
	out := p.Run(2, "lint").Stdout
	for place, text := range map[string]string{
		"5:12":  "NO_SUCH_VARIABLE is not set",
		"6:33":  "not a regular expression of Go",
		"7:7":   `did you mean "copy_concurrency"?`,
		"8:11":  `another input named "shop", at director.yaml:2:11`,
		"9:11":  `did you mean "file"?`,
		"11:11": "warning: nothing uses pipeline",
		"13:37": "unexpected",
		"14:9":  `did you mean "lowercase"?`,
		"20:20": `"{" has no "}"`,
		"21:19": "not a whole number",
		"27:7":  `did you mean "$collection"?`,
		"28:17": `did you mean "clean"?`,
		"30:1":  `did you mean "routes"?`,
	} {
		_, rest, _ := strings.Cut(out, "director.yaml:"+place+": ")
		if line, _, _ := strings.Cut(rest, "\n"); !strings.Contains(line, text) || !strings.Contains(line, "; ") {
			t.Errorf("at %s, want %q and a remedy, got %q", place, text, line)
		}
	}
	e2e.Contains(t, out, "12 errors, 1 warning\n", "    7 |       copy_concurency: 2\n      |       ^\n")
	same(t, p.Run(2, "run").Stderr, strings.TrimSuffix(out, "12 errors, 1 warning\n"))

	var report struct {
		Valid    bool
		Problems []struct{ Line, Column int }
	}
	if e2e.Check(t, json.Unmarshal([]byte(p.Run(2, "lint", "--format", "json").Stdout), &report)); report.Valid || len(report.Problems) != 13 || report.Problems[0].Column != 12 {
		t.Errorf("the JSON report is %+v", report)
	}
}

func TestLintKnowsMeaning(t *testing.T) {
	const mongo = `inputs: {name: shop, type: mongodb, properties: {uri: "mongodb://db", namespaces: [shop.a, shop.b]}}` + "\n"
	const search = `targets: {name: search, type: elasticsearch, properties: {urls: "https://search", %s}}` + "\n"
	const route = `routes: {name: all, inputs: shop, targets: search}` + "\n"
	with := func(properties string) string { return mongo + fmt.Sprintf(search, properties) }
	for _, c := range []struct {
		config string
		status int
		text   string
	}{
		{with(``) + route, 0, "is valid"},
		{with(``), 2, "has no routes"},
		{with(``) + route + "---\n" + `inputs: {name: spare, type: file, properties: {path: x}}`, 0, `no route uses input "spare"`},
		{with(``) + route + "---\n" + `targets: {name: spare, type: file, properties: {path: x}}`, 0, `no route feeds target "spare"`},
		{with(``) + `routes: {name: c, inputs: shop, targets: search, if: $collection == "c"}`, 0, `no record can reach route "c"`},
		{with(``) + `routes: [{name: a, inputs: shop, targets: search, final: true}, {name: b, inputs: shop, targets: search}]`, 0, `no record can reach route "b"`},
		{with(``) + route + `pipelines: [{name: a, processors: {pipeline: {name: b}}}, {name: b, processors: {pipeline: {name: a}}}]`, 2, "a > b > a"},
		{with(`index: all`) + route, 2, "shop.a and shop.b can meet"},
		{with(`index: "{$database}"`) + route, 2, "can meet"},
		{with(`index: "all-{region}"`) + route, 2, "can meet"},
		{strings.Replace(with(`index: all`), "[shop.a, shop.b]", "shop", 1) + route, 2, "can meet"},
		{strings.Replace(with(`index: all`), "[shop.a, shop.b]", "shop", 1) + `routes: {name: a, inputs: shop, targets: search, if: $collection == "a"}`, 0, "is valid"},
		{with(`index: all, id: "{$key}"`) + route, 0, "is valid"},
		{with(`index: all, password: "${UNSET}", username: u`) + route, 2, "can meet"},
		{with(``) + "---\n" + strings.Replace(fmt.Sprintf(search, ""), "name: search", "name: slow", 1) + `routes: [{name: a, inputs: shop, targets: search, if: hot == true}, {name: b, inputs: shop, targets: slow, if: hot != true}]`, 2, "use one target with both routes"},
		{with(`id: key`) + route, 2, "would get the same id"},
		{with(`username: u, password: hunter22`) + route, 0, "plain text"},
		{with(`tls: {status: true, verify: false}`) + route, 0, "warning"},
		{with(`cron: "61 * * * *"`) + route, 2, "cron is not valid"},
		{strings.Replace(with(``), "namespaces", "interval: 5s, namespaces", 1) + route, 2, "follows its source"},
		{mongo + `targets: {name: search, type: mongodb, properties: {uri: "mongodb://DB:27017", database: shop, collection: "{$collection}"}}` + "\n" + route, 2, "round for ever"},
		{mongo + `targets: {name: search, type: mongodb, properties: {uri: "mongodb://db", database: copy, collection: "{$collection}"}}` + "\n" + route, 0, "is valid"},
	} {
		p := suite.Project(t, c.config)
		out := p.Run(c.status, "lint", "--no-secrets").Stdout
		e2e.Contains(t, out, c.text)
		if strings.Contains(out, "warning: ") {
			p.Run(2, "lint", "--strict")
		}
	}
}

func TestLintOpensNoConnection(t *testing.T) {
	listener := e2e.Must(net.Listen("tcp", "127.0.0.1:0"))(t)
	defer listener.Close()
	var connections atomic.Int64
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			connections.Add(1)
			conn.Close()
		}
	}()
	p := suite.Project(t, `
inputs: {name: shop, type: mongodb, properties: {uri: "mongodb://%[1]s/?serverSelectionTimeoutMS=100", namespaces: shop.a}}
targets:
  - {name: search, type: elasticsearch, properties: {urls: "http://%[1]s"}}
  - {name: copy, type: mongodb, properties: {uri: "mongodb://%[1]s/?serverSelectionTimeoutMS=100", database: copy, collection: a}}
routes: {name: all, inputs: shop, targets: [search, copy]}
`, listener.Addr())
	if p.Run(0, "lint"); connections.Load() != 0 {
		t.Errorf("lint made %d connections", connections.Load())
	}
	if out := p.Run(1, "check").Stdout; connections.Load() == 0 || strings.Count(out, "FAIL") != 3 {
		t.Errorf("check made %d connections, and said\n%s", connections.Load(), out)
	}
}

func TestAFileAsPeopleSaveItGivesTheCleanResult(t *testing.T) {
	clean := fileToFile("", "batch_size: 500, envelope: true")
	p := suite.Project(t, clean)
	want := p.Run(0, "config").Stdout
	e2e.Contains(t, want, "batch_size: 500", "envelope: true")
	for name, text := range map[string]string{
		"BOM":               "\uFEFF" + clean,
		"CRLF":              strings.ReplaceAll(clean, "\n", "\r\n"),
		"several documents": "---\n" + strings.Replace(clean, "targets:\n", "---\n# nothing\n---\ntargets:\n", 1) + "...\n",
		"quoted values":     fileToFile("", `batch_size: "500", envelope: "Yes"`),
		"one for a list":    strings.NewReplacer("[logs]", "logs", "[out]", "out").Replace(clean),
		"anchors":           "x-base: &base {batch_size: 7, envelope: true}\n" + fileToFile("", "<<: *base, batch_size: 500"),
		"a variable":        fileToFile("", `batch_size: "${UNSET_SIZE:-500}", envelope: true`),
	} {
		t.Run(name, func(t *testing.T) {
			p.Write("director.yaml", text)
			same(t, p.Run(0, "config").Stdout, want)
		})
	}
}

func TestAFileThatCannotBeUnderstoodSaysWhy(t *testing.T) {
	bomb := []byte("x-0: &a0 [x, x, x, x, x, x, x, x, x, x]\n")
	for i := 1; i < 30; i++ {
		bomb = fmt.Appendf(bomb, "x-%d: &a%[1]d [%s]\n", i, strings.Repeat(fmt.Sprintf("*a%d, ", i-1), 10))
	}
	for text, want := range map[string]string{
		string(bomb):        "use fewer aliases",
		"x-a: &a [*a]":      "nested more than",
		"inputs:\n\t- a: b": "director.yaml:2:1: this is not valid YAML",
		"x-a: " + strings.Repeat("[", 200) + strings.Repeat("]", 200): "nested more than",
		"x-a: " + strings.Repeat("[", 1_000_000):                      "nest less deeply",
		"# " + strings.Repeat("x", 17<<20):                            "larger than 16 MiB",
		"x-a: caf\xe9\n":                                              "save the file as UTF-8",
		"director:\n  state:\u00a0a\n  listen: off":                   "no-break spaces",
		"```yaml\n":                          "belong to Markdown",
		"- a\n":                              "start with a section",
		fileToFile("", "") + "routes: []":    `"routes" is set twice, first on line 9`,
		fileToFile("", "envelope: {a}"):      "write a single value",
		fileToFile("", `envelope: "${A B}"`): "this is not a variable",
		fileToFile("", `envelope: "$secret{../director.yaml}"`): "names no file within secrets_dir",
	} {
		e2e.Contains(t, suite.Project(t, "%s", text).Run(2, "lint").Stdout, want)
	}
	e2e.Contains(t, suite.Project(t, "").Run(2, "lint", "absent.yaml").Stdout, "director init")
}

func TestAFolderIsMergedAndPathsStartAtTheirFile(t *testing.T) {
	p := suite.Project(t, "")
	p.Write("conf/a/inputs.yml", `inputs: {name: logs, type: file, properties: {path: in.jsonl}}`)
	p.Write("conf/a/in.jsonl", numbered(0, 2))
	p.Write("conf/b/rest.YAML", "director: {state: kept}\ntargets: {name: out, type: file, properties: {path: out.jsonl}}\nroutes: {name: all, inputs: logs, targets: out}")
	p.Write("conf/.hidden/broken.yaml", "{")
	e2e.Check(t, os.Symlink("..", p.Path("conf/a/loop")))
	p.Run(0, "run", "--once", "--listen", "off", "conf")
	same(t, p.Read("conf/b/out.jsonl"), numbered(0, 2))
	e2e.Must(os.Stat(p.Path("conf/b/kept")))(t)

	p.Write("conf/c.yaml", "director: {state: other}")
	e2e.Contains(t, p.Run(2, "lint", "conf").Stdout, `conf/c.yaml:1:19: "state" is set twice, first at conf/b/rest.YAML:1:19`)
}

func TestVariablesAreValuesAndNeverStructure(t *testing.T) {
	p := suite.Project(t, "%s", strings.Replace(fileToFile("", ""), "    targets: [out]", "    targets: [out]\n    pipelines: p", 1)+`
pipelines:
  name: p
  processors:
    - set: {field: a, value: "${TRICKY}"}
    - set: {field: b, value: "$${KEPT} $$secret{a} $$file{b} ${EMPTY:-{x}} $file{note.txt} $secret{token}"}
`)
	p.Env = []string{"TRICKY=x\ny: [${HOME}", "EMPTY="}
	e2e.Contains(t, p.Run(2, "lint").Stdout, "there is no file")
	p.Run(0, "lint", "--no-secrets")
	p.Write("note.txt", "\uFEFFnote\r\n")
	p.Write("secrets/token", "t0ken\n")
	p.Write("in/a.jsonl", "{}\n")
	p.Once(0)
	same(t, p.Read("out.jsonl"), `{"a":"x\ny: [${HOME}","b":"${KEPT} $secret{a} $file{b} {x} note t0ken"}`+"\n")
}
