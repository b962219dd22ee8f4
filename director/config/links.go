package config

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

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
		for _, f := range in.feeds(links) {
			reached[f.route] = true
			if !f.link.Target.entry.broken() && !in.entry.broken() {
				meetings.add(f)
				l.refuseLoop(f)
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

func (link *Link) decide(in *Input) {
	t := link.Target
	splits, excludes := in.Chain.Splits() || t.Chain.Splits(), in.Chain.Excludes() || t.Chain.Excludes()
	logic := []string{in.logic, t.logic}
	for _, r := range link.Routes {
		splits = splits || r.Chain.Splits()
		excludes = excludes || r.Chain.Excludes() || r.conditionReads()&pipelines.ReadsBody != 0
		logic = append(logic, r.logic)
	}
	for _, r := range in.finalRoutesBefore(link.Routes[len(link.Routes)-1]) {
		excludes = excludes || r.conditionReads()&pipelines.ReadsBody != 0
		logic = append(logic, r.logic)
	}
	if link.Logic = digest(logic...); !in.Traits.Changes || !t.Mirrors() {
		return
	}
	id := readsOf(t.Address.ID)
	unique := id&readsKey != 0 && (!link.shared || id&pipelines.ReadsNamespace != 0)
	link.Presumes = t.Address.Reads()&^(readsOrigin|readsKey) == 0 && !splits && (unique || !excludes)
	findsOurs := t.Traits.Scans && (t.Traits.Versioned || t.Options.Exclusive) && t.Address.Fixed() && !link.shared
	link.Remembers = !t.Options.Debug.DontSendLogs && (!link.Presumes || !t.Traits.IgnoreDrops && !findsOurs)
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

// feed is a namespace on its way to a target.
type feed struct {
	input     *Input
	namespace string
	route     *entry
	link      *Link
}

// These stand for any two names that a pattern may match.
const anyName, anyOtherName = "‹one›", "‹another›"

// feeds returns the namespaces that reach each target. Where they cannot be listed, it returns stand-ins.
func (in *Input) feeds(links map[*Target]*Link) []feed {
	var feeds []feed
	add := func(namespace string, r *Route) {
		for _, t := range r.Targets {
			feeds = append(feeds, feed{in, namespace, r.entry, links[t]})
		}
	}
	namespaces := in.Traits.Namespaces
	if !in.Traits.Changes {
		namespaces = []string{in.Name}
	}
	for _, namespace := range namespaces {
		for _, r := range in.RoutesOf(namespace) {
			add(namespace, &r)
		}
	}
	if len(namespaces) > 0 {
		return feeds
	}
	for _, r := range in.Routes {
		for _, namespace := range in.standIns(r) {
			add(namespace, r)
		}
		if r.Final && r.If == nil {
			break
		}
	}
	return feeds
}

func (in *Input) standIns(r *Route) []string {
	namespaces, collections, pinned := []string(nil), []string(nil), false
	if r.If != nil {
		namespaces, collections, pinned = r.If.Pins()
	}
	if !pinned {
		collections = []string{anyName, anyOtherName}
	}
	databases := in.Traits.Databases
	if len(databases) == 0 {
		databases = []string{anyName, anyOtherName}
	}
	for _, database := range databases {
		for _, collection := range collections {
			namespaces = append(namespaces, database+"."+collection)
		}
	}
	return namespaces
}

// meetings finds the containers in which namespaces meet.
type meetings struct {
	*loader
	first map[string]feed // by server and container
}

func (m meetings) add(f feed) {
	t := f.link.Target
	if !t.Mirrors() {
		return
	}
	pattern, servers := t.Address.Pattern(f.input.Name, f.namespace), t.Traits.Servers
	if len(servers) == 0 {
		servers = []string{t.Name}
	}
	for _, server := range servers {
		key := server + "\x00" + pattern
		other, taken := m.first[key]
		if !taken || !other.input.Traits.Changes {
			m.first[key] = f
		}
		if !taken || other.input == f.input && other.namespace == f.namespace {
			continue
		}
		f.link.shared, other.link.shared = true, true
		if t.Traits.IdIsDefault && f.input.Traits.Changes && other.input.Traits.Changes {
			m.refuseDefaultID(other, f, t.Address.Clean(pattern))
		}
	}
}

func (m meetings) refuseDefaultID(a, b feed, container string) {
	t, apart := b.link.Target, "{$namespace}:{$key}"
	first, second := a.namespace, b.namespace
	if first == second {
		first, second, apart = fmt.Sprintf("%s of input %s", first, a.input.Name), fmt.Sprintf("%s of input %s", second, b.input.Name), "{$input}:"+apart
	}
	field := "properties"
	if names := t.Traits.Container; len(names) > 0 {
		field += "." + names[len(names)-1].Template.GetField()
	}
	m.fault(t.entry, field, `%s and %s can meet in %q, where documents with equal keys would overwrite each other; set %s: %q to keep them apart, or %s: "{$key}" if their keys never collide`,
		first, second, container, t.Traits.Id.Field, apart, t.Traits.Id.Field)
}

// refuseLoop refuses a target that writes where the input that feeds it reads.
func (l *loader) refuseLoop(f feed) {
	t, in := f.link.Target, f.input
	if in.Traits.Watches == "" || !slices.ContainsFunc(t.Traits.Servers, func(s string) bool { return slices.Contains(in.Traits.Servers, s) }) {
		return
	}
	pattern := t.Address.Pattern(in.Name, f.namespace)
	container := t.Address.Clean(pattern)
	watched := in.Watches(container)
	if !t.Address.Fixed() { // a field's value may spell any name that fits
		fits := regexp.MustCompile("^" + strings.ReplaceAll(regexp.QuoteMeta(t.Address.Clean(strings.ReplaceAll(pattern, "*", anyName))), anyName, ".+") + "$")
		watched = watched || slices.ContainsFunc(in.Traits.Namespaces, fits.MatchString)
	}
	if watched {
		l.fault(t.entry, "name", "target %q writes to %s, which its own input %q reads, so records would go round for ever; write somewhere else, or exclude it in the input",
			t.Name, container, in.Name)
	}
}
