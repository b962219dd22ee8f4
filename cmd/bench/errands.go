package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/datastream-director/datastream/cmd/internal/testbed"
	"github.com/datastream-director/datastream/plugins/wait"
)

// timed makes an errand of work, whose CPU is that of the running director.
func timed(work func(ctx context.Context, running *exec.Cmd) error) errand {
	return func(ctx context.Context, running *exec.Cmd, process *testbed.Process) (result, error) {
		var before, after result
		before.meter(process.PID())
		start := time.Now()
		err := work(ctx, running)
		elapsed := time.Since(start)
		after.meter(process.PID())
		return result{elapsed: elapsed, cpu: after.cpu - before.cpu}, err
	}
}

// idling leaves director alone for a span, once it has settled.
func idling(span time.Duration) errand {
	return func(ctx context.Context, running *exec.Cmd, process *testbed.Process) (result, error) {
		if err := wait.For(ctx, time.Second); err != nil {
			return result{}, err
		}
		return timed(func(ctx context.Context, _ *exec.Cmd) error { return wait.For(ctx, span) })(ctx, running, process)
	}
}

// command runs one of director's other commands on the running config.
func command(name string, flags ...string) errand {
	return timed(func(ctx context.Context, running *exec.Cmd) error { return runBeside(ctx, running, name, flags...) })
}

func runBeside(ctx context.Context, running *exec.Cmd, name string, flags ...string) error {
	cmd := exec.CommandContext(ctx, running.Path, append([]string{name, "survey.yaml"}, flags...)...)
	cmd.Dir = running.Dir
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", name, err, output)
	}
	return nil
}

// reloadEdited adds a step to the pipeline of every route.
func reloadEdited(ctx context.Context, running *exec.Cmd) error {
	path := filepath.Join(running.Dir, "survey.yaml")
	config, err := os.ReadFile(path)
	edited := strings.Replace(string(config), "processors: [", "processors: [ set: {field: edited, value: true},", 1)
	if err := errors.Join(err, os.WriteFile(path, []byte(edited), 0o600)); err != nil {
		return err
	}
	return runBeside(ctx, running, "reload", "--state", "state")
}

// pollConsole asks once for all that the console and Prometheus do. The address is the last argument.
func pollConsole(ctx context.Context, running *exec.Cmd) error {
	return look(ctx, running.Args[len(running.Args)-1], filepath.Join(running.Dir, "state"))
}
