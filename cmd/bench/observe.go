package main

import (
	"context"
	"os"
	"os/exec"
	"sync"
	"time"

	"github.com/datastream-director/datastream/cmd/internal/testbed"
)

// Reading PSS walks a process's page tables, so doing it more often would slow
// the larger tool.
const meterInterval = 200 * time.Millisecond

// A finishLine waits until a tool's work is done, and says when that was.
type finishLine func(context.Context, *testbed.Process) (time.Time, error)

// itsExit is the finish line of a tool that ends by itself.
func itsExit(ctx context.Context, process *testbed.Process) (time.Time, error) {
	err := process.Wait(ctx)
	return time.Now(), err
}

// observe runs a tool up to the finish line, stops it, and returns the time,
// CPU and memory that it took.
func (l *lab) observe(ctx context.Context, cmd *exec.Cmd, finish finishLine) (result, error) {
	if l.verbose {
		cmd.Stdout, cmd.Stderr = os.Stderr, os.Stderr
	}
	start := time.Now()
	process, err := testbed.Start(cmd)
	if err != nil {
		return result{}, err
	}
	defer process.Kill()

	var (
		r        result
		metering sync.WaitGroup
		finished = make(chan struct{})
	)
	metering.Go(func() {
		for {
			select {
			case <-time.After(meterInterval):
				r.meter(process.PID())
			case <-finished:
				r.meter(process.PID())
				return
			}
		}
	})
	end, err := finish(ctx, process)
	close(finished)
	metering.Wait()
	if err != nil {
		return result{}, err
	}
	if err := process.Stop(ctx); err != nil {
		return result{}, err
	}
	r.elapsed = end.Sub(start)
	// A tool that exits by itself has worked on since it was last metered.
	r.cpu = max(r.cpu, cmd.ProcessState.UserTime()+cmd.ProcessState.SystemTime())
	return r, nil
}

func (r *result) meter(pid int) {
	tree, _ := testbed.Tree(pid) // empty once the tool has exited
	var cpu time.Duration
	var pss int64
	for _, process := range tree {
		cpu += process.CPU
		pss += process.PSS
	}
	r.cpu, r.peakPSS = max(r.cpu, cpu), max(r.peakPSS, pss)
}
