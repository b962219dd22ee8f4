package e2e

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"strconv"
	"strings"

	"github.com/datastream-director/datastream/cmd/internal/testbed"
	"github.com/datastream-director/datastream/director/flow/monitor"
)

// Status returns what director status reports.
func (p *Project) Status() (status monitor.Status) {
	p.t.Helper()
	Check(p.t, json.Unmarshal([]byte(p.Run(0, "status", "--format", "json").Stdout), &status))
	return status
}

// Tap starts director tap, and returns once it is open. Its arguments must make it end, as --limit does.
func (p *Project) Tap(args ...string) *Director {
	p.t.Helper()
	tap := &Director{t: p.t}
	cmd := p.command(exec.Command(p.binary, append([]string{"tap"}, args...)...))
	cmd.Stdout, cmd.Stderr = &tap.stdout, &tap.stderr
	tap.Process = Must(testbed.Start(cmd))(p.t)
	p.t.Cleanup(tap.Kill)
	tap.AwaitLog("waiting for records")
	return tap
}

// URL returns the start of the addresses that director serves.
func (d *Director) URL() string { return "http://" + d.address }

// Metrics scrapes director. The keys are as Prometheus spells them, without director_ and the quotes:
// lag_seconds{kind=input,name=shop}.
func (d *Director) Metrics() map[string]float64 {
	_, text := d.Probe("/metrics")
	metrics := map[string]float64{}
	for line := range strings.Lines(text) {
		if series, ours := strings.CutPrefix(strings.TrimSpace(line), "director_"); ours {
			at := strings.LastIndex(series, " ")
			metrics[strings.ReplaceAll(series[:at], `"`, "")] = Must(strconv.ParseFloat(series[at+1:], 64))(d.t)
		}
	}
	return metrics
}

// AwaitMetrics waits until one scrape has all the values.
func (d *Director) AwaitMetrics(want map[string]float64) {
	d.t.Helper()
	d.Until(func() error {
		got := d.Metrics()
		for series, value := range want {
			if found, ok := got[series]; !ok || found != value {
				return fmt.Errorf("%s is not %v among %v", series, value, got)
			}
		}
		return nil
	})
}
