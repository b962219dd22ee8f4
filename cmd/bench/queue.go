package main

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/datastream-director/datastream/cmd/internal/testbed"
)

// A queueFill lets lines gather in a scheduled target's queue, and then delivers them in a second run.
type queueFill struct{ many, few int }

func (q queueFill) prepare(_ context.Context, l *lab) ([]contender, error) {
	enter := func(name string, lines int) contender {
		return contender{name: name, absent: l.director == "", run: func(ctx context.Context, l *lab) (result, error) {
			return fillAndDeliver(ctx, l, l.scaled(lines))
		}}
	}
	return []contender{enter("many", q.many), enter("few", q.few)}, nil
}

func fillAndDeliver(ctx context.Context, l *lab, lines int) (result, error) {
	dir, err := l.tempDir()
	if err != nil {
		return result{}, err
	}
	from := filepath.Join(dir, "lines.jsonl")
	if err := writeLines(from, small, lines); err != nil {
		return result{}, err
	}
	fill, err := directorCommand(l, "queue.yaml", struct{ From string }{from})
	if err != nil {
		return result{}, err
	}
	filled, err := l.observe(ctx, fill, func(ctx context.Context, process *testbed.Process) (time.Time, error) {
		err := process.Until(ctx, func(context.Context) error {
			if !strings.Contains(process.Output(), "the input has no more records") {
				return errors.New("the queue is still filling")
			}
			return nil
		})
		return time.Now(), err
	})
	if err != nil {
		return result{}, err
	}
	deliver := exec.Command(fill.Path, append(fill.Args[1:], "--once")...)
	deliver.Dir = fill.Dir
	r, err := l.observe(ctx, deliver, itsExit)
	if err != nil {
		return result{}, err
	}
	r.elapsed, r.cpu, r.peakPSS = r.elapsed+filled.elapsed, r.cpu+filled.cpu, max(r.peakPSS, filled.peakPSS)
	if r.documents, err = countLines(filepath.Join(fill.Dir, "copy.jsonl"), ""); err == nil && r.documents != lines {
		err = fmt.Errorf("%d of %d lines arrived", r.documents, lines)
	}
	return r, err
}
