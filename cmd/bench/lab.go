package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"github.com/datastream-director/datastream/cmd/internal/testbed"
)

// A lab is what the workloads share: the settings, the tools and MongoDB.
type lab struct {
	settings // with the tools' absolute paths, or "" for a tool that is left out

	mongo    *testbed.Mongo
	cleanups []func()
}

func openLab(ctx context.Context, s settings) (*lab, error) {
	l := &lab{settings: s}
	if err := l.open(ctx); err != nil {
		l.close()
		return nil, err
	}
	return l, nil
}

func (l *lab) open(ctx context.Context) (err error) {
	if _, err := testbed.Tree(os.Getpid()); err != nil {
		return fmt.Errorf("measuring needs Linux's /proc: %w", err)
	}
	for _, peer := range []*string{&l.monstache, &l.trendyol} {
		if *peer == "" {
			continue
		}
		if *peer, err = findBinary(*peer); err != nil {
			return err
		}
	}
	switch l.director {
	case "none":
		l.director = ""
	case "":
		var remove func()
		if l.director, remove, err = testbed.BuildDirector(ctx); err == nil {
			l.onClose(remove)
		}
	default:
		l.director, err = findBinary(l.director)
	}
	if err != nil {
		return err
	}
	if l.mongo, err = testbed.SharedMongo(ctx); err != nil {
		return err
	}
	l.onClose(func() { l.mongo.Close() })
	return nil
}

// findBinary returns an absolute path, since tools run in folders of their own.
func findBinary(name string) (string, error) {
	path, err := exec.LookPath(name)
	if err != nil && !errors.Is(err, exec.ErrDot) {
		return "", err
	}
	return filepath.Abs(path)
}

// scope returns the same lab with no cleanups yet, so that closing it undoes
// only what one workload or one run has set up.
func (l *lab) scope() *lab { return &lab{settings: l.settings, mongo: l.mongo} }

func (l *lab) onClose(cleanup func()) { l.cleanups = append(l.cleanups, cleanup) }

func (l *lab) close() {
	for _, cleanup := range slices.Backward(l.cleanups) {
		cleanup()
	}
}

// tempDir makes a folder that lasts until the lab is closed.
func (l *lab) tempDir() (string, error) {
	dir, err := os.MkdirTemp("", "director-bench-")
	if err == nil {
		l.onClose(func() { os.RemoveAll(dir) })
	}
	return dir, err
}

// scaled never leaves so few documents that a percentile or a sample is empty.
func (l *lab) scaled(documents int) int {
	return max(min(documents, 100), int(float64(documents)*l.scale))
}

func (l *lab) scaledTime(d time.Duration) time.Duration { return time.Duration(float64(d) * l.scale) }

// progress goes to stderr, which leaves stdout to the report.
func progress(format string, args ...any) { fmt.Fprintf(os.Stderr, "  · "+format+"\n", args...) }
