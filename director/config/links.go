package config

import (
	"slices"

	"github.com/datastream-director/datastream/pipelines"
)

// link works out, for each input and target, what it takes to keep the target exact.
func (l *loader) link() {
	sound := l.problems.Err() == nil // otherwise traits and templates may be incomplete
	meetings := meetings{loader: l, first: map[string]feed{}}
	reached := map[*entry]bool{}
	for _, in := range l.config.Inputs {
		links := map[*Target]*Link{}
		for _, r := range in.Routes {
			for _, t := range r.Targets {
				if links[t] == nil {
					links[t] = &Link{Target: t}
					in.Links = append(in.Links, links[t])
				}
				links[t].Routes = append(links[t].Routes, r)
			}
		}
		for _, link := range in.Links {
			link.survey(in)
		}
		l.checkJoins(in)
		for _, f := range in.feeds(links) {
			reached[f.route] = true
			if !f.link.Target.entry.broken() && !in.entry.broken() {
				meetings.add(f)
				l.refuseLoop(f)
				l.refuseJoinLoop(f)
			}
		}
	}
	for _, in := range l.config.Inputs {
		in.Processors = distinct(in.entry.processors)
		for _, link := range in.Links {
			link.decide(in)
			in.Processors = distinct(in.Processors, link.Target.entry.processors)
		}
		for _, r := range in.Routes {
			in.Processors = distinct(in.Processors, r.entry.processors)
			if sound && !reached[r.entry] && r.Targets != nil {
				l.warn(r.entry, "name", "no record can reach route %q: its inputs send nothing that it takes, or a final route before it takes all; correct its if, or move it up", r.Name)
			}
		}
	}
}

func (e *entry) broken() bool { return len(e.faulty) > e.passedOver }

// survey notes what the steps on the way may do.
func (link *Link) survey(in *Input) {
	t := link.Target
	splits, excludes := in.Chain.Splits() || t.Chain.Splits(), in.Chain.Excludes() || t.Chain.Excludes()
	steers := in.Chain.Steers() || t.Chain.Steers()
	logic := []string{in.logic, t.logic}
	for _, r := range link.Routes {
		splits, steers = splits || r.Chain.Splits(), steers || r.Chain.Steers()
		excludes = excludes || r.Chain.Excludes() || r.conditionReads()&pipelines.ReadsBody != 0
		logic = append(logic, r.logic)
	}
	for _, r := range in.finalRoutesBefore(link.Routes[len(link.Routes)-1]) {
		excludes = excludes || r.conditionReads()&pipelines.ReadsBody != 0
		logic = append(logic, r.logic)
	}
	t.Address.Steered = t.Address.Steered || steers && t.Mirrors()
	link.splits, link.excludes, link.Logic = splits, excludes, digest(logic...)
}

func (link *Link) decide(in *Input) {
	t := link.Target
	if !in.Traits.Changes || !t.Mirrors() {
		return
	}
	id := readsOf(t.Address.ID)
	unique := id&readsKey != 0 && !t.Address.Steered && (!link.shared || id&pipelines.ReadsNamespace != 0)
	link.Presumes = t.Address.Reads()&^(readsOrigin|readsKey) == 0 && !link.splits && (unique || !link.excludes)
	findsOurs := t.Traits.Scans && (t.Traits.Versioned || t.Options.Exclusive && in.Options.Shards < 2) && t.Address.Fixed() && !link.shared
	link.Remembers = !t.Options.Debug.DontSendLogs && (!link.Presumes || !t.Traits.IgnoreDrops && !findsOurs)
	if link.Remembers && link.excludes { // a document that never passed has no claim on its address
		link.Presumes = false
	}
	link.Contested = !link.Presumes && !unique
}

func (in *Input) finalRoutesBefore(last *Route) []*Route {
	var final []*Route
	for _, r := range in.Routes[:slices.Index(in.Routes, last)] {
		if r.Final {
			final = append(final, r)
		}
	}
	return final
}
