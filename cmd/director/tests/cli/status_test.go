package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/datastream-director/datastream/cmd/internal/e2e"
	"github.com/datastream-director/datastream/director/flow/monitor"
	"github.com/datastream-director/datastream/director/flow/tap"
)

// watched has a pipeline that reshapes, filters, splits and fails, with a secret that it puts into records.
const watched = `
inputs: {name: logs, type: file, properties: {path: "in/*.jsonl", follow: true}}
pipelines:
  - name: shape
    processors:
      - drop: {if: level == "debug"}
      - fail: {if: level == "bad", message: "cannot take {{text}}"}
      - set: {field: salt, value: "$secret{salt}"}
      - unwind: {field: tags, ignore_missing: true}
  - {name: stamp, processors: [{set: {field: seen, value: true}}]}
targets:
  - {name: out, type: file, properties: {path: out.jsonl}}
  - {name: later, type: file, properties: {path: later.jsonl, interval: 1h}}
routes:
  - {name: all, inputs: logs, pipelines: [shape, stamp], targets: out}
  - {name: errors, inputs: logs, if: level == "error", targets: later}
`

// unruly is JSON text that would steer a terminal, or be markup in a page.
const unruly = `<img src=x id=injected>\u001b[2J` + "\u009b\u202e"

func startWatched(t *testing.T) (*e2e.Project, *e2e.Director) {
	t.Parallel()
	p := suite.Project(t, watched)
	p.Write("secrets/salt", "sesame-seed")
	p.Write("in/0.jsonl", "")
	d := p.Start().AwaitReady()
	d.AwaitLog("msg=started")
	return p, d
}

func TestStatusShowsCountsQueuesAndTheNextRun(t *testing.T) {
	p, d := startWatched(t)
	p.Write("in/1.jsonl", `{"level":"info"}`+"\n"+`{"level":"debug"}`+"\n"+`{"level":"error"}`+"\n"+`{"level":"bad"}`+"\n")
	d.Until(func() error {
		status := p.Status()
		if got := status.Inputs[0].Records; got != (monitor.Records{In: 4, Written: 1, Queued: 1, Filtered: 1, DeadLettered: 1}) {
			return fmt.Errorf("the records are %+v", got)
		}
		if later := status.Targets[0]; later.Condition != monitor.Waiting || later.Queue.Records != 1 || later.Lag <= 0 || !later.NextRun.After(status.Time) {
			return fmt.Errorf("the scheduled target is %+v", later)
		}
		return nil
	})
	e2e.Contains(t, p.Run(0, "status", "--routes").Stdout, "ready, up ", "1 dead letter\n", "logs   file  running", "errors", "of 10 GB)", "target later\n  next run: in ")

	d.Stop()
	for _, command := range []string{"status", "tap", "console"} {
		e2e.Contains(t, p.Run(1, command).Stderr, "no director is running")
	}
}

func TestStatusAndMetricsFollowAnOutage(t *testing.T) {
	t.Parallel()
	config := strings.Replace(fileToFile("follow: true", ""), "out.jsonl", "blocked/out.jsonl", 1)
	p := suite.Project(t, config)
	p.Write("blocked", "a file where a folder should be")
	p.Write("in/1.jsonl", numbered(0, 5))
	d := p.Start()
	d.AwaitLog("msg=started")
	d.AwaitMetrics(map[string]float64{"ready": 0, "up{kind=target,name=out}": 0, "records_in_total{kind=input,name=logs}": 5})
	d.Until(func() error {
		if s := p.Status(); s.Inputs[0].Lag < 0.5 || s.Targets[0].Lag < 0.5 || s.Targets[0].Condition != monitor.Failing {
			return fmt.Errorf("the lag does not show: %+v", s)
		}
		return nil
	})
	e2e.Contains(t, p.Run(0, "status").Stdout, "NOT READY", "target out: ", "last error, ")

	p.Write("director.yaml", "inputs: [")
	d.AwaitMetrics(map[string]float64{"config_applied": 0})
	p.Write("director.yaml", fileToFile("follow: true", ""))
	d.AwaitMetrics(map[string]float64{
		"ready": 1, "config_applied": 1, "lag_seconds{kind=target,name=out}": 0, "records_in_total{kind=input,name=logs}": 10,
		"records_out_total{kind=input,name=logs,outcome=abandoned}": 5, "records_out_total{kind=input,name=logs,outcome=written}": 5,
	})
	if out := p.Status().Targets[0]; out.Trouble != "" || out.LastError == nil || out.Errors == 0 {
		t.Errorf("after the outage the target is %+v", out)
	}
}

func TestTapShowsRecordsBeforeAndAfter(t *testing.T) {
	p, _ := startWatched(t)
	e2e.Contains(t, p.Run(1, "tap", "--pipeline", "shap").Stderr, `no pipeline "shap"`, `"shape"`)
	p.Run(2, "tap", "--rate", "0")
	whole, piped := p.Tap("--limit", "4"), p.Tap("--limit", "4", "--pipeline", "shape", "--format", "json")
	routed, targeted := p.Tap("--limit", "1", "--route", "errors"), p.Tap("--limit", "1", "--target", "later")
	e2e.Contains(t, p.Run(1, "tap").Stderr, "4 taps are open")
	p.Write("in/1.jsonl", `{"tags":[1,2]}`+"\n"+`{"level":"debug"}`+"\n"+`{"level":"bad","text":"`+unruly+`"}`+"\n"+`{"level":"error"}`+"\n")

	text := whole.Wait(0).Stdout
	e2e.Contains(t, text, "logs: append logs ", ", by route all\n"+`  < {"tags":[1,2]}`, `{"tags":2,"salt":"******","seen":true}`,
		`{"level":"debug"}`+"\n  - filtered", `  ! pipeline "shape", step 2 (fail): cannot take <img`, `\u001b[2J\u009b\u202e`, "by route all, errors")
	lines := piped.Wait(0).Stdout
	lacks(t, text+lines+p.Run(0, "dead-letters", "list", "--format", "json").Stdout, "sesame", "\x1b", "\u009b", "\u202e")
	var got []string
	for line := range strings.Lines(lines) {
		var s tap.Sighting
		e2e.Check(t, json.Unmarshal([]byte(line), &s))
		var after []string
		for _, v := range s.After {
			after = append(after, string(v.Body))
		}
		got = append(got, fmt.Sprintf("%.14s %s %d", s.Before.Body, after, len(s.Failures)))
	}
	same(t, strings.Join(got, "\n"), `{"tags":[1,2]} [{"tags":1,"salt":"******"} {"tags":2,"salt":"******"}] 0
{"level":"debu [] 0
{"level":"bad" [] 1
{"level":"erro [{"level":"error","salt":"******"}] 0`)
	e2e.Contains(t, routed.Wait(0).Stdout, `< {"level":"error"}`, "> out: ", "> later: ")
	text = targeted.Wait(0).Stdout
	e2e.Contains(t, text, `> later: append {"level":"error"}`)
	lacks(t, text, "> out: ")
}

func TestTheTokenIsMadeKeptAndReplacedByTheConfigs(t *testing.T) {
	p, d := startWatched(t)
	made := strings.TrimSpace(p.Read(".director/token"))
	if mode := e2e.Must(os.Stat(p.Path(".director/token")))(t).Mode(); mode != 0o600 || len(made) < 16 {
		t.Fatalf("the token %q has mode %s", made, mode)
	}
	answers := func(path, token string, want int) error {
		request := e2e.Must(http.NewRequest(http.MethodGet, d.URL()+path, nil))(t)
		request.Header.Set("Authorization", "Bearer "+token)
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			return err
		}
		if response.Body.Close(); response.StatusCode != want {
			return fmt.Errorf("%s answers %s", path, response.Status)
		}
		return nil
	}
	d.Stop()
	d = p.Start().AwaitReady()
	e2e.Check(t, errors.Join(answers("/api/status", made, 200), answers("/api/status", "", 401), answers("/debug/pprof/heap", made, 404)))

	p.Write("director.yaml", watched+"director: {token: short}")
	e2e.Contains(t, p.Run(2, "lint").Output(), "token must be 16 or more")
	const chosen = "a-token-of-my-own-choice"
	p.Write("director.yaml", watched+"director: {pprof: true, token: "+chosen+"}")
	d.Until(func() error { return answers("/debug/pprof/heap", chosen, 200) })
	e2e.Check(t, errors.Join(answers("/api/status", made, 401), answers("/debug/pprof/heap", "", 401)))
	lacks(t, d.Log()+p.Run(0, "config").Stdout+p.Run(0, "console", "--no-open").Output(), chosen, made)
}
