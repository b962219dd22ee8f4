package config

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/datastream-director/datastream/pipelines"
)

// feed is a namespace on its way to a target.
type feed struct {
	input     *Input
	namespace string
	route     *entry
	reads     pipelines.Reads // by the route
	link      *Link
}

// These stand for any two names that a pattern may match.
const anyName, anyOtherName = "‹one›", "‹another›"

// feeds returns the namespaces that reach each target. Where they cannot be listed, it returns stand-ins.
func (in *Input) feeds(links map[*Target]*Link) []feed {
	var feeds []feed
	add := func(namespace string, r *Route) {
		for _, t := range r.Targets {
			feeds = append(feeds, feed{in, namespace, r.entry, r.conditionReads() | r.Chain.Reads(), links[t]})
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
		if !taken {
			continue
		}
		if other.input == f.input && other.namespace == f.namespace {
			m.refuseRivalTargets(other, f, t.Address.Clean(pattern))
			continue
		}
		f.link.shared, other.link.shared = true, true
		if t.Traits.IdIsDefault && f.input.Traits.Changes && other.input.Traits.Changes {
			m.refuseDefaultID(other, f, t.Address.Clean(pattern))
		}
	}
}

// refuseRivalTargets refuses two targets of which one would delete a document that the other has just written.
func (m meetings) refuseRivalTargets(a, b feed, container string) {
	first, second := a.link.Target, b.link.Target
	mayBeApart := strings.Contains(a.namespace, "‹") && (a.reads|b.reads)&readsOrigin != 0
	if first != second && a.input.Traits.Changes && (a.link.excludes || b.link.excludes) && !mayBeApart &&
		first.Traits.Id.GetText() == second.Traits.Id.GetText() {
		m.fault(second.entry, "name", "targets %q and %q write the same documents of %q, so one would delete what it filters out and the other wants; use one target with both routes",
			first.Name, second.Name, container)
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

// SameDeployment reports whether two components' lists of servers have one in common.
func SameDeployment(a, b []string) bool {
	return slices.ContainsFunc(a, func(server string) bool { return slices.Contains(b, server) })
}

// refuseLoop refuses a target that writes where the input that feeds it reads.
func (l *loader) refuseLoop(f feed) {
	t, in := f.link.Target, f.input
	if in.Traits.Watches == "" || !SameDeployment(t.Traits.Servers, in.Traits.Servers) {
		return
	}
	if !slices.Contains(t.neighbours, in) {
		t.neighbours = append(t.neighbours, in)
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
