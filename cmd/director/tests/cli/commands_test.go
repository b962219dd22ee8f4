package cli

import (
	"net/http"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/datastream-director/datastream/cmd/internal/e2e"
)

func TestInitWritesAConfigThatPassesLintAndItsTests(t *testing.T) {
	p := suite.Project(t, "mine")
	e2e.Contains(t, p.Run(1, "init").Stderr, "is there already")
	same(t, p.Read("director.yaml"), "mine")
	p.Run(0, "init", "new")
	p.Run(0, "lint", "--strict", "new")
	e2e.Contains(t, p.Run(0, "test", "new").Stdout, "1 passed, 0 failed")
}

func TestWrongUsageExitsWith2(t *testing.T) {
	p := suite.Project(t, fileToFile("", ""))
	for _, args := range []string{"rnu", "run --onec", "run a b", "run --listen 9750", "lint --format jsno", "dead-letters lsit", "dead-letters purge", "state reset"} {
		e2e.Contains(t, p.Run(2, strings.Fields(args)...).Stderr, "--help")
	}
	e2e.Contains(t, p.Run(2, "state", "export").Stderr, "FILE is missing; export takes FILE [PATH]")
	e2e.Contains(t, p.Run(2, "state", "reset").Stderr, "say what to reset, with one of --input, --all")
	e2e.Contains(t, p.Run(0, "--version").Stdout, "director version")
	e2e.Contains(t, p.Run(0, "version").Stdout, "state format 1")
	e2e.Contains(t, p.Run(0, "completion", "bash").Stdout, "__start_director")
	e2e.Contains(t, p.Run(0, "__complete", "lint", "--format", "").Stdout, "text\njson\n")
}

func TestAFailedTestShowsWhatDiffers(t *testing.T) {
	p := suite.Project(t, `
inputs: {name: shop, type: mongodb, properties: {uri: "mongodb://db", namespaces: shop.orders}}
targets: {name: search, type: elasticsearch, properties: {urls: "http://search", index: "orders-{region}"}}
routes: {name: all, inputs: shop, targets: search}
tests:
  - name: a move deletes the old copy
    input: shop
    records:
      - {body: {_id: a, region: eu}}
      - {op: update, body: {_id: a, region: us}}
      - {body: {_id: b}}
    expect:
      search:
        - {op: insert, container: orders-eu, id: a}
        - {op: delete, container: orders-eu, id: a}
        - {op: update, container: orders-us, body: {region: us, _id: a}}
        - {error: region}
  - name: wrong
    input: shop
    records: [{body: {region: eu, c: {n: [1, 2], more: true}}}, {body: {region: eu}}]
    expect:
      search: {container: orders, body: {region: eu, c: {n: [1, 3]}, lost: x}}
`)
	same(t, p.Run(3, "test").Stdout, `ok    a move deletes the old copy
FAIL  wrong (director.yaml:18:11)
      target search, record 1: container: want "orders", got "orders-eu"
      target search, record 1: body.c.more: want nothing, got true
      target search, record 1: body.c.n[1]: want 3, got 2
      target search, record 1: body.lost: want "x", got nothing
      target search, record 2: is one too many: insert orders-eu 2 {"region":"eu"}
1 passed, 1 failed
`)
}

func TestDeadLettersAreKeptAndAtTheirLimitTheInputWaits(t *testing.T) {
	p := suite.Project(t, "director: {dead_letter_limit: 1, state: "+strings.Repeat("long", 30)+"}\n"+fileToFile("interval: 100ms", ""))
	p.Write("in/a.jsonl", "not \x1b[31m json\n"+numbered(0, 1))
	if result := p.Once(3); result.Count("written") != 1 || result.Count("dead_lettered") != 1 {
		t.Errorf("the run ended with\n%s", result.Stderr)
	}
	first := p.Letters()[0]
	e2e.Contains(t, p.Run(0, "dead-letters", "list").Stdout, first.ID, "a.jsonl", "1 dead letter\n")
	e2e.Contains(t, p.Run(0, "dead-letters", "show", first.ID).Stdout, `"body": "not \u001b[31m json"`)

	p.Write("in/b.jsonl", "nor this\n")
	d := p.Start()
	d.AwaitLog("dead_letter_limit")
	d.AwaitTrouble("dead_letter_limit")
	e2e.Contains(t, p.Once(1).Stderr, "another director is using it")
	same(t, p.Letters()[0].ID, first.ID)
	e2e.Contains(t, p.Run(0, "dead-letters", "purge", "--yes", "--id", first.ID).Stdout, "removed 1 dead letter")
	d.AwaitLog("b.jsonl")
	d.Stop()
	if letters := p.Letters(); len(letters) != 1 || !strings.Contains(letters[0].Reason, "b.jsonl") {
		t.Errorf("the dead letters are %+v", letters)
	}
}

func TestARunOutlivesItsInputsAndLogsAsJSON(t *testing.T) {
	p := suite.Project(t, fileToFile("", ""))
	p.Write("in/a.jsonl", numbered(0, 3))
	d := p.Start("--log-format", "json")
	d.AwaitLog(`"msg":"the input has no more records"`)
	if status, _ := d.AwaitReady().Probe("/healthz"); status != http.StatusOK {
		t.Errorf("/healthz says %d", status)
	}
	e2e.Contains(t, d.Stop().Stderr, `"msg":"finished","written":3,"filtered":0,"dead_lettered":0`)
}

func TestATerminalShowsABarWithRateAndTimeLeft(t *testing.T) {
	p := suite.Project(t, fileToFile("", "batch_size: 50"))
	p.Write("in/a.jsonl", numbered(0, 300_000))
	// script gives its command a terminal.
	cmd := exec.CommandContext(e2e.Context(t), "script", "--quiet", "--return", "--command", `stty cols 120 rows 40; "$DIRECTOR" run --once --listen off`, os.DevNull)
	cmd.Dir, cmd.Env = p.Dir, append(os.Environ(), "DIRECTOR="+suite.Binary(t), "SHELL=/bin/sh")
	e2e.Contains(t, string(e2e.Must(cmd.CombinedOutput())(t)), "logs [=", "B/s, ", "s left", "msg=finished written=300000")
}
