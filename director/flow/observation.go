package flow

import (
	"slices"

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
	for _, t := range r.options.taps {
		if selects(t.Input, r.batch.input) {
			o := &observer{tap: t, router: r}
			o.sightingsLeft, o.bytesLeft = t.room()
			if r.observers = append(r.observers, o); t.Pipeline != "" && o.hasRoom() {
				r.workspace.Watcher = &r.observers
			}
		}
	}
	if r.options.tracer != nil {
		r.options.tracer.begin(r)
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
	r.routeCounts.reset(r.options.meters)
	for _, o := range r.observers {
		if o.Pipeline == "" {
			o.examine(r.batch)
		}
		o.put(o.sightings, o.skipped)
	}
	r.observers, r.takings, r.workspace.Watcher = nil, nil, nil
}

func selects(wanted, name string) bool { return wanted == "" || wanted == name }

// observer gathers for one tap during one pass.
type observer struct {
	*tap
	router                   *router
	sightingsLeft, bytesLeft int

	sightings []Sighting
	skipped   int
	// within is the record that is in the tap's pipeline now, if it is to be shown.
	within *Sighting
	key    []byte
}

func (o *observer) hasRoom() bool { return o.sightingsLeft > 0 && o.bytesLeft > 0 }

func (o *observer) keep(s Sighting) {
	o.sightings, o.sightingsLeft, o.bytesLeft = append(o.sightings, s), o.sightingsLeft-1, o.bytesLeft-s.size()
}

func (o *observer) wants(source *record.Record) bool {
	if o.Key != "" {
		o.key = source.Key.AppendText(o.key[:0])
	}
	return selects(o.Namespace, source.Namespace) && o.Key == string(o.key)
}

// examine gathers records as they were read, with what their targets get.
func (o *observer) examine(b *batch) {
	takings := o.router.takings
	for i := range b.records {
		if !o.hasRoom() {
			o.skipped += len(b.records) - i
			return
		}
		origin, end := int32(i), 0
		for end < len(takings) && takings[end].origin == origin {
			end++
		}
		own := takings[:end]
		takings = takings[end:]
		if !o.wants(&b.records[i]) || o.Route != "" && !slices.Contains(own, taking{origin, o.Route}) {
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
		s.Before = ViewOf(&b.records[i])
		o.keep(s)
	}
}

func (o *observer) outcome(b *batch, origin int32) Sighting {
	s := Sighting{Input: b.input}
	for _, load := range b.shipments {
		if name := load.link.Target.Name; selects(o.Target, name) {
			for i, _ := slices.BinarySearch(load.origins, origin); i < len(load.origins) && load.origins[i] == origin; i++ {
				s.add(func() View {
					v := ViewOf(&load.records[i])
					v.Target = name
					return v
				})
			}
		}
	}
	at, _ := slices.BinarySearchFunc(b.letters, origin, func(f failure, origin int32) int { return int(f.origin - origin) })
	for ; at < len(b.letters) && b.letters[at].origin == origin; at++ {
		if l := &b.letters[at]; l.Target == "" || selects(o.Target, l.Target) {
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
	s := Sighting{Input: o.router.batch.input, Before: viewOfItem(it)}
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
				o.within.add(func() View {
					v := viewOfItem(it)
					o.bytesLeft -= v.size()
					return v
				})
			}
		}
	}
}
