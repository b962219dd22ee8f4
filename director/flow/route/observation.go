package route

import (
	"slices"

	"github.com/datastream-director/datastream/director/flow/batch"
	"github.com/datastream-director/datastream/director/flow/monitor"
	"github.com/datastream-director/datastream/director/flow/tap"
	"github.com/datastream-director/datastream/pipelines"
	"github.com/datastream-director/datastream/plugins/record"
)

// observation is what a router notes of a pass over a batch, beside making it.
type observation struct {
	routeCounts routeCounts
	// observers is empty unless a tap is open and has room.
	observers observers
	// takings lists, for the observers, which routes took which records.
	takings []taking
}

type taking struct {
	origin int32
	route  string
}

// beginPass forgets an earlier pass over the same batch.
func (r *router) beginPass() {
	r.routeCounts.reset(nil)
	r.observers, r.takings, r.workspace.Watcher = nil, nil, nil
	for _, t := range r.options.Taps {
		if selects(t.Input, r.batch.Input) {
			o := &observer{Tap: t, router: r}
			o.sightingsLeft, o.bytesLeft = t.Room()
			if r.observers = append(r.observers, o); t.Pipeline != "" && o.hasRoom() {
				r.workspace.Watcher = &r.observers
			}
		}
	}
	if r.options.Tracer != nil {
		r.options.Tracer.begin(r)
	}
}

// took notes that a route has taken an item, and how many came out of its pipelines.
func (r *router) took(b *branch, yielded int, err error) {
	if r.routeCounts.took(b, yielded, err); r.observers != nil {
		r.takings = append(r.takings, taking{r.origin, b.Name})
	}
}

// report makes known what the last pass has done.
func (r *router) report() {
	r.routeCounts.reset(r.options.Meters)
	for _, o := range r.observers {
		if o.Pipeline == "" {
			o.examine(r.batch)
		}
		o.Put(o.sightings, o.skipped)
	}
	r.observers, r.takings, r.workspace.Watcher = nil, nil, nil
}

func selects(wanted, name string) bool { return wanted == "" || wanted == name }

// observer gathers for one tap during one pass.
type observer struct {
	*tap.Tap
	router                   *router
	sightingsLeft, bytesLeft int

	sightings []tap.Sighting
	skipped   int
	// within is the record that is in the tap's pipeline now, if it is to be shown.
	within *tap.Sighting
	key    []byte
}

func (o *observer) hasRoom() bool { return o.sightingsLeft > 0 && o.bytesLeft > 0 }

func (o *observer) keep(s tap.Sighting) {
	o.sightings, o.sightingsLeft, o.bytesLeft = append(o.sightings, s), o.sightingsLeft-1, o.bytesLeft-s.Size()
}

func (o *observer) wants(source *record.Record) bool {
	if o.Key != "" {
		o.key = source.Key.AppendText(o.key[:0])
	}
	return selects(o.Namespace, source.Namespace) && o.Key == string(o.key)
}

// examine gathers records as they were read, with what their targets get.
func (o *observer) examine(b *batch.Batch) {
	takings := o.router.takings
	for i := range b.Records {
		if !o.hasRoom() {
			o.skipped += len(b.Records) - i
			return
		}
		origin, end := int32(i), 0
		for end < len(takings) && takings[end].origin == origin {
			end++
		}
		own := takings[:end]
		takings = takings[end:]
		if !o.wants(&b.Records[i]) || o.Route != "" && !slices.Contains(own, taking{origin, o.Route}) {
			continue
		}
		s := o.outcome(b, origin)
		if o.Target != "" && s.After == nil && s.Failures == nil {
			continue
		}
		for _, t := range own {
			if !slices.Contains(s.Routes, t.route) {
				s.Routes = append(s.Routes, t.route)
			}
		}
		s.Before = tap.ViewOf(&b.Records[i])
		o.keep(s)
	}
}

func (o *observer) outcome(b *batch.Batch, origin int32) tap.Sighting {
	s := tap.Sighting{Input: b.Input}
	for _, load := range b.Shipments {
		if name := load.Link.Target.Name; selects(o.Target, name) {
			for i, _ := slices.BinarySearch(load.Origins, origin); i < len(load.Origins) && load.Origins[i] == origin; i++ {
				s.Add(func() tap.View {
					v := tap.ViewOf(&load.Records[i])
					v.Target = name
					return v
				})
			}
		}
	}
	at, _ := slices.BinarySearchFunc(b.Letters, origin, func(f batch.Failure, origin int32) int { return int(f.Origin - origin) })
	for ; at < len(b.Letters) && b.Letters[at].Origin == origin; at++ {
		if l := &b.Letters[at]; l.Target == "" || selects(o.Target, l.Target) {
			s.Failures = append(s.Failures, l.Reason)
		}
	}
	return s
}

// observers gather records as they enter and leave their taps' pipelines.
type observers []*observer

// Before implements pipelines.Watcher.
func (os *observers) Before(step pipelines.Step, it *pipelines.Item) {
	for _, o := range *os {
		if r := o.router; step.First && step.Pipeline == o.Pipeline {
			o.within = nil
			switch {
			case !o.hasRoom():
				o.skipped++
			case o.wants(r.source) && selects(o.Route, r.stage.route) && selects(o.Target, r.stage.target):
				o.enter(it)
			}
		}
	}
}

func (o *observer) enter(it *pipelines.Item) {
	s := tap.Sighting{Input: o.router.batch.Input, Before: tap.ViewOfItem(it)}
	if route := o.router.stage.route; route != "" {
		s.Routes = []string{route}
	}
	o.keep(s)
	o.within = &o.sightings[len(o.sightings)-1]
}

// After implements pipelines.Watcher.
func (os *observers) After(step pipelines.Step, results []*pipelines.Item, err error) {
	for _, o := range *os {
		if o.within == nil || step.Pipeline != o.Pipeline || step.Nested {
			continue
		}
		if err != nil {
			o.within.After, o.within.More, o.within.Failures = nil, 0, []string{err.Error()}
		} else if step.Last {
			for _, it := range results {
				o.within.Add(func() tap.View {
					v := tap.ViewOfItem(it)
					o.bytesLeft -= v.Size()
					return v
				})
			}
		}
	}
}

// routeCounts is what a router's pass over a batch adds to the meters of routes.
type routeCounts struct {
	byRoute []monitor.Records // by the route's place among the input's
	met     []*branch
}

// took notes that a route has taken an item, and how many came out of its pipelines.
func (c *routeCounts) took(b *branch, yielded int, err error) {
	if b.index >= len(c.byRoute) {
		c.byRoute = append(c.byRoute, make([]monitor.Records, b.index+1-len(c.byRoute))...)
	}
	counted := &c.byRoute[b.index]
	if counted.In++; counted.In == 1 {
		c.met = append(c.met, b)
	}
	if yielded == 0 && err == nil {
		counted.Filtered++
	}
}

// reset forgets a pass, after adding it to the meters if there are any.
func (c *routeCounts) reset(ms *monitor.Meters) {
	for _, b := range c.met {
		if ms != nil {
			ms.Of(monitor.KindRoute, b.Name).Count(c.byRoute[b.index])
		}
		c.byRoute[b.index] = monitor.Records{}
	}
	c.met = c.met[:0]
}
