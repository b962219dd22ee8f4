package soak

import (
	"compress/gzip"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/datastream-director/datastream/cmd/internal/e2e"
	"github.com/datastream-director/datastream/cmd/internal/testbed"
)

// A gauge is something that must not grow by more than slack.
type gauge struct {
	name  string
	slack int64
}

// A sample is taken at rest, after a round.
type sample map[gauge]int64

type history []sample

const fewestSamples = 3

// The slack is for what fills up to a bound: garbage, pools of connections, and the store's log and tables in memory.
func (s *soak) measure() sample {
	d := s.steady.director
	d.Probe("/debug/pprof/heap?gc=1") // so that the heap holds only what is live
	metrics := func(name string) int64 {
		_, text := d.Probe("/metrics")
		return field(s.t, text, name)
	}
	now := sample{
		{"heap kB", 24 << 10}:   metrics("go_memstats_heap_alloc_bytes") >> 10,
		{"heap objects", 10000}: metrics("go_memstats_heap_objects"),
		{"goroutines", 8}:       metrics("go_goroutines"),
	}
	var tree []testbed.Usage
	s.await(s.steady, "processes", func() (err error) {
		if tree, err = testbed.Tree(d.PID()); err == nil && len(tree) != 1+pluginCount {
			err = fmt.Errorf("there are %d plugins, not %d", len(tree)-1, pluginCount)
		}
		return err
	})
	now.addProcesses(s.t, "director", tree[:1], 48<<10)
	byType := map[string][]testbed.Usage{}
	for _, plugin := range tree[1:] {
		name := strings.Join(plugin.Args[len(plugin.Args)-2:], " ")
		byType[name] = append(byType[name], plugin)
	}
	for name, plugins := range byType {
		now.addProcesses(s.t, name, plugins, 12<<10)
	}
	for _, site := range s.sites() {
		now[gauge{site.name + " state kB", 64}] = site.stateSize() >> 10
		now[gauge{site.name + " disk kB", 48 << 10}] = site.disk.used() >> 10
	}
	return now
}

// addProcesses sums the memory and the descriptors of some processes, and the slack that each has.
func (s sample) addProcesses(t *testing.T, name string, processes []testbed.Usage, slackKB int64) {
	count := int64(len(processes))
	for _, process := range processes {
		status := e2e.Must(os.ReadFile(fmt.Sprintf("/proc/%d/status", process.PID)))(t)
		s[gauge{name + " kB", count * slackKB}] += field(t, string(status), "RssAnon:")
		s[gauge{name + " descriptors", count * 5}] += int64(e2e.Descriptors(process.PID))
	}
}

// field returns the number after a name at the start of a line.
func field(t *testing.T, text, name string) int64 {
	_, rest, _ := strings.Cut(text, "\n"+name)
	var value float64
	e2e.Must(fmt.Sscan(rest, &value))(t)
	return int64(value)
}

// stateSize returns the bytes of all keys and values, which show a leak long before the files do.
func (s *site) stateSize() int64 {
	_, export, _ := strings.Cut(s.Run(0, "state", "export", "-").Stdout, "\n")
	return e2e.Must(io.Copy(io.Discard, e2e.Must(gzip.NewReader(strings.NewReader(export)))(s.t)))(s.t)
}

func (s sample) gauges() []gauge {
	return slices.SortedFunc(maps.Keys(s), func(a, b gauge) int { return strings.Compare(a.name, b.name) })
}

func (s sample) String() string {
	var parts []string
	for _, g := range s.gauges() {
		parts = append(parts, fmt.Sprint(g.name, " ", s[g]))
	}
	return strings.Join(parts, ", ")
}

func (h history) median(g gauge) int64 {
	var values []int64
	for _, s := range h {
		values = append(values, s[g])
	}
	slices.Sort(values)
	return values[len(values)/2]
}

// checkFlat compares the last third of the rounds with the first.
func (s *soak) checkFlat(h history) {
	third := len(h) / fewestSamples
	for _, g := range h[0].gauges() {
		early, late := h[:third].median(g), h[len(h)-third:].median(g)
		if s.t.Logf("%-34s %7d, then %7d", g.name, early, late); late > early+g.slack {
			s.t.Errorf("%s is not flat: it has grown by more than %d", g.name, g.slack)
		}
	}
}
