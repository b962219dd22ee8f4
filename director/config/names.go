package config

import (
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/datastream-director/datastream/plugins/settings"
)

// registry holds the named entries of one section.
type registry[T any] struct {
	noun    string
	values  map[string]T
	entries map[string]*entry
	order   []string
}

func newRegistry[T any](noun string) *registry[T] {
	return &registry[T]{noun: noun, values: map[string]T{}, entries: map[string]*entry{}}
}

func (r *registry[T]) add(l *loader, e *entry, name string, value T) {
	switch first := r.entries[name]; {
	case name == "" || strings.ContainsFunc(name, unicode.IsControl):
		l.fault(e, "name", "the name is empty or holds a control character; use plain text")
	case first != nil:
		l.fault(e, "name", "there is another %s named %q, at %s; rename one", r.noun, name, first.place("name"))
	default:
		r.values[name], r.entries[name], r.order = value, e, append(r.order, name)
	}
}

// find returns what a field names.
func (r *registry[T]) find(l *loader, e *entry, field, name string) (T, bool) {
	value, ok := r.values[name]
	switch {
	case ok:
	case len(r.values) == 0:
		l.fault(e, field, "unknown %s %q; declare it under %ss", r.noun, name, r.noun)
	default:
		l.fault(e, field, "unknown %s %q; %s", r.noun, name, settings.Suggest(name, slices.Sorted(maps.Keys(r.values))))
	}
	return value, ok
}

// findEach returns what the items of a list name, each once.
func (r *registry[T]) findEach(l *loader, e *entry, list string, names []string) []T {
	var values []T
	for i, name := range names {
		if slices.Contains(names[:i], name) {
			l.warn(e, settings.Item(list, i), "%s %q is listed twice, and counts once; remove one", r.noun, name)
		} else if value, ok := r.find(l, e, settings.Item(list, i), name); ok {
			values = append(values, value)
		}
	}
	return values
}
