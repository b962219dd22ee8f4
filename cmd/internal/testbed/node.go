package testbed

import (
	"context"
	"errors"
	"os/exec"
	"time"
)

// startTimeout is generous because tests share their machine with each other.
const startTimeout = 3 * time.Minute

var errNotOurs = errors.New("the server is named by the environment, so it cannot be stopped or restarted; start a private one")

// A node is one server process, which can be started again on the same address
// and data.
type node struct {
	addr    string
	command func() *exec.Cmd
	process *Process // nil while it is down
}

// start does nothing to a node that is running.
func (n *node) start() (err error) {
	if n.process == nil {
		n.process, err = Start(n.command())
	}
	return err
}

func (n *node) stop(ctx context.Context) error {
	if n.process == nil {
		return nil
	}
	defer n.kill()
	return n.process.Stop(ctx)
}

func (n *node) kill() {
	if n.process != nil {
		n.process.Kill()
		n.process = nil
	}
}

// await waits for a starting node to pass check.
func (n *node) await(ctx context.Context, check func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	return n.process.Until(ctx, check)
}
