package processors

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/datastream-director/datastream/pipelines/document"
	"github.com/datastream-director/datastream/pipelines/item"
)

type dotExpanderSettings struct {
	Field    string `json:"field" required:"true" doc:"The key with dots, or * for all such keys."`
	Path     string `json:"path" doc:"The object that holds the key. Unset, it is the document."`
	Override bool   `json:"override" doc:"Replace a nested value that is there, rather than make an array of both."`
}

func declareDotExpander() Declaration {
	return editor(dotExpanderSettings.build, Declaration{
		Name:        "dot_expander",
		Summary:     "Turns a key with dots into nested objects.",
		Example:     Example{`{ field: "*" }`, `{"host.name":"a","host.ip":"::1"}`, `{"host":{"name":"a","ip":"::1"}}`},
		Differences: []string{"Other processors need no `dot_expander` before them, since every path also finds a key with dots."},
	})
}

func (s dotExpanderSettings) build(b *builder) edit {
	if s.Field != "*" && !expandable(s.Field) {
		b.refuse("field", "%q has no dot between names; write it like host.name, or * for all keys", s.Field)
	}
	parent := b.target("path", cmp.Or(s.Path, "$doc"))
	return func(it *item.Item) error {
		if kind := parent.Get(it).Kind(); kind != document.Object {
			return fmt.Errorf("field %q is %s, not an object; test it in an if", parent, kind)
		}
		object, err := parent.Open(it)
		if err != nil {
			return err
		}
		for _, name := range s.keys(object) {
			if v := object.Field(name); v.Exists() {
				if err := s.nest(it.Arena(), object, name, v); err != nil {
					return fmt.Errorf("cannot expand %q: %w", s.Field, err)
				}
				object.Take(name)
			}
		}
		return nil
	}
}

func expandable(name string) bool {
	return strings.Contains(name, ".") && !strings.Contains("."+name+".", "..")
}

func (s dotExpanderSettings) keys(object value) (names []string) {
	if s.Field != "*" {
		return []string{s.Field}
	}
	for name := range object.Members {
		if expandable(name) {
			names = append(names, name)
		}
	}
	return names
}

// nest writes by single steps, where a Path would find the key with dots again.
func (s dotExpanderSettings) nest(arena *document.Arena, object value, path string, v value) error {
	if strings.Count(path, ".") >= document.MaxDepth {
		return document.ErrTooDeep
	}
	step, rest, more := strings.Cut(path, ".")
	for ; more; step, rest, more = strings.Cut(rest, ".") {
		child := object.Field(step)
		switch child.Kind() {
		case document.Missing:
			child = arena.Object()
		case document.Object:
			child = arena.Open(child)
		default:
			return fmt.Errorf("%s stands where an object is needed; rename that first", child.Kind())
		}
		object.Put(step, child)
		object = child
	}
	if !s.Override {
		v = gather(arena, object.Field(step), v)
	}
	object.Put(step, v)
	return arena.Spend(itemCost)
}

type flattenSettings struct {
	Field         string `json:"field" default:"$doc" doc:"The object to flatten."`
	IgnoreMissing bool   `json:"ignore_missing" doc:"Do nothing if the field is missing or null."`
	TargetField   string `json:"target_field" doc:"Where the result goes. Unset, it replaces the field."`
	Separator     string `json:"separator" default:"." doc:"The text between the names."`
}

func declareFlatten() Declaration {
	return editor(flattenSettings.build, Declaration{
		Name:    "flatten",
		Own:     true,
		Summary: "Turns nested objects into one, with joined names. Arrays and empty objects stay as they are. Two values with one name are a failure.",
		Example: Example{`{ separator: _ }`, `{"a":{"b":1,"c":{"d":[2]}}}`, `{"a_b":1,"a_c_d":[2]}`},
	})
}

func (s flattenSettings) build(b *builder) edit {
	return changeSettings{fieldSettings{s.Field, s.IgnoreMissing}, s.TargetField}.apply(b, func(arena *document.Arena, v value) (value, error) {
		if v.Kind() != document.Object {
			return value{}, fmt.Errorf("is %s, not an object; test it with type() in an if", v.Kind())
		}
		flat := arena.Object()
		return flat, s.collect(arena, flat, "", v, 0)
	})
}

func (s flattenSettings) collect(arena *document.Arena, flat value, prefix string, object value, depth int) error {
	err := descend(arena, object, depth)
	for name, v := range object.Members {
		if err != nil {
			break
		}
		if depth > 0 {
			name = arena.Keep(append(append(append(arena.Scratch(), prefix...), s.Separator...), name...))
		}
		switch {
		case v.Kind() == document.Object && v.Len() > 0:
			err = s.collect(arena, flat, name, v, depth+1)
		case flat.Field(name).Exists():
			err = errors.New("has two values that would get one name; choose another separator")
		default:
			flat.Put(name, arena.Clone(v))
			err = arena.Spend(itemCost)
		}
	}
	return err
}
