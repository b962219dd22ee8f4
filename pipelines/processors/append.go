package processors

import (
	"github.com/datastream-director/datastream/pipelines/document"
	"github.com/datastream-director/datastream/pipelines/item"
)

type appendSettings struct {
	Field string `json:"field" required:"true" doc:"The array, whose name may hold placeholders."`
	valueSettings
	AllowDuplicates   bool `json:"allow_duplicates" default:"true" doc:"Add a value even if the field holds it already."`
	IgnoreEmptyValues bool `json:"ignore_empty_values" doc:"Leave out values that are missing, null or empty text."`
}

func declareAppend() Declaration {
	return editor(appendSettings.build, Declaration{
		Name:        "append",
		Summary:     "Adds a value, or each item of a list, to an array. A single value in the field becomes the first item, and a missing field is made.",
		Example:     Example{`{ field: tags, value: [new, "{{region}}"] }`, `{"region":"eu","tags":"old"}`, `{"region":"eu","tags":["old","new","eu"]}`},
		Differences: []string{"`expr` is ours.", "There is no `media_type`, as placeholders escape nothing."},
	})
}

func (s appendSettings) build(b *builder) edit {
	target, supply := b.locate("field", s.Field), s.supplier(b, s.IgnoreEmptyValues)
	return func(it *item.Item) error {
		field, err := target.find(it)
		if err != nil {
			return err
		}
		v, err := supply(it)
		if err != nil {
			return err
		}
		before := field.Get(it)
		array := asArray(it.Arena(), before)
		length := array.Len()
		for _, added := range asArray(it.Arena(), v).Members {
			if s.IgnoreEmptyValues && isEmpty(added) {
				continue
			}
			if s.AllowDuplicates || !contains(it.Arena(), array, added) {
				array.Add(added)
			}
		}
		if array.Len() == length && (before.Exists() || s.IgnoreEmptyValues) {
			return nil
		}
		return field.Set(it, array)
	}
}

// asArray returns an array to add to: v itself, or one that holds v, or an empty one if v is missing.
func asArray(arena *document.Arena, v value) value {
	if v.Kind() == document.Array {
		return arena.Open(v)
	}
	array := arena.Array()
	if v.Exists() {
		array.Add(v)
	}
	return array
}

// gather returns v, or an array of the earlier values and v.
func gather(arena *document.Arena, earlier, v value) value {
	if !earlier.Exists() {
		return v
	}
	array := asArray(arena, earlier)
	for _, added := range asArray(arena, v).Members {
		array.Add(added)
	}
	return array
}

// contains gives up once the budget is spent, which fails the step.
func contains(arena *document.Arena, array, wanted value) bool {
	for _, v := range array.Members {
		if arena.Spend(1+v.Size()/16) != nil || v.Kind() == wanted.Kind() && document.Equal(v, wanted) {
			return true
		}
	}
	return false
}
