package flow

import (
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	pb "github.com/datastream-director/datastream/plugins/proto"
)

type counts struct {
	written, filtered atomic.Uint64
	deadLettered      atomic.Int64

	mu  sync.Mutex
	own map[string]uint64
}

func (c *counts) addOwn(more map[string]uint64) {
	if len(more) == 0 {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.own == nil {
		c.own = map[string]uint64{}
	}
	for name, n := range more {
		c.own[name] += n
	}
}

// Counts are of the records since the engine was opened.
type Counts struct {
	// Written counts a record once for each target that has confirmed it.
	Written uint64
	// Filtered counts the records that no target took.
	Filtered uint64
	// DeadLettered leaves out the letters that have been cleared since.
	DeadLettered uint64
	// Own holds what targets count by themselves.
	Own map[string]uint64
}

// Counts returns the counts so far.
func (e *Engine) Counts() Counts {
	c := &e.counts
	c.mu.Lock()
	defer c.mu.Unlock()
	return Counts{c.written.Load(), c.filtered.Load(), uint64(c.deadLettered.Load()), maps.Clone(c.own)}
}

// Progress returns, by input, how far its finite work has come.
func (e *Engine) Progress() map[string]*pb.Progress {
	all := map[string]*pb.Progress{}
	for name, s := range e.running.Load().sources {
		if p := s.progress.Load(); p != nil {
			all[name] = p
		}
	}
	return all
}

// Troubles says why the engine is not ready, a line for each reason.
func (e *Engine) Troubles() []string {
	t := e.running.Load()
	if t.config == nil {
		return []string{"no config is running"}
	}
	var lines []string
	note := func(kind, name string, err error) {
		if err != nil {
			lines = append(lines, e.secrets.Redact(fmt.Sprintf("%s %s: %v", kind, name, err)))
		}
	}
	for name, s := range t.sources {
		note(pb.KindInput, name, s.trouble())
	}
	for name, o := range t.outlets {
		note(pb.KindTarget, name, o.health.trouble())
	}
	for _, p := range t.processors {
		note(pb.KindProcessor, p.name, p.health.trouble())
	}
	if slices.Sort(lines); e.letters.full() {
		lines = append(lines, lettersFull)
	}
	return lines
}
