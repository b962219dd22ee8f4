package main

import (
	"fmt"
	"io"
	"slices"
	"text/tabwriter"

	"github.com/dustin/go-humanize"
)

// A metric is one figure of a result.
type metric int

const (
	rate metric = iota
	cpu
	memory
	lag
	pause
	duration
	share
)

func (m metric) String() string {
	return [...]string{rate: "rate", cpu: "CPU/document", memory: "peak PSS", lag: "99th percentile", pause: "pause", duration: "time", share: "of a core"}[m]
}

func (m metric) of(r result) (value float64, unit string) {
	switch m {
	case rate:
		return float64(r.documents) / r.elapsed.Seconds() / 1e3, "k/s"
	case cpu:
		return r.cpu.Seconds() / float64(r.documents) * 1e6, " µs"
	case memory:
		return float64(r.peakPSS) / 1e6, " MB"
	case pause:
		return r.pause.Seconds() * 1e3, " ms"
	case duration:
		return r.elapsed.Seconds() * 1e3, " ms"
	case share:
		return 100 * r.cpu.Seconds() / r.elapsed.Seconds(), "%"
	default:
		return r.lag.Seconds() * 1e3, " ms"
	}
}

// A floor bounds the ratio of two contenders' medians: a rate from below, and
// a cost from above. Where there is only one contender, it bounds the cost itself.
type floor struct {
	metric metric
	ratio  float64
}

// report prints a workload's figures and says whether no floor was missed.
func report(out io.Writer, w workload, standings []standing) (held bool) {
	columns := []metric{rate, cpu, memory}
	if w.shows != nil {
		columns = w.shows
	}
	for _, f := range w.floors {
		if !slices.Contains(columns, f.metric) {
			columns = append(columns, f.metric)
		}
	}
	table := tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)
	fmt.Fprint(table, "\tdocuments")
	for _, m := range columns {
		fmt.Fprintf(table, "\t%s", m)
	}
	for _, s := range standings {
		if len(s.results) == 0 {
			continue
		}
		fmt.Fprintf(table, "\n  %s\t%s", s.name, humanize.Comma(int64(s.results[0].documents)))
		for _, m := range columns {
			fmt.Fprintf(table, "\t%s", s.summary(m))
		}
		if plain := standings[0]; w.shows != nil && len(plain.results) > 0 {
			fmt.Fprintf(table, "\t%.3gx the first's %s", median(s.values(columns[0]))/median(plain.values(columns[0])), columns[0])
		}
	}
	fmt.Fprintln(table)
	table.Flush()

	held = true
	for _, f := range w.floors {
		verdict, missed := f.judgeAlone(standings[0])
		if len(standings) > 1 {
			verdict, missed = f.judge(standings[0], standings[1])
		}
		fmt.Fprintf(out, "  %s: %s\n", f.metric, verdict)
		held = held && !missed
	}
	return held
}

// judgeAlone goes by the worst run.
func (f floor) judgeAlone(s standing) (verdict string, missed bool) {
	if len(s.results) == 0 {
		return "not judged without " + s.name, false
	}
	_, unit := f.metric.of(s.results[0])
	worst, outcome := slices.Max(s.values(f.metric)), "holds"
	if worst > f.ratio {
		outcome = "MISSED"
	}
	return fmt.Sprintf("%.0f%s at worst, must be at most %.0f%[2]s: %[4]s", worst, unit, f.ratio, outcome), worst > f.ratio
}

func (f floor) judge(subject, baseline standing) (verdict string, missed bool) {
	for _, s := range []standing{subject, baseline} {
		if len(s.results) == 0 {
			return "not judged without " + s.name, false
		}
	}
	ratio := median(subject.values(f.metric)) / median(baseline.values(f.metric))
	bound, holds := "at most", ratio <= f.ratio
	if f.metric == rate {
		bound, holds = "at least", ratio >= f.ratio
	}
	outcome := "MISSED"
	if holds {
		outcome = "holds"
	}
	return fmt.Sprintf("%.3gx %s, must be %s %.3gx: %s", ratio, baseline.name, bound, f.ratio, outcome), !holds
}

// values returns a metric of every run, in ascending order.
func (s standing) values(m metric) []float64 {
	values := make([]float64, len(s.results))
	for i, r := range s.results {
		values[i], _ = m.of(r)
	}
	slices.Sort(values)
	return values
}

// summary gives the median, and the range if there were several runs.
func (s standing) summary(m metric) string {
	values := s.values(m)
	_, unit := m.of(s.results[0])
	text := fmt.Sprintf("%.1f%s", median(values), unit)
	if len(values) > 1 {
		text += fmt.Sprintf(" (%.1f-%.1f)", values[0], values[len(values)-1])
	}
	return text
}

func median(sorted []float64) float64 {
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}
