package main

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"
)

// runTimeout ends a run whose tool has stalled.
const runTimeout = 3 * time.Minute

// A workload is one comparison. To add one, list it in [workloads].
type workload struct {
	name, title string
	floors      []floor
	// shows, if set, are the figures to report, with each contender's first beside the first contender's.
	shows   []metric
	prepare preparation
	warmUp  bool // discard a first run, in which the server's JVM is still compiling
}

// A preparation sets up what the runs share and returns the contenders. The
// floors hold the first to the second; any others are only reported.
type preparation func(context.Context, *lab) ([]contender, error)

// A contender is anything that can do the work once: a tool, or a loop in this process.
type contender struct {
	name   string
	absent bool // it has no binary
	run    func(context.Context, *lab) (result, error)
}

// A result is the measure of one run.
type result struct {
	documents int
	elapsed   time.Duration
	cpu       time.Duration
	peakPSS   int64
	lag       time.Duration // the 99th percentile, where it is measured
	pause     time.Duration // the longest wait of a document, where that is measured
	sample    sample        // what arrived, where the destination keeps some
}

// A standing is all the runs of one contender.
type standing struct {
	name    string
	results []result
}

// measure lets the contenders take turns, so that a slow minute of the machine
// falls on all of them.
func (w workload) measure(ctx context.Context, l *lab) ([]standing, error) {
	l = l.scope()
	defer l.close()
	contenders, err := w.prepare(ctx, l)
	if err != nil {
		return nil, err
	}
	if first := slices.IndexFunc(contenders, func(c contender) bool { return !c.absent }); w.warmUp && first >= 0 {
		progress("warming up")
		if _, err := contenders[first].runOnce(ctx, l); err != nil {
			return nil, err
		}
	}
	runs := l.runs
	if !slices.ContainsFunc(w.floors, func(f floor) bool { return f.metric != memory }) {
		runs = 1 // peaks hardly vary, and a survey looks only for large gaps
	}

	standings := make([]standing, len(contenders))
	var reference sample
	for range runs {
		for i, c := range contenders {
			standings[i].name = c.name
			if c.absent || !strings.Contains(c.name, l.rows) {
				continue
			}
			r, err := c.runOnce(ctx, l)
			if err != nil {
				return nil, err
			}
			if reference == nil {
				reference = r.sample
			}
			if err := r.sample.agreesWith(reference); err != nil && r.sample != nil {
				return nil, fmt.Errorf("%s wrote other documents than the first run: %w", c.name, err)
			}
			standings[i].results = append(standings[i].results, r)
		}
	}
	return standings, nil
}

func (c contender) runOnce(ctx context.Context, l *lab) (result, error) {
	ctx, cancel := context.WithTimeout(ctx, max(runTimeout, l.scaledTime(runTimeout)))
	defer cancel()
	l = l.scope()
	defer l.close()
	r, err := c.run(ctx, l)
	if err != nil {
		return result{}, fmt.Errorf("%s: %w", c.name, err)
	}
	progress("%s took %.2f s", c.name, r.elapsed.Seconds())
	return r, nil
}
