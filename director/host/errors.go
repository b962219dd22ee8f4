package host

import (
	"context"
	"errors"
	"fmt"
	"syscall"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

var (
	// ErrFatal matches an error that trying again cannot cure.
	ErrFatal = errors.New("fatal")
	// ErrCrashed matches the error of a call during which the process ended by its own fault, as by a panic.
	// One that was killed from outside does not count.
	ErrCrashed = errors.New("crashed")
	// ErrDone is the reason to stop a process that is no longer needed.
	ErrDone = errors.New("the plugin's process was stopped")

	errExited = errors.New("the plugin's process ended")
)

type classified struct {
	error
	class error
}

func (e classified) Is(target error) bool { return target == e.class }

// Explain turns the error of a call into what the plugin said, or into how its process ended.
func (p *Process) Explain(err error) error {
	s, ok := status.FromError(err)
	switch {
	case err == nil || !ok:
		return err
	case s.Code() == codes.FailedPrecondition:
		return classified{errors.New(s.Message()), ErrFatal}
	case s.Code() != codes.Unavailable && p.life.Err() == nil:
		return errors.New(s.Message())
	}
	p.Stop(errExited)
	if cause := context.Cause(p.life); !errors.Is(cause, errExited) {
		return cause
	}
	err = fmt.Errorf("%w (%s)%s", errExited, p.cmd.ProcessState, p.output.lastWords())
	if state, ok := p.cmd.ProcessState.Sys().(syscall.WaitStatus); ok && state.Signal() == syscall.SIGKILL {
		return err
	}
	return classified{err, ErrCrashed}
}
