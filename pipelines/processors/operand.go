package processors

import (
	"errors"
	"fmt"

	"github.com/datastream-director/datastream/pipelines/document"
	"github.com/datastream-director/datastream/pipelines/item"
)

type value = document.Value

// fieldSettings are those of a processor that reads one field.
type fieldSettings struct {
	Field         string `json:"field" required:"true" doc:"The field to read."`
	IgnoreMissing bool   `json:"ignore_missing" doc:"Do nothing if the field is missing or null."`
}

// read returns an edit that hands the field's value to use, unless there is none.
func (s fieldSettings) read(b *builder, use func(*item.Item, value) error) edit {
	field := b.source("field", s.Field)
	return func(it *item.Item) error {
		v := field.Get(it)
		switch {
		case !v.IsNil():
			return use(it, v)
		case s.IgnoreMissing:
			return nil
		}
		return absent(field, v)
	}
}

// readText is read for a field that must hold text.
func (s fieldSettings) readText(b *builder, use func(*item.Item, string) error) edit {
	return s.read(b, func(it *item.Item, v value) error {
		if !isText(v) {
			return inField(s.Field, notText(v))
		}
		return use(it, v.Text())
	})
}

// changeSettings are those of a processor that computes one value from another.
type changeSettings struct {
	fieldSettings
	TargetField string `json:"target_field" doc:"Where the result goes. Unset, it replaces the field."`
}

// change computes a value. It returns Missing to say that the value stays as it is, type and all. Its errors
// follow the field's name in a sentence, and never quote the value, which may be confidential.
type change func(*document.Arena, value) (value, error)

func (s changeSettings) apply(b *builder, compute change) edit {
	target, inPlace := s.target(b), s.TargetField == "" || s.TargetField == s.Field
	return s.read(b, func(it *item.Item, v value) error {
		result, err := compute(it.Arena(), v)
		switch {
		case err != nil:
			return inField(s.Field, err)
		case result.Exists():
			return target.Set(it, result)
		case inPlace:
			return nil
		}
		return target.Set(it, it.Arena().Clone(v))
	})
}

func (s changeSettings) target(b *builder) item.Field {
	switch {
	case s.TargetField != "":
		return b.target("target_field", s.TargetField)
	case !isField(s.Field): // reading it reports that
		return item.BodyField("invalid")
	}
	return b.target("field", s.Field)
}

func isField(name string) bool {
	_, err := item.ParseField(name)
	return err == nil
}

// onText makes a change of text refuse other values.
func onText(compute func(*document.Arena, string) (value, error)) change {
	return func(arena *document.Arena, v value) (value, error) {
		if !isText(v) {
			return value{}, notText(v)
		}
		return compute(arena, v.Text())
	}
}

// onEach makes a change apply to each item of an array, as well as to a single value.
func onEach(compute change) change {
	return func(arena *document.Arena, v value) (value, error) {
		if v.Kind() != document.Array {
			return compute(arena, v)
		}
		results := arena.Array()
		for _, member := range v.Members {
			result, err := compute(arena, member)
			if err == nil {
				err = arena.Spend(itemCost)
			}
			if err != nil {
				return value{}, about("has an item that", err)
			}
			if !result.Exists() {
				result = arena.Clone(member)
			}
			results.Add(result)
		}
		return results, nil
	}
}

// itemCost is what making one item or member spends of the record's budget.
const itemCost = 64

func isText(v value) bool { return v.Kind() == document.String || v.Kind() == document.Time }

func notText(v value) error { return fmt.Errorf("is %s, not text; convert it first", v.Kind()) }

func notArray(v value) error {
	return fmt.Errorf("is %s, not an array; test it with type() in an if", v.Kind())
}

func inField(name string, err error) error { return about(fmt.Sprintf("field %q", name), err) }

// about puts a subject before the error of a change. That of a limit is a sentence already.
func about(subject string, err error) error {
	if errors.Is(err, document.ErrTooCostly) || errors.Is(err, document.ErrTooDeep) || errors.Is(err, document.ErrTooLarge) {
		return err
	}
	return fmt.Errorf("%s %w", subject, err)
}

func absent(field item.Field, v value) error {
	return fmt.Errorf("field %q is %s; set ignore_missing, or test it in an if", field, v.Kind())
}
