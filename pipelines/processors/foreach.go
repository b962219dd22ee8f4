package processors

import (
	"fmt"

	"github.com/datastream-director/datastream/pipelines/document"
	"github.com/datastream-director/datastream/pipelines/item"
)

type foreachSettings struct {
	fieldSettings
	Processor Entry `json:"processor" required:"true" doc:"The processor to run. The item is _ingest._value, and in an object its name is _ingest._key; a member whose name is made empty is removed."`
}

func declareForeach() Declaration {
	return router(foreachSettings.build, Declaration{
		Name:    "foreach",
		Summary: "Runs a processor for each item of an array, or each member of an object.",
		Example: Example{
			`{ field: lines, processor: { uppercase: { field: _ingest._value.sku } } }`,
			`{"lines":[{"sku":"a"},{"sku":"b"}]}`,
			`{"lines":[{"sku":"A"},{"sku":"B"}]}`,
		},
	})
}

// repetition is a compiled foreach.
type repetition struct {
	field item.Field
	body  Sequence
}

func (s foreachSettings) build(b *builder) flow {
	r := repetition{b.target("field", s.Field), b.entry("processor", b.step.position+".processor", s.Processor)}
	if r.body.Splits {
		b.fault("processor", "unwind cannot run within foreach; unwind the outer array first, then the inner one")
		r.body = Sequence{}
	}
	b.step.include(Traits{Reads: r.body.Reads | item.ReadsBody, Drops: r.body.Drops, Excludes: r.body.Drops})
	return func(it *item.Item, out []*item.Item) ([]*item.Item, item.Verdict, error) {
		container := r.field.Get(it)
		switch {
		case !it.HasBody() || container.IsNil() && s.IgnoreMissing:
			return append(out, it), item.Passed, nil
		case container.IsNil():
			return out, item.Passed, absent(r.field, container)
		case !container.IsContainer():
			return out, item.Passed, inField(s.Field, notArray(container))
		}
		result, err := r.run(it, container, out)
		switch {
		case err != nil:
			return out, item.Passed, err
		case !result.Exists():
			return out, item.Excluded, nil
		}
		return append(out, it), item.Passed, r.field.Set(it, result)
	}
}

// run returns the new container, or Missing if the record is dropped. It uses the room after out as scratch space.
func (r repetition) run(it *item.Item, container value, out []*item.Item) (value, error) {
	arena, facts := it.Arena(), it.Ingest()
	// Only an open document learns to spare each round a walk past the array.
	if _, err := item.BodyField("").Named("$doc").Open(it); err != nil {
		return value{}, err
	}
	defer restore(facts, "_value", facts.Take("_value"))
	if container.Kind() == document.Object {
		defer restore(facts, "_key", facts.Take("_key"))
	}
	result := emptyLike(arena, container)
	for name, member := range arena.Clone(container).Members {
		if facts.Put("_value", member); container.Kind() == document.Object {
			facts.Put("_key", document.Text(name))
		}
		passed, _, err := r.body.Run(it, out)
		if err == nil {
			err = arena.Spend(itemCost)
		}
		switch {
		case err != nil || len(passed) == len(out):
			return value{}, err
		case container.Kind() == document.Array:
			result.Add(facts.Field("_value"))
		case facts.Field("_key").IsContainer():
			return value{}, fmt.Errorf("_ingest._key is %s; set it to text", facts.Field("_key").Kind())
		case !isEmpty(facts.Field("_key")):
			result.Put(facts.Field("_key").Text(), facts.Field("_value"))
		}
	}
	return result, nil
}

func restore(facts value, name string, earlier value) {
	if facts.Take(name); earlier.Exists() {
		facts.Put(name, earlier)
	}
}
