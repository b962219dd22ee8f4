package processors

import (
	"fmt"
	"strings"

	"github.com/datastream-director/datastream/pipelines/item"
	"github.com/datastream-director/datastream/plugins/settings"
)

type removeSettings struct {
	Field         []string `json:"field" doc:"The fields to remove, which may hold placeholders."`
	Keep          []string `json:"keep" doc:"In place of field: the only fields to leave, as the keep processor takes them."`
	IgnoreMissing bool     `json:"ignore_missing" doc:"Pass over a field that is missing."`
}

func declareRemove() Declaration {
	return editor(removeSettings.build, Declaration{
		Name:        "remove",
		Summary:     "Removes fields.",
		Example:     Example{`{ field: [customer.token, note] }`, `{"customer":{"id":7,"token":"t"},"note":"n"}`, `{"customer":{"id":7}}`},
		Differences: []string{"When one field is missing, the step fails only after it has removed the others, so that `ignore_failure` lets none of them through."},
	})
}

func (s removeSettings) build(b *builder) edit {
	switch {
	case len(s.Field) > 0 && len(s.Keep) > 0:
		b.fault("keep", "field and keep both say what to remove; use one")
	case len(s.Keep) > 0:
		return keepOnly(b, "keep", s.Keep)
	case len(s.Field) == 0:
		b.fault("", "there is nothing to remove; add field")
	}
	targets := make([]locator, len(s.Field))
	for i, name := range s.Field {
		targets[i] = b.locatePart(settings.Item("field", i), name)
	}
	return func(it *item.Item) (failure error) {
		for i := range targets {
			field, err := targets[i].find(it)
			if err == nil && !field.Remove(it).Exists() {
				err = absent(field, value{})
			}
			if failure == nil && !s.IgnoreMissing {
				failure = err
			}
		}
		return failure
	}
}

// locatePart is locate for a field that is taken out.
func (b *builder) locatePart(key, name string) locator {
	if name == "$doc" {
		b.fault(key, "$doc cannot be taken out of a record; name a field, or use drop")
	}
	return b.locate(key, name)
}

type renameSettings struct {
	Field         string `json:"field" required:"true" doc:"The field to move, which may hold placeholders."`
	TargetField   string `json:"target_field" required:"true" doc:"Its new name, which may hold placeholders."`
	IgnoreMissing bool   `json:"ignore_missing" doc:"Do nothing if the field is missing."`
	Override      bool   `json:"override" doc:"Replace the target if it exists, rather than fail."`
}

func declareRename() Declaration {
	return editor(renameSettings.build, Declaration{
		Name:    "rename",
		Summary: "Moves a field, with its type.",
		Example: Example{`{ field: note, target_field: order.comment }`, `{"note":"fragile"}`, `{"order":{"comment":"fragile"}}`},
	})
}

func (s renameSettings) build(b *builder) edit {
	source, target := b.locatePart("field", s.Field), b.locate("target_field", s.TargetField)
	return func(it *item.Item) error {
		from, err := source.find(it)
		v := from.Get(it)
		switch {
		case s.IgnoreMissing && (err != nil || !v.Exists()):
			return nil
		case err != nil:
			return err
		case !v.Exists():
			return absent(from, v)
		}
		to, err := target.find(it)
		switch {
		case err != nil:
			return err
		case !s.Override && to.Get(it).Exists():
			return fmt.Errorf("field %q exists already; set override, or remove it first", to)
		}
		return move(it, from, to, v)
	}
}

// move writes before it removes, so that a failure loses nothing. It cannot where one field holds the other.
func move(it *item.Item, from, to item.Field, v value) error {
	if holds(from, to) || holds(to, from) {
		from.Remove(it)
		return to.Set(it, v)
	}
	if err := to.Set(it, v); err != nil {
		return err
	}
	from.Remove(it)
	return nil
}

func holds(outer, inner item.Field) bool {
	rest, ok := strings.CutPrefix(string(inner.Path()), string(outer.Path()))
	return ok && outer.InBody() == inner.InBody() && (rest == "" || rest[0] == '.' || outer.Path() == "")
}
