package flow

import (
	"fmt"
	"slices"
	"time"

	"github.com/datastream-director/datastream/director/flow/deadletter"
	"github.com/datastream-director/datastream/director/flow/monitor"
	"github.com/datastream-director/datastream/director/flow/tap"
	pb "github.com/datastream-director/datastream/plugins/proto"
)

// Status returns the status of this director alone. It asks no plugin and no store, so it is cheap and never waits.
func (e *Engine) Status() monitor.Status {
	t, now := e.running.Load(), time.Now()
	status := monitor.Status{
		Time: now, Started: e.started, Troubles: e.Troubles(), Notes: e.rebuilds.Notes(), DeadLetters: e.letters.Stock(),
		Inputs: []monitor.Component{}, Routes: e.routeStatuses(t, now), Targets: []monitor.Component{},
	}
	for _, s := range t.inputs {
		status.Inputs = append(status.Inputs, s.Status(now))
	}
	for _, o := range t.targets {
		status.Targets = append(status.Targets, o.Status(now))
	}
	for _, p := range t.processors {
		// Steps of one type share a meter, and are shown as one.
		c := p.Health.Describe(p.Name, p.Health.Trouble(), now)
		if at := slices.IndexFunc(status.Processors, func(other monitor.Component) bool { return other.Name == c.Name }); at < 0 {
			status.Processors = append(status.Processors, c)
		} else if c.Condition != monitor.Running {
			status.Processors[at] = c
		}
	}
	for _, components := range [][]monitor.Component{status.Inputs, status.Targets, status.Processors} {
		slices.SortFunc(components, monitor.ByName)
		for i := range components {
			c := &components[i]
			if c.Trouble = e.secrets.Redact(c.Trouble); c.LastError != nil {
				c.LastError = &monitor.Incident{Time: c.LastError.Time, Message: e.secrets.Redact(c.LastError.Message)}
			}
		}
	}
	return status
}

func (e *Engine) routeStatuses(t *topology, now time.Time) []monitor.Route {
	routes, places := []monitor.Route{}, map[string]int{}
	if t.config == nil {
		return routes
	}
	for _, in := range t.config.Inputs {
		for _, r := range in.Routes {
			at, known := places[r.Name]
			if !known {
				c := e.meters.Of(monitor.KindRoute, r.Name).Read(now)
				route := monitor.Route{Name: r.Name, Targets: []string{}, In: c.Records.In, Filtered: c.Records.Filtered, Rate: c.Rate}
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
	total := Counts{DeadLettered: e.letters.Made(), Own: map[string]uint64{}}
	for _, m := range e.meters.All() {
		c := m.Read(time.Now())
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
	for name, s := range e.running.Load().inputs {
		if p := s.CopyProgress.Load(); p != nil {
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
	for name, s := range t.inputs {
		note(pb.KindInput, name, s.Trouble())
	}
	for name, o := range t.targets {
		note(pb.KindTarget, name, o.Health.Trouble())
	}
	for _, p := range t.processors {
		note(pb.KindProcessor, p.Name, p.Health.Trouble())
	}
	if slices.Sort(lines); e.letters.Full() {
		lines = append(lines, deadletter.FullAdvice)
	}
	return lines
}

// Tap returns at once. The flow never waits for a tap: what there is no room for is skipped.
func (e *Engine) Tap(request tap.Request) (tap.Sample, error) {
	return e.taps.Serve(request, e.secrets)
}
