package processors

import (
	"errors"
	"fmt"

	"github.com/datastream-director/datastream/pipelines/document"
	"github.com/datastream-director/datastream/pipelines/item"
)

type jsonSettings struct {
	changeSettings
	AddToRoot          bool   `json:"add_to_root" doc:"Put the members of the parsed object at the top of the document."`
	ConflictStrategy   string `json:"add_to_root_conflict_strategy" default:"replace" enum:"replace,merge" doc:"What add_to_root does where both have an object of one name."`
	AllowDuplicateKeys bool   `json:"allow_duplicate_keys" doc:"Take the last value of a repeated key, rather than fail."`
}

func declareJSON() Declaration {
	return editor(jsonSettings.build, Declaration{
		Name:    "json",
		Summary: "Parses text as JSON.",
		Example: Example{`{ field: payload }`, `{"payload":"{\"total\": 1.50}"}`, `{"payload":{"total":1.50}}`},
		Differences: []string{
			"The text must be exactly one JSON value, with no comments, and there is no `strict_json_parsing`.",
			"A null field counts as missing, and a field that is an object or an array stays as it is.",
		},
	})
}

func (s jsonSettings) build(b *builder) edit {
	if !s.AddToRoot {
		return s.apply(b, s.parse)
	}
	if s.TargetField != "" {
		b.fault("target_field", "target_field and add_to_root both say where the result goes; remove one")
	}
	root := b.target("add_to_root", "$doc")
	return s.read(b, func(it *item.Item, v value) error {
		parsed, err := s.parse(it.Arena(), v)
		if err == nil && parsed.Kind() != document.Object {
			err = fmt.Errorf("holds %s, but add_to_root needs an object; use target_field", parsed.Kind())
		}
		if err != nil {
			return inField(s.Field, err)
		}
		body, err := root.Open(it)
		if err == nil {
			s.merge(it.Arena(), body, parsed)
		}
		return err
	})
}

func (s jsonSettings) parse(arena *document.Arena, v value) (value, error) {
	if !isText(v) {
		return arena.Clone(v), nil
	}
	parsed, err := document.ParseJSON(v.Text())
	if err != nil {
		return value{}, errors.New("is not JSON; correct it at the source, or add on_failure")
	}
	return s.rebuild(arena, parsed, 0)
}

// rebuild finds repeated keys, and sheds the white space between values.
func (s jsonSettings) rebuild(arena *document.Arena, v value, depth int) (value, error) {
	return mapMembers(arena, v, depth, func(rebuilt value, name string, member value) (value, error) {
		if v.Kind() == document.Object && !s.AllowDuplicateKeys && rebuilt.Field(name).Exists() {
			return value{}, errors.New("repeats a key; set allow_duplicate_keys")
		}
		return s.rebuild(arena, member, depth+1)
	})
}

func (s jsonSettings) merge(arena *document.Arena, into, from value) {
	for name, v := range from.Members {
		if s.ConflictStrategy == "merge" && v.Kind() == document.Object {
			if present := into.Field(name); present.Kind() == document.Object {
				present = arena.Open(present)
				s.merge(arena, present, v)
				v = present
			}
		}
		into.Put(name, v)
	}
}
