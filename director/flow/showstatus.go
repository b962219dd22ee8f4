package flow

import (
	"context"
	"encoding/json"
	"os"
	"time"

	pb "github.com/datastream-director/datastream/plugins/proto"
	"github.com/datastream-director/datastream/plugins/wait"
)

// shownStatus is a status as an input is shown it.
type shownStatus struct {
	Timestamp time.Time `json:"@timestamp"`
	Host      string    `json:"host"`
	PID       int       `json:"pid"`
	Status
}

// showStatus serves an input that observes director, until ctx ends.
func (s *source) showStatus(ctx context.Context) {
	interval := time.Duration(s.input.Traits.ObserveSeconds) * time.Second
	host, _ := os.Hostname() // which may be left empty
	for interval > 0 && wait.For(ctx, interval) == nil {
		status := s.engineStatus()
		data, err := json.Marshal(shownStatus{status.Time.UTC(), host, os.Getpid(), status})
		if err != nil {
			s.log.Warn("the status cannot be written as JSON", "error", err)
		} else if p, err := s.supervisor.Process(ctx); err == nil { // the read reports a process that fails
			_, _ = p.Observe(ctx, &pb.ObserveRequest{Status: data})
		}
	}
}
