package cli

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/datastream-director/datastream/cmd/internal/e2e"
)

// rarely is due once in four years.
const rarely = `cron: "0 0 29 2 *"`

func TestRecordsWaitForTheTickAndOnceDeliversRegardless(t *testing.T) {
	p := suite.Project(t, fileToFile("", rarely))
	p.Write("in/a.jsonl", numbered(0, 100_000))
	d := p.Start()
	d.AwaitLog("the input has no more records")
	d.Kill()
	same(t, p.Read("out.jsonl"), "")
	p.Write("in/b.jsonl", numbered(100_000, 100_001))
	p.Once(0)
	same(t, p.Read("out.jsonl"), numbered(0, 100_001))
}

func TestEachTickDeliversInOrder(t *testing.T) {
	for _, target := range []string{`interval: 200ms`, `cron: "* * * * * *", timezone: Asia/Kolkata`, `cron: "@every 1s"`, `buffer: disk`} {
		p := suite.Project(t, fileToFile("interval: 100ms", target))
		p.Write("in/a.jsonl", numbered(0, 10))
		d := p.Start()
		awaitFile(t, p, d, "out.jsonl", numbered(0, 10))
		p.Write("in/b.jsonl", numbered(10, 20))
		awaitFile(t, p, d, "out.jsonl", numbered(0, 20))
	}
}

func TestAScheduledInputWaitsForItsFirstFile(t *testing.T) {
	p := suite.Project(t, fileToFile("interval: 100ms", ""))
	e2e.Contains(t, p.Start().Wait(1).Stderr, "no file matches")
	p.Write("in/other.txt", "")
	d := p.Start()
	d.AwaitLog("no file matches path yet")
	p.Write("in/a.jsonl", numbered(0, 1))
	awaitFile(t, p, d, "out.jsonl", numbered(0, 1))
}

func TestATickMissedWhileDownIsMadeUp(t *testing.T) {
	p := suite.Project(t, fileToFile("", rarely))
	p.Write("in/a.jsonl", numbered(0, 10))
	d := p.Start()
	d.AwaitLog("the input has no more records")
	d.Stop()
	p.Write("director.yaml", fileToFile("", passedSecond(t)))
	awaitFile(t, p, p.Start(), "out.jsonl", numbered(0, 10))
}

func TestAtTheBufferLimitTheInputWaitsAndNothingIsLost(t *testing.T) {
	p := suite.Project(t, fileToFile("", rarely+", buffer_limit: 100kB"))
	p.Write("in/a.jsonl", numbered(0, 400_000))
	d := p.Start()
	d.AwaitTrouble("buffer_limit")
	lacks(t, d.Log(), "no more records")
	p.Write("director.yaml", fileToFile("", ""))
	d.AwaitLog("no more records")
	d.Stop()
	// What was queued and not yet stored as a position comes twice to a log. All else is there, in order.
	out := p.Read("out.jsonl")
	if !strings.HasPrefix(out, numbered(0, 1000)) || !strings.HasSuffix(out, numbered(200_000, 400_000)) {
		t.Errorf("the output is out of order")
	}
	lines := map[string]bool{}
	for line := range strings.Lines(out) {
		lines[line] = true
	}
	if len(lines) != 400_000 {
		t.Errorf("%d distinct lines arrived", len(lines))
	}
}

func TestABufferedTargetThatIsDownHoldsUpNoOther(t *testing.T) {
	p := suite.Project(t, `
inputs: {name: logs, type: file, properties: {path: in.jsonl}}
targets:
  - {name: out, type: file, properties: {path: out.jsonl}}
  - {name: away, type: elasticsearch, properties: {urls: %q, buffer: disk}}
routes: {name: all, inputs: logs, targets: [out, away]}
`, brokenServer(t))
	lines := strings.Repeat(`{"text":"`+strings.Repeat("x", 1000)+`"}`+"\n", 60_000) // more than fits in flight
	p.Write("in.jsonl", lines)
	d := p.Start()
	d.AwaitLog("no more records")
	d.AwaitTrouble("target away")
	same(t, p.Read("out.jsonl"), lines)

	p.Write("director.yaml", strings.Replace(p.Read("director.yaml"), "[out, away]", "out", 1))
	d.AwaitLog("has queued records; they are kept")
	p.Write("director.yaml", regexp.MustCompile(`type: elasticsearch.*`).ReplaceAllString(
		strings.Replace(p.Read("director.yaml"), "targets: out}", "targets: [out, away]}", 1), "type: file, properties: {path: away.jsonl}}"))
	awaitFile(t, p, d, "away.jsonl", lines)
}

func TestLintShowsTheNextThreeRuns(t *testing.T) {
	out := suite.Project(t, fileToFile("interval: 1h", `cron: "30 2 1 1 *", timezone: Asia/Kolkata`)).Run(0, "lint").Stdout
	e2e.Contains(t, out, "input logs next runs at ", "target out next runs at ")
	if n := strings.Count(out, "-01-01T02:30:00+05:30"); n != 3 {
		t.Errorf("want three runs in\n%s", out)
	}
}

// passedSecond waits for the next second to be over, and returns a daily schedule for it.
func passedSecond(t *testing.T) string {
	due := time.Now().UTC().Truncate(time.Second).Add(time.Second)
	e2e.Until(t, func() error {
		if time.Since(due) < time.Second {
			return errors.New("the second is not over")
		}
		return nil
	})
	return due.Format(`cron: "05 04 15 * * *"`)
}

func brokenServer(t *testing.T) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) }))
	t.Cleanup(server.Close)
	return server.URL
}
