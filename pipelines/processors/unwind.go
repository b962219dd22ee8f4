package processors

import (
	"github.com/datastream-director/datastream/pipelines/document"
	"github.com/datastream-director/datastream/pipelines/item"
)

type unwindSettings struct {
	Field         string `json:"field" required:"true" doc:"The array. In each record that comes out, it holds one item."`
	IgnoreMissing bool   `json:"ignore_missing" doc:"Pass the record on as it is if the field is missing or null."`
}

func declareUnwind() Declaration {
	return router(unwindSettings.build, Declaration{
		Name: "unwind",
		Own:  true,
		Summary: "Makes a record of each item in an array, with the key `<key>:<index>`. An empty array makes none. " +
			"When the array shrinks, a mirror deletes the records that are gone.",
		Example: Example{
			`{ field: lines }`,
			`{"order":7,"lines":[{"sku":"a"},{"sku":"b"}]}`,
			`{"order":7,"lines":{"sku":"a"}}` + "\n" + `{"order":7,"lines":{"sku":"b"}}`,
		},
	})
}

func (s unwindSettings) build(b *builder) flow {
	field := b.target("field", s.Field)
	b.step.include(Traits{Reads: item.ReadsBody, Drops: true, Excludes: true, Splits: true})
	return func(it *item.Item, out []*item.Item) ([]*item.Item, item.Verdict, error) {
		// What was written for the record earlier may have other keys, whatever it holds now.
		it.Withhold(item.ReadsKey | item.ReadsTypedKey)
		array := field.Get(it)
		switch {
		case !it.HasBody() || array.IsNil() && s.IgnoreMissing:
			return append(out, it), item.Passed, nil
		case array.IsNil():
			return out, item.Passed, absent(field, array)
		case array.Kind() != document.Array:
			return out, item.Passed, inField(s.Field, notArray(array))
		}
		children, err := unwind(it, field, array, out)
		if err == nil && len(children) == len(out) {
			return out, item.Excluded, nil
		}
		return children, item.Passed, err
	}
}

func unwind(it *item.Item, field item.Field, array value, out []*item.Item) ([]*item.Item, error) {
	const recordCost = 1 << 10
	// Without the array, a child costs the same however many there are. The item stays whole for an on_failure.
	parent := it.Fork()
	if err := field.Set(parent, document.Nil()); err != nil {
		return out, err
	}
	cost := recordCost + parent.Body().Size()
	for i, member := range array.Items {
		if err := it.Arena().Spend(cost); err != nil {
			return out, err
		}
		child := parent.Child(i)
		if err := field.Set(child, it.Arena().Clone(member)); err != nil {
			return out, err
		}
		out = append(out, child)
	}
	return out, nil
}
