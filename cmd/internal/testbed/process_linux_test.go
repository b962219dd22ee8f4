package testbed

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"
)

func TestChildDiesWithItsParent(t *testing.T) {
	const role = "TESTBED_PARENT"
	if os.Getenv(role) != "" {
		must(t, run(t.Context(), exec.Command("sleep", "600")))
		return
	}
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	cmd := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	cmd.Env = append(os.Environ(), role+"=1")
	parent, err := Start(cmd)
	must(t, err)
	defer parent.Kill()

	var child Usage
	must(t, parent.Until(ctx, func(context.Context) error {
		tree, err := Tree(parent.PID())
		if err != nil || len(tree) != 2 || tree[1].Args[0] != "sleep" || tree[1].PSS == 0 {
			return errors.Join(fmt.Errorf("the tree is %+v", tree), err)
		}
		child = tree[1]
		return nil
	}))
	parent.Kill()
	must(t, Until(ctx, func(context.Context) error {
		if _, err := Tree(child.PID); !errors.Is(err, os.ErrProcessDone) {
			return errors.New("the child is alive")
		}
		return nil
	}))
}

func TestTreeCountsCPU(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	cmd := exec.Command("sh", "-c", "while :; do :; done")
	busy, err := Start(cmd)
	must(t, err)
	defer busy.Kill()
	const enough = 200 * time.Millisecond
	must(t, busy.Until(ctx, func(context.Context) error {
		tree, err := Tree(busy.PID())
		if err == nil && tree[0].CPU < enough {
			return fmt.Errorf("it has used %v", tree[0].CPU)
		}
		return err
	}))
	busy.Kill()
	if used := cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime(); used < enough || used > 5*enough {
		t.Errorf("Tree saw %v when the kernel counted %v", enough, used)
	}
}

func TestUntilEndsWithTheProcess(t *testing.T) {
	process, err := Start(exec.Command("sh", "-c", "echo bad flag >&2; exit 2"))
	must(t, err)
	err = process.Until(t.Context(), func(context.Context) error { return errors.New("not listening") })
	for _, want := range []string{"not listening", "exit status 2", "bad flag"} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q is missing from %v", want, err)
		}
	}
}
