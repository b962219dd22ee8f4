package config

import (
	"maps"
	"slices"
	"time"

	"github.com/datastream-director/datastream/plugins/settings"
)

// route joins inputs and targets, and keeps those that are joined.
func (l *loader) route(path string, inputs *registry[*Input], targets *registry[*Target]) {
	routes := newRegistry[*Route]("route")
	listed, fed := map[*entry]bool{}, map[*Target]bool{}
	for _, e := range l.entries["routes"] {
		declared := decode[route](l, e, l.schemaOf("routes"))
		r := l.compileRoute(e, declared)
		routes.add(l, e, r.Name, r)
		for _, t := range targets.findEach(l, e, "targets", declared.Targets) {
			if listed[t.entry] = true; t.on {
				r.Targets = append(r.Targets, t)
			}
		}
		for _, in := range inputs.findEach(l, e, "inputs", declared.Inputs) {
			// A final route holds its records back from the others even while its targets are off.
			if listed[in.entry] = true; in.on && declared.Status && (r.Targets != nil || r.Final) {
				in.addRoute(r)
				for _, t := range r.Targets {
					fed[t] = true
				}
			}
		}
	}
	for _, name := range inputs.order {
		if in := inputs.values[name]; slices.ContainsFunc(in.Routes, func(r *Route) bool { return r.Targets != nil }) {
			l.config.Inputs = append(l.config.Inputs, in)
		} else if !listed[in.entry] {
			l.warn(in.entry, "name", "no route uses input %q, so it is not started; add it to a route's inputs, or remove it", name)
		}
	}
	for _, name := range targets.order {
		if t := targets.values[name]; fed[t] {
			l.config.Targets = append(l.config.Targets, t)
		} else if !listed[t.entry] {
			l.warn(t.entry, "name", "no route feeds target %q, so it is not started; add it to a route's targets, or remove it", name)
		}
	}
	if len(l.entries["routes"]) == 0 {
		l.problems = append(l.problems, Problem{File: path, Line: 1, Column: 1, Message: "the config has no routes, so nothing would flow; add one under routes, with a name, inputs and targets"})
	}
}

func (l *loader) compileRoute(e *entry, declared route) *Route {
	r := &Route{Name: declared.Name, Final: declared.Final, entry: e}
	r.Chain, r.logic = l.chain(e, declared.Pipelines, "")
	if declared.If != nil {
		var problems settings.Problems
		r.If, problems = l.library.Condition(*declared.If)
		l.report(e, "if", problems)
		r.logic += *declared.If
	}
	return r
}

func (l *loader) readTests() {
	inputs, targets := newRegistry[bool]("active input"), newRegistry[bool]("active target")
	for _, in := range l.config.Inputs {
		inputs.values[in.Name] = true
	}
	for _, t := range l.config.Targets {
		targets.values[t.Name] = true
	}
	routed := l.problems.Err() == nil // otherwise it is not known what would be active
	tests := newRegistry[bool]("test")
	for _, e := range l.entries["tests"] {
		test := decode[Test](l, e, l.schemaOf("tests"))
		test.Place = e.place("name")
		tests.add(l, e, test.Name, true)
		for i, r := range test.Records {
			if _, err := time.Parse(time.RFC3339, r.Time); err != nil && r.Time != "" {
				l.fault(e, settings.Item("records", i)+".time", "time %q is not in RFC 3339; write it like 2027-01-31T09:30:00Z", r.Time)
			}
		}
		if routed {
			inputs.find(l, e, "input", test.Input)
			for _, name := range slices.Sorted(maps.Keys(test.Expect)) {
				targets.find(l, e, "expect."+name, name)
			}
		}
		l.config.Tests = append(l.config.Tests, test)
	}
}

// holdBack takes out the inputs that would have to wait for a plugin that cannot be started.
func (l *loader) holdBack() {
	fed := map[*Target]bool{}
	l.config.Inputs = slices.DeleteFunc(l.config.Inputs, func(in *Input) bool {
		held := in.unstartable || slices.ContainsFunc(in.Processors, func(c *Component) bool { return c.unstartable }) ||
			slices.ContainsFunc(in.Links, func(link *Link) bool { return link.Target.unstartable })
		for _, link := range in.Links {
			fed[link.Target] = fed[link.Target] || !held
		}
		return held
	})
	l.config.Targets = slices.DeleteFunc(l.config.Targets, func(t *Target) bool { return !fed[t] })
}
