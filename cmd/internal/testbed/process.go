package testbed

import (
	"context"
	"fmt"
	"io"
	"os/exec"
	"path/filepath"
	"runtime"
	"sync"
	"syscall"
	"time"
)

// A Process is a child that, on Linux, cannot outlive this process.
type Process struct {
	cmd    *exec.Cmd
	output tail
	exited chan struct{}
	err    error // set before exited is closed
}

// Start starts cmd. The end of what it prints is kept for [Process.Output] and
// for errors, beside going to cmd's own Stdout and Stderr.
func Start(cmd *exec.Cmd) (*Process, error) {
	p := &Process{cmd: cmd, exited: make(chan struct{})}
	cmd.Stdout, cmd.Stderr = p.output.beside(cmd.Stdout), p.output.beside(cmd.Stderr)
	// A grandchild that holds the pipes open must not hide the child's exit.
	cmd.WaitDelay = time.Second
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = new(syscall.SysProcAttr)
	}
	dieWithParent(cmd.SysProcAttr)

	started := make(chan error)
	go func() {
		// To the kernel the parent is the thread that forked, so that thread
		// has to last as long as the child.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := cmd.Start()
		started <- err
		if err == nil {
			p.err = cmd.Wait()
			close(p.exited)
		}
	}()
	if err := <-started; err != nil {
		return nil, err
	}
	return p, nil
}

// PID returns the process's id.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Output returns the end of what the process has printed on stdout and stderr.
func (p *Process) Output() string { return p.output.String() }

// Exited is closed when the process has exited.
func (p *Process) Exited() <-chan struct{} { return p.exited }

// Wait waits for the process to exit, and kills it if ctx ends first. Any exit
// status but 0 gives an error that wraps an [exec.ExitError].
func (p *Process) Wait(ctx context.Context) error {
	select {
	case <-p.exited:
		if p.err == nil {
			return nil
		}
		return p.explain(p.err)
	case <-ctx.Done():
		p.Kill()
		return p.explain(context.Cause(ctx))
	}
}

// Stop sends SIGTERM and then does as [Process.Wait].
func (p *Process) Stop(ctx context.Context) error {
	_ = p.cmd.Process.Signal(syscall.SIGTERM) // fails only if it has exited, which Wait reports
	return p.Wait(ctx)
}

// Kill sends SIGKILL, to this process alone, and waits for it to exit.
func (p *Process) Kill() {
	_ = p.cmd.Process.Kill() // fails only if it has exited
	<-p.exited
}

// Until is [Until], but gives up as soon as the process exits. Its error ends
// with the process's output.
func (p *Process) Until(ctx context.Context, check func(context.Context) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	go func() {
		select {
		case <-p.exited:
			cancel(fmt.Errorf("the process ended with %s", p.cmd.ProcessState))
		case <-ctx.Done():
		}
	}()
	if err := Until(ctx, check); err != nil {
		return p.explain(err)
	}
	return nil
}

func (p *Process) explain(err error) error {
	return fmt.Errorf("%s: %w\n%s", filepath.Base(p.cmd.Path), err, p.Output())
}

// run runs cmd to its end.
func run(ctx context.Context, cmd *exec.Cmd) error {
	p, err := Start(cmd)
	if err != nil {
		return err
	}
	return p.Wait(ctx)
}

const tailBytes = 8 << 10

// A tail keeps the last tailBytes written to it.
type tail struct {
	mu   sync.Mutex
	text []byte
}

func (t *tail) beside(w io.Writer) io.Writer {
	if w == nil {
		return t
	}
	return io.MultiWriter(t, w)
}

func (t *tail) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.text = append(t.text, p...)
	t.text = t.text[max(0, len(t.text)-tailBytes):]
	return len(p), nil
}

func (t *tail) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return string(t.text)
}
