package host

import (
	"context"
	"fmt"
	"log/slog"
	"sync"

	pb "github.com/datastream-director/datastream/plugins/proto"
	"github.com/datastream-director/datastream/plugins/settings"
)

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
		if s.process.life.Err() == nil {
			return s.process, nil
		}
		<-s.process.stopped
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
	s.log.Debug("plugin started", "pid", p.cmd.Process.Pid)
	s.process = p
	return p, nil
}

// Check asks whether the component could work now.
func (s *Supervisor) Check(ctx context.Context) error {
	p, err := s.Process(ctx)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, 2*startLimit)
	defer cancel()
	_, err = p.Check(ctx, new(pb.CheckRequest))
	return p.Explain(err)
}

// Close stops the process for good.
func (s *Supervisor) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed = true; s.process != nil {
		s.process.Stop(ErrDone)
	}
}

// Description asks the plugin what it is.
func (p *Process) Description(ctx context.Context) (*pb.Description, error) {
	ctx, cancel := context.WithTimeout(ctx, startLimit)
	defer cancel()
	description, err := p.Describe(ctx, new(pb.DescribeRequest))
	return description, p.Explain(err)
}

// Set gives the plugin its settings, and returns its traits and what it has against them.
func (p *Process) Set(ctx context.Context, name string, data []byte) (*pb.ConfigureResponse, settings.Problems, error) {
	ctx, cancel := context.WithTimeout(ctx, startLimit)
	defer cancel()
	response, err := p.Configure(ctx, &pb.ConfigureRequest{Name: name, Settings: data})
	var problems settings.Problems
	for _, problem := range response.GetProblems() {
		problems = append(problems, settings.Problem{Field: problem.Field, Message: problem.Message, Warning: problem.Warning})
	}
	return response, problems, p.Explain(err)
}
