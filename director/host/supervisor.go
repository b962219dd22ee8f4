package host

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"time"

	pb "github.com/datastream-director/datastream/plugins/proto"
)

const checkLimit = 20 * time.Second

// Spec is a configured component.
type Spec struct {
	Executable
	Name     string
	Settings []byte
}

// Supervisor keeps one process for a component. Its callers, who retry with backoff, drive the restarts.
type Supervisor struct {
	spec Spec
	log  *slog.Logger

	mu      sync.Mutex
	process *Process
	closed  bool
}

// Supervise returns a supervisor that has started nothing yet.
func Supervise(spec Spec, log *slog.Logger) *Supervisor { return &Supervisor{spec: spec, log: log} }

// Process returns a live, configured process, and starts one if the last has ended.
func (s *Supervisor) Process(ctx context.Context) (*Process, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return nil, ErrDone
	}
	if s.process != nil {
		if !s.process.Ended() {
			return s.process, nil
		}
		s.process.Stop(ErrDone)
	}
	p, err := Start(ctx, s.spec.Executable, s.log)
	if err != nil {
		return nil, err
	}
	if _, problems, err := p.Set(ctx, s.spec.Name, s.spec.Settings); err != nil || problems.Err() != nil {
		p.Stop(ErrDone)
		if err == nil {
			err = problems.Err()
		}
		return nil, fmt.Errorf("configure the plugin: %w", err)
	}
	s.log.Debug("plugin started", "pid", p.PID())
	s.process = p
	return p, nil
}

// Check asks whether the component could work now.
func (s *Supervisor) Check(ctx context.Context) error {
	_, err := s.Poll(ctx)
	return err
}

// Poll is Check, and returns what the plugin has counted since its last response.
func (s *Supervisor) Poll(ctx context.Context) (map[string]uint64, error) {
	p, err := s.Process(ctx)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, checkLimit)
	defer cancel()
	response, err := p.Check(ctx, new(pb.CheckRequest))
	return response.GetCounts(), p.Explain(err)
}

// Close stops the process for good.
func (s *Supervisor) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed = true; s.process != nil {
		s.process.Stop(ErrDone)
	}
}
