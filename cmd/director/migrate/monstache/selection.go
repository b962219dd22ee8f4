package monstache

import (
	"regexp"
	"slices"
	"strings"

	m "github.com/datastream-director/datastream/cmd/director/migrate"
)

// A selection is the namespaces of one input. Monstache has one list to copy and one to follow, and an input copies
// all that it follows or nothing, so a config has up to two.
type selection struct {
	copies bool
	// names are collections, databases, or "" for all.
	names []string
	// wanted must all match, and unwanted must not, unless the collection is among the names.
	wanted, unwanted []*regexp.Regexp
	// without are collections that the names must not bring in.
	without []string
	// other has namespaces that are another input's.
	other *selection
}

func isCollection(name string) bool { return strings.Contains(name, ".") }

// covers reports whether an entry of Monstache's lists has a namespace.
func covers(entry, namespace string) bool {
	return entry == "" || entry == namespace || !isCollection(entry) && strings.HasPrefix(namespace, entry+".")
}

func (s *selection) passes(namespace string) bool {
	finds := func(pattern *regexp.Regexp) bool { return pattern.MatchString(namespace) }
	return !slices.ContainsFunc(s.unwanted, finds) && !slices.ContainsFunc(s.wanted, func(pattern *regexp.Regexp) bool { return !finds(pattern) }) &&
		!slices.Contains(s.without, namespace) && (s.other == nil || !s.other.has(namespace))
}

func (s *selection) has(namespace string) bool {
	return slices.Contains(s.names, namespace) ||
		s.passes(namespace) && slices.ContainsFunc(s.names, func(entry string) bool { return covers(entry, namespace) })
}

// listed reports whether the names are all that it has.
func (s *selection) listed() bool {
	return !slices.ContainsFunc(s.names, func(name string) bool { return !isCollection(name) })
}

func (c *converter) patterns(options ...string) (patterns []*regexp.Regexp) {
	for _, option := range options {
		s := c.file.Get(option)
		if pattern, err := regexp.Compile(s.Text()); err != nil {
			c.Fault(s.Place, "%s is not a regular expression of Go (%v); correct it", option, err)
		} else if s.Text() != "" {
			patterns = append(patterns, pattern)
		}
	}
	return patterns
}

// streams returns the entries for which Monstache opens a change stream.
func (c *converter) streams() []string {
	if c.on("disable-change-events") {
		return nil
	}
	if names := c.file.Get("change-stream-namespaces").Texts(); names != nil && !slices.Contains(names, "") {
		return names
	}
	return []string{""}
}

func (c *converter) selections() (all []*selection) {
	direct := c.file.Get("direct-read-namespaces")
	copied := &selection{copies: true, names: direct.Texts()}
	followed := &selection{names: c.streams(), wanted: c.patterns("namespace-regex"), unwanted: c.patterns("namespace-exclude-regex")}
	for _, name := range copied.names {
		if !isCollection(name) && !slices.Equal(copied.names, []string{""}) {
			c.Fault(direct.Place, `direct-read-namespaces has an entry that is no collection; write each as database.collection, or [""] for all`)
		} else if name != "" && followed.names != nil && (!followed.has(name) || !followed.passes(name)) {
			direct.Note("has namespaces whose changes Monstache does not read. director follows all that it copies.")
		}
	}
	if copied.listed() {
		followed.without = slices.Clone(copied.names)
	} else {
		include, exclude := c.patterns("direct-read-dynamic-include-regex"), c.patterns("direct-read-dynamic-exclude-regex")
		copied.wanted, copied.unwanted = slices.Concat(followed.wanted, include), slices.Concat(followed.unwanted, exclude)
		followed.other = &selection{names: []string{""}, wanted: include, unwanted: exclude}
		if include == nil && exclude == nil {
			followed.names = nil
		}
	}
	relations := c.relations()
	for _, r := range relations {
		if !relations.keeps(r.from) {
			followed.without = append(followed.without, r.from)
		}
	}
	followed.names = slices.DeleteFunc(followed.names, func(name string) bool { return isCollection(name) && !followed.passes(name) })
	for _, r := range relations { // a view must be named, whatever pattern has it
		switch {
		case !relations.keeps(r.to) || slices.Contains(copied.names, r.to) || slices.Contains(followed.names, r.to):
		case copied.has(r.to):
			copied.names = append(copied.names, r.to)
		case !c.on("disable-change-events"):
			followed.names = append(followed.names, r.to)
		}
	}
	all = slices.DeleteFunc([]*selection{copied, followed}, func(s *selection) bool { return len(s.names) == 0 })
	if len(all) == 0 {
		c.Fault(c.file.Place, "no namespace is left to read; check direct-read-namespaces, change-stream-namespaces and the regular expressions")
	}
	return all
}

// spelled returns an entry of Monstache's as one of an input's namespaces.
func spelled(name string) string {
	switch {
	case name == "":
		return "*"
	case strings.ContainsAny(name, "*?"):
		return "/^" + regexp.QuoteMeta(name) + "$/"
	}
	return name
}

func spelledAll(names []string) *m.Node {
	texts := make([]string, len(names))
	for i, name := range names {
		texts[i] = spelled(name)
	}
	return m.Strings(texts...)
}

// write sets an input's namespaces and exclude. It returns a condition for the namespaces that those cannot keep out.
func (s *selection) write(input *m.Node, configDatabase string) (refused []string) {
	if s.listed() {
		input.Set("namespaces", spelledAll(s.names))
		return nil
	}
	var names, named, exclude []string
	wanted := s.wanted
	for _, name := range s.names {
		entry := spelled(name)
		if isCollection(name) {
			named = append(named, name)
		} else if name == "" {
			if exclude = append(exclude, configDatabase); len(wanted) > 0 {
				entry, wanted = "/"+wanted[0].String()+"/", wanted[1:]
			}
		}
		names = append(names, entry)
	}
	exclude = append(exclude, "*.*.chunks", "*.*system.*")
	for _, name := range s.without {
		if slices.ContainsFunc(s.names, func(entry string) bool { return covers(entry, name) }) && !slices.Contains(exclude, spelled(name)) {
			exclude = append(exclude, spelled(name))
		}
	}
	for _, pattern := range s.unwanted {
		if slices.ContainsFunc(named, pattern.MatchString) { // which exclude would take too
			refused = append(refused, matches(pattern))
		} else {
			exclude = append(exclude, "/"+pattern.String()+"/")
		}
	}
	input.Set("namespaces", m.Strings(names...)).Set("exclude", m.Strings(exclude...))
	refused = append(refused, failing(wanted, nil)...)
	if s.other != nil {
		refused = append(refused, "!("+strings.Join(failing(s.other.wanted, s.other.unwanted), " || ")+")")
	}
	if refused != nil && named != nil {
		return []string{"(" + strings.Join(refused, " || ") + ") && !(" + among(named) + ")"}
	}
	return refused
}

func matches(pattern *regexp.Regexp) string { return "$namespace matches " + m.Quote(pattern.String()) }

// failing returns the conditions under which a namespace fails the patterns.
func failing(wanted, unwanted []*regexp.Regexp) (conditions []string) {
	for _, pattern := range wanted {
		conditions = append(conditions, "!("+matches(pattern)+")")
	}
	for _, pattern := range unwanted {
		conditions = append(conditions, matches(pattern))
	}
	return conditions
}

// among returns the condition that a record is from one of the namespaces.
func among(namespaces []string) string {
	quoted := make([]string, len(namespaces))
	for i, namespace := range namespaces {
		quoted[i] = m.Quote(namespace)
	}
	if len(quoted) == 1 {
		return "$namespace == " + quoted[0]
	}
	return "$namespace in [" + strings.Join(quoted, ", ") + "]"
}
