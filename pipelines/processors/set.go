package processors

import (
	"encoding/json"
	"fmt"

	"github.com/datastream-director/datastream/pipelines/document"
	"github.com/datastream-director/datastream/pipelines/expression"
	"github.com/datastream-director/datastream/pipelines/item"
)

// valueSettings are the three ways to give a value.
type valueSettings struct {
	Value    json.RawMessage `json:"value" doc:"The value, whose texts may hold placeholders. Give one of value, copy_from and expr."`
	CopyFrom *string         `json:"copy_from" doc:"A field whose value is copied, with its type."`
	Expr     *string         `json:"expr" doc:"An expression that computes the value."`
}

// supplier makes a missing copy_from an error, unless lenient.
func (s valueSettings) supplier(b *builder, lenient bool) supplier {
	var given []string
	for _, key := range []string{"value", "copy_from", "expr"} {
		if b.given.Field(key).Exists() {
			given = append(given, key)
		}
	}
	if len(given) == 0 {
		b.fault("", "there is no value; add value, copy_from or expr")
	} else if len(given) > 1 {
		b.fault(given[1], "%s and %s both give the value; remove one", given[0], given[1])
	}
	switch {
	case s.Expr != nil:
		computed, problems := expression.Compile(*s.Expr, b.scope)
		b.report("expr", problems)
		b.step.Reads |= computed.Reads()
		return func(it *item.Item) (value, error) {
			v, err := computed.Evaluate(it)
			return it.Arena().Clone(v), err
		}
	case s.CopyFrom != nil:
		source := b.source("copy_from", *s.CopyFrom)
		return func(it *item.Item) (value, error) {
			v := source.Get(it)
			if !v.Exists() && !lenient {
				return v, fmt.Errorf("field %q is missing; test it in an if", source)
			}
			return it.Arena().Clone(v), nil
		}
	}
	return b.literal("value", b.given.Field("value"))
}

type setSettings struct {
	Field string `json:"field" required:"true" doc:"The field to write, which may hold placeholders. A name in $meta is for templates and conditions, and stays out of the document."`
	valueSettings
	Override         bool `json:"override" default:"true" doc:"Replace a value that is there. If false, only a missing or null field is set."`
	IgnoreEmptyValue bool `json:"ignore_empty_value" doc:"Do nothing if the value is missing, null or empty text."`
}

func declareSet() Declaration {
	return editor(setSettings.build, Declaration{
		Name:    "set",
		Summary: "Writes a field, and makes the objects that lead to it.",
		Example: Example{
			`{ field: name, expr: first + " " + last }`,
			`{"first":"Ada","last":"Byron"}`,
			`{"first":"Ada","last":"Byron","name":"Ada Byron"}`,
		},
		Differences: []string{"`expr` is ours, and `value` may be null.", "There is no `media_type`, as placeholders escape nothing."},
	})
}

func (s setSettings) build(b *builder) edit {
	target, supply := b.locate("field", s.Field), s.supplier(b, s.IgnoreEmptyValue)
	return func(it *item.Item) error {
		field, err := target.find(it)
		if err != nil || !s.Override && !field.Get(it).IsNil() {
			return err
		}
		v, err := supply(it)
		if err != nil || s.IgnoreEmptyValue && isEmpty(v) {
			return err
		}
		return field.Set(it, v)
	}
}

func isEmpty(v value) bool { return v.IsNil() || v.Kind() == document.String && v.Text() == "" }
