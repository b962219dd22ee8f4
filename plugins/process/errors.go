package process

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"syscall"

	"github.com/hashicorp/go-plugin"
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
	state := p.state()
	err = fmt.Errorf("%w (%s)%s", errExited, describe(state), p.output.lastWords())
	if state == nil { // a record is not blamed on a guess
		return err
	}
	if ending, ok := state.Sys().(syscall.WaitStatus); ok && ending.Signal() == syscall.SIGKILL {
		return err
	}
	return classified{err, ErrCrashed}
}

func describe(state *os.ProcessState) string {
	if state == nil {
		return "a process that it started may still be running"
	}
	return state.String()
}

// explainStart replaces go-plugin's messages, which are long and written for its own developers.
func (p *Process) explainStart(err error) error {
	first, _, _ := strings.Cut(err.Error(), "\n")
	_, detail, _ := strings.Cut(first, ": ")
	unrecognized := strings.Contains(first, "Unrecognized remote plugin message")
	switch {
	case errors.Is(err, plugin.ErrChecksumsDoNotMatch):
		return errors.New("the file does not have the pinned checksum; restore the file, or update sha256")
	case errors.Is(err, fs.ErrPermission):
		return errors.New("the file may not be run; make it executable with chmod +x")
	case errors.Is(err, syscall.ENOEXEC):
		return errors.New("the file is no program for this system; build it for this one, or start a script with a #! line")
	case errors.Is(err, fs.ErrNotExist):
		return errors.New("the file is missing, or the interpreter that its #! line names; install it")
	case unrecognized && detail != "", strings.Contains(first, "rror parsing"):
		return fmt.Errorf("it printed %.80q instead of the handshake; it must print nothing before sdk.Serve", detail)
	case unrecognized, strings.Contains(first, "exited before"):
		return fmt.Errorf("it ended before its handshake (%s); its main must reach sdk.Serve", describe(p.state()))
	case strings.Contains(first, "ncompatible"):
		return fmt.Errorf("it speaks another version of the plugin protocol (%s); build it with this director's SDK", first)
	case strings.Contains(first, "timeout"):
		return fmt.Errorf("it gave no handshake within %s; its main must call sdk.Serve", startLimit)
	}
	return fmt.Errorf("it could not be reached after its handshake (%s); check it with director plugin test", first)
}
