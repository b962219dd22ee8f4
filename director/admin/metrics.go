package admin

import (
	"net/http"
	"slices"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/datastream-director/datastream/director/flow/monitor"
)

func metricsHandler(status func() monitor.Status) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(statusCollector(status), collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{ErrorHandling: promhttp.ContinueOnError, MaxRequestsInFlight: 8})
}

// statusCollector makes the metrics from a status when they are asked for, so the flow updates none.
type statusCollector func() monitor.Status

// Describe leaves the collector unchecked, since what it has depends on the config.
func (statusCollector) Describe(chan<- *prometheus.Desc) {}

// Collect implements prometheus.Collector.
func (status statusCollector) Collect(out chan<- prometheus.Metric) {
	s, all := status(), series{out: out, described: map[string]*prometheus.Desc{}}
	all.gauge("ready", "Whether /readyz answers 200.", truth(len(s.Troubles) == 0))
	all.gauge("config_applied", "Whether the config on disk is the one that runs.", truth(!s.StaleConfig))
	all.with("version", s.Version).gauge("build_info", "The version of director.", 1)
	all.gauge("dead_letters", "Dead letters in the state.", float64(s.DeadLetters.Records))
	all.gauge("dead_letter_bytes", "The size of the dead letters.", float64(s.DeadLetters.Bytes))
	all.gauge("dead_letter_limit_bytes", "The size of the dead letters at which inputs wait.", float64(s.DeadLetters.Limit))
	for _, components := range [][]monitor.Component{s.Inputs, s.Targets, s.Processors} {
		for _, c := range components {
			all.with("kind", c.Kind).with("name", c.Name).component(c)
		}
	}
	for _, r := range s.Routes {
		all.with("kind", "route").with("name", r.Name).records(r.In, map[string]uint64{"filtered": r.Filtered})
	}
}

func (m series) records(in uint64, outcomes map[string]uint64) {
	m.counter("records_in_total", "Records that have come into the component.", in)
	for outcome, n := range outcomes {
		m.with("outcome", outcome).counter("records_out_total", "Records that the component is done with, by what became of them.", n)
	}
}

func (m series) component(c monitor.Component) {
	r := c.Records
	m.records(r.In, map[string]uint64{"written": r.Written, "queued": r.Queued, "filtered": r.Filtered, "dead_lettered": r.DeadLettered, "abandoned": r.Abandoned})
	m.gauge("up", "Whether the component works.", truth(c.Trouble == "" && c.Condition != monitor.Starting))
	m.counter("errors_total", "Attempts that have failed.", c.Errors)
	m.gauge("lag_seconds", "The age of the oldest change that the component has not delivered.", c.Lag)
	m.out <- prometheus.MustNewConstSummary(m.describe("call_duration_seconds", "How long writes, and calls to a processor, take."), c.Calls, c.CallSeconds, nil, m.values...)
	for name, n := range c.Counters {
		m.with("counter", name).counter("plugin_events_total", "What the plugin counts by itself.", n)
	}
	m.gauge("backlog_records", "Documents that wait to be sent again, because what they look up has changed.", float64(c.Backlog))
	if !c.NextRun.IsZero() {
		m.gauge("next_run_timestamp_seconds", "When the next scheduled run is due.", float64(c.NextRun.Unix()))
	}
	if p := c.Progress; p != nil {
		m.gauge("progress_ratio", "How far a copy has come, from 0 to 1.", float64(p.Done)/float64(max(p.Total, 1)))
	}
	if q := c.Queue; q != nil {
		m.gauge("queue_records", "Records in the target's queue.", float64(q.Records))
		m.gauge("queue_bytes", "The size of the target's queue.", float64(q.Bytes))
		m.gauge("queue_limit_bytes", "The size of the queue at which inputs wait.", float64(q.Limit))
	}
	if d := c.Drift; d != nil {
		m.gauge("verified_timestamp_seconds", "When the last complete verify ended.", float64(d.Time.Unix()))
		for difference, n := range map[string]int64{"missing": d.Missing, "stale": d.Stale, "extra": d.Extra} {
			m.with("difference", difference).gauge("drift_documents", "Documents that the last complete verify found to differ.", float64(n))
		}
	}
}

// series sends metrics that share some labels.
type series struct {
	out            chan<- prometheus.Metric
	described      map[string]*prometheus.Desc
	labels, values []string
}

func (m series) with(label, value string) series {
	m.labels, m.values = append(slices.Clip(m.labels), label), append(slices.Clip(m.values), strings.ToValidUTF8(value, "?"))
	return m
}

func (m series) describe(name, help string) *prometheus.Desc {
	if m.described[name] == nil {
		m.described[name] = prometheus.NewDesc("director_"+name, help, m.labels, nil)
	}
	return m.described[name]
}

func (m series) gauge(name, help string, value float64) {
	m.out <- prometheus.MustNewConstMetric(m.describe(name, help), prometheus.GaugeValue, value, m.values...)
}

func (m series) counter(name, help string, n uint64) {
	m.out <- prometheus.MustNewConstMetric(m.describe(name, help), prometheus.CounterValue, float64(n), m.values...)
}

func truth(holds bool) float64 {
	if holds {
		return 1
	}
	return 0
}
