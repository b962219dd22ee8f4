package read

import (
	"context"
	"encoding/json"
	"os"
	"time"

	"github.com/datastream-director/datastream/director/flow/monitor"
	pb "github.com/datastream-director/datastream/plugins/proto"
	"github.com/datastream-director/datastream/plugins/wait"
)

// shownStatus is a status as an input is shown it.
type shownStatus struct {
	Timestamp time.Time `json:"@timestamp"`
	Host      string    `json:"host"`
	PID       int       `json:"pid"`
	monitor.Status
}

// showStatus serves an input that observes director, until ctx ends.
func (s *Input) showStatus(ctx context.Context) {
	interval := time.Duration(s.Config.Traits.ObserveSeconds) * time.Second
	host, _ := os.Hostname() // which may be left empty
	for interval > 0 && wait.For(ctx, interval) == nil {
		status := s.EngineStatus()
		data, err := json.Marshal(shownStatus{status.Time.UTC(), host, os.Getpid(), status})
		if err != nil {
			s.Log.Warn("the status cannot be written as JSON", "error", err)
		} else if p, err := s.Supervisor.Process(ctx); err == nil { // the read reports a process that fails
			_, _ = p.Observe(ctx, &pb.ObserveRequest{Status: data})
		}
	}
}

// Status returns how it is doing. Its errors are not yet redacted.
func (s *Input) Status(now time.Time) monitor.Component {
	c := s.health.Describe(s.Config.Type, s.Trouble(), now)
	if c.Lag = max(c.Lag, s.flight.Lag(now)); c.Trouble != "" { // what the source has had since then is not known
		c.Lag = max(c.Lag, s.health.TroubledFor(now).Seconds())
	}
	if p := s.CopyProgress.Load(); p != nil && p.Done < p.Total {
		if c.Progress = (&monitor.Progress{Done: p.Done, Total: p.Total, Bytes: p.Bytes}); c.Condition == monitor.Running {
			c.Condition = monitor.Copying
		}
	}
	if s.Failed() {
		c.Condition = monitor.Stopped
	} else if s.Outcome.Load() != nil {
		c.Condition = monitor.Finished
	}
	if s.Config.Schedule == nil {
		c.NextRun = time.Time{} // of an earlier config
	}
	return c
}
