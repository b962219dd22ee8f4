package flow

import (
	"errors"
	"fmt"
	"slices"
	"time"

	pb "github.com/datastream-director/datastream/plugins/proto"
)

// Status returns the status of this director alone. It asks no plugin and no store, so it is cheap and never waits.
func (e *Engine) Status() Status {
	t, now := e.running.Load(), time.Now()
	status := Status{
		Time: now, Started: e.started, Troubles: e.Troubles(), Notes: e.rebuilds.notes(), DeadLetters: e.letters.stock(),
		Inputs: []Component{}, Routes: e.routeStatuses(t, now), Targets: []Component{},
	}
	for _, s := range t.sources {
		status.Inputs = append(status.Inputs, s.status(now))
	}
	for _, o := range t.outlets {
		status.Targets = append(status.Targets, o.status(now))
	}
	for _, p := range t.processors {
		// Steps of one type share a meter, and are shown as one.
		c := p.health.describe(p.name, p.health.trouble(), now)
		if at := slices.IndexFunc(status.Processors, func(other Component) bool { return other.Name == c.Name }); at < 0 {
			status.Processors = append(status.Processors, c)
		} else if c.Condition != Running {
			status.Processors[at] = c
		}
	}
	for _, components := range [][]Component{status.Inputs, status.Targets, status.Processors} {
		slices.SortFunc(components, byName)
		for i := range components {
			c := &components[i]
			if c.Trouble = e.secrets.Redact(c.Trouble); c.LastError != nil {
				c.LastError = &Incident{Time: c.LastError.Time, Message: e.secrets.Redact(c.LastError.Message)}
			}
		}
	}
	return status
}

// describe returns what components of all kinds have in common.
func (h *health) describe(typeName string, trouble error, now time.Time) Component {
	c := h.meter.read(now)
	c.Type = typeName
	switch {
	case errors.Is(trouble, errStarting):
		c.Condition = Starting
	case trouble != nil:
		c.Condition, c.Trouble = Failing, trouble.Error()
	case c.NextRun.After(now):
		c.Condition = Waiting
	default:
		c.Condition = Running
	}
	return c
}

func (s *source) status(now time.Time) Component {
	c := s.health.describe(s.input.Type, s.trouble(), now)
	if c.Lag = max(c.Lag, s.flight.lag(now)); c.Trouble != "" { // what the source has had since then is not known
		c.Lag = max(c.Lag, s.health.troubledFor(now).Seconds())
	}
	if p := s.progress.Load(); p != nil && p.Done < p.Total {
		if c.Progress = (&Progress{Done: p.Done, Total: p.Total, Bytes: p.Bytes}); c.Condition == Running {
			c.Condition = Copying
		}
	}
	if s.failed() {
		c.Condition = Stopped
	} else if s.outcome.Load() != nil {
		c.Condition = Finished
	}
	if s.input.Schedule == nil {
		c.NextRun = time.Time{} // of an earlier config
	}
	return c
}

func (o *outlet) status(now time.Time) Component {
	c := o.health.describe(o.target.Type, o.health.trouble(), now)
	for _, l := range o.lanes {
		c.Lag = max(c.Lag, secondsSince(l.oldest.Load(), now))
	}
	if q := o.queue; o.target.Queued() || !q.empty() {
		c.Queue = &Stock{Records: q.records.Load(), Bytes: q.bytes.Load(), Limit: int64(o.target.Options.BufferLimit)}
		if !q.empty() {
			c.Lag = max(c.Lag, secondsSince(q.oldest.Load(), now))
		}
	}
	if o.target.Schedule == nil {
		if c.NextRun = (time.Time{}); c.Condition == Waiting {
			c.Condition = Running
		}
	}
	return c
}

func (e *Engine) routeStatuses(t *topology, now time.Time) []Route {
	routes, places := []Route{}, map[string]int{}
	if t.config == nil {
		return routes
	}
	for _, in := range t.config.Inputs {
		for _, r := range in.Routes {
			at, known := places[r.Name]
			if !known {
				c := e.meters.of(kindRoute, r.Name).read(now)
				route := Route{Name: r.Name, Targets: []string{}, In: c.Records.In, Filtered: c.Records.Filtered, Rate: c.Rate}
				for _, target := range r.Targets {
					route.Targets = append(route.Targets, target.Name)
				}
				at, places[r.Name], routes = len(routes), len(routes), append(routes, route)
			}
			routes[at].Inputs = append(routes[at].Inputs, in.Name)
		}
	}
	return routes
}

func (box *letterbox) stock() Stock {
	box.mu.Lock()
	defer box.mu.Unlock()
	return Stock{Records: box.count, Bytes: int64(box.bytes), Limit: int64(box.limit)}
}

// Counts are of the records since the engine was opened.
type Counts struct {
	// Written counts a record once for each target that has confirmed it.
	Written uint64
	// Filtered counts the records that no target took.
	Filtered uint64
	// DeadLettered leaves out the letters that have been cleared since.
	DeadLettered uint64
	// Own holds what plugins count by themselves.
	Own map[string]uint64
}

// Counts returns the counts so far, also of components that run no more.
func (e *Engine) Counts() Counts {
	total := Counts{DeadLettered: e.letters.made(), Own: map[string]uint64{}}
	for _, m := range e.meters.all() {
		c := m.read(time.Now())
		switch c.Kind {
		case pb.KindInput:
			total.Filtered += c.Records.Filtered
		case pb.KindTarget:
			total.Written += c.Records.Written
		}
		for name, n := range c.Counters {
			total.Own[name] += n
		}
	}
	return total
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

// Tap returns at once. The flow never waits for a tap: what there is no room for is skipped.
func (e *Engine) Tap(request Tap) (Tapped, error) { return e.taps.serve(request, e.secrets) }
