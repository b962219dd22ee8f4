// Package monitor knows how each component is doing. A [Meter] counts its work, a [Health] holds what is wrong with it,
// and a [Status] is all of them at one moment, as commands and metrics show it.
package monitor

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/datastream-director/datastream/director/state"
	pb "github.com/datastream-director/datastream/plugins/proto"
)

// Status is a director at one moment. It feeds `director status`, the metrics, the logged stats and the console.
// Counts are since the engine was opened, and outlast reloads. Rates are of the last few seconds.
type Status struct {
	Time    time.Time `json:"time"`
	Started time.Time `json:"started"`
	// Troubles says why the director is not ready, a line for each reason.
	Troubles []string `json:"troubles,omitempty"`
	// Notes says what else is worth knowing, such as why a reload was refused.
	Notes []string `json:"notes,omitempty"`
	// StaleConfig says that the config on disk is not the one that runs.
	StaleConfig bool   `json:"stale_config,omitempty"`
	Version     string `json:"version,omitempty"`
	// Listen is the address of the probes, the metrics and the console.
	Listen string `json:"listen,omitempty"`

	Inputs      []Component `json:"inputs"`
	Routes      []Route     `json:"routes"`
	Targets     []Component `json:"targets"`
	Processors  []Component `json:"processors,omitempty"`
	DeadLetters Stock       `json:"dead_letters"`
	// Cluster is set if the status is that of a whole cluster.
	Cluster *state.Roll `json:"cluster,omitempty"`
}

// Condition says in a word how a component is doing.
type Condition string

// The conditions.
const (
	Starting Condition = "starting"
	Running  Condition = "running"
	Copying  Condition = "copying"
	Waiting  Condition = "waiting"  // for its next run
	Finished Condition = "finished" // an input that has no more
	Failing  Condition = "failing"  // and trying again
	Stopped  Condition = "stopped"  // by an error that trying again cannot cure
)

// Component is the status of an input, a target or a processor plugin.
type Component struct {
	Kind      string    `json:"kind"`
	Name      string    `json:"name"`
	Type      string    `json:"type"`
	Condition Condition `json:"condition"`
	// Trouble is what is wrong now. LastError stays when that has passed.
	Trouble   string    `json:"trouble,omitempty"`
	LastError *Incident `json:"last_error,omitempty"`
	Errors    uint64    `json:"errors"`

	Records Records `json:"records"`
	// Rate is the records that come in each second.
	Rate float64 `json:"rate"`
	// Lag is the age in seconds of the oldest change that it has not delivered.
	Lag float64 `json:"lag_seconds"`
	// Calls and CallSeconds are of the writes of a target, or the calls to a processor.
	Calls       uint64  `json:"calls,omitempty"`
	CallSeconds float64 `json:"call_seconds,omitempty"`
	// Counters are what the plugin counts by itself.
	Counters map[string]uint64 `json:"counters,omitempty"`

	NextRun  time.Time `json:"next_run,omitzero"`
	Progress *Progress `json:"progress,omitempty"`
	Queue    *Stock    `json:"queue,omitempty"`
	// Backlog is the documents that an input has yet to send again, because what they look up has changed.
	Backlog int64  `json:"backlog,omitempty"`
	Drift   *Drift `json:"drift,omitempty"`
}

// UnplannedLag is Lag, except for a target that is meant to wait for its next run.
func (c Component) UnplannedLag() float64 {
	if c.Kind == pb.KindTarget && !c.NextRun.IsZero() && c.Trouble == "" {
		return 0
	}
	return c.Lag
}

// Records accounts for the records that have come into a component. Each has one outcome, or is still in flight.
//
// An input's record is dead-lettered if any target lacks it for that reason. Otherwise it is queued if any target's
// queue has it, written if any target has it, and else filtered.
type Records struct {
	In           uint64 `json:"in"`
	Written      uint64 `json:"written"`
	Queued       uint64 `json:"queued"`
	Filtered     uint64 `json:"filtered"`
	DeadLettered uint64 `json:"dead_lettered"`
	// Abandoned records were in flight when their read was cut short, and come in again.
	Abandoned uint64 `json:"abandoned"`
}

func (r *Records) add(more Records) {
	*r = Records{
		r.In + more.In, r.Written + more.Written, r.Queued + more.Queued, r.Filtered + more.Filtered,
		r.DeadLettered + more.DeadLettered, r.Abandoned + more.Abandoned,
	}
}

// Route is the status of a route.
type Route struct {
	Name    string   `json:"name"`
	Inputs  []string `json:"inputs"`
	Targets []string `json:"targets"`
	// In counts the records that met its condition, and Filtered those of them that its pipelines dropped.
	In       uint64  `json:"in"`
	Filtered uint64  `json:"filtered"`
	Rate     float64 `json:"rate"`
}

// Incident is an error, and when it was last met.
type Incident struct {
	Time    time.Time `json:"time"`
	Message string    `json:"message"`
}

// Progress is that of an input's finite work, such as a copy. Its total may be an estimate.
type Progress struct {
	Done  int64 `json:"done"`
	Total int64 `json:"total"`
	// Bytes says that the numbers count bytes instead of records.
	Bytes bool `json:"bytes,omitempty"`
}

// Stock is records that wait in the store.
type Stock struct {
	Records int64 `json:"records"`
	Bytes   int64 `json:"bytes"`
	Limit   int64 `json:"limit_bytes"`
}

// Drift is what the last complete verify of a target found.
type Drift struct {
	Time     time.Time `json:"time"`
	Compared int64     `json:"compared"`
	Missing  int64     `json:"missing"`
	Stale    int64     `json:"stale"`
	Extra    int64     `json:"extra"`
}

// Totals sums up a status: the records of its inputs, their rate, that of its targets, and the greatest lag.
func (s *Status) Totals() (records Records, readRate, writeRate, lag float64) {
	for _, in := range s.Inputs {
		records.add(in.Records)
		readRate, lag = readRate+in.Rate, max(lag, in.Lag)
	}
	for _, t := range s.Targets {
		writeRate, lag = writeRate+t.Rate, max(lag, t.UnplannedLag())
	}
	return records, readRate, writeRate, lag
}

// Verdict says whether the director is ready, and which components are not. Unlike Troubles it cannot quote a record.
func (s *Status) Verdict() string {
	if len(s.Troubles) == 0 {
		return "ready"
	}
	parts := []string{"not ready"}
	for _, c := range slices.Concat(s.Inputs, s.Processors, s.Targets) {
		if c.Trouble != "" || c.Condition == Starting {
			parts = append(parts, fmt.Sprintf("%s %s is %s", c.Kind, c.Name, c.Condition))
		}
	}
	return strings.Join(append(parts, "director status says why"), "; ")
}

// ByName is the order of the components in a status.
func ByName(a, b Component) int { return cmp.Compare(a.Name, b.Name) }
