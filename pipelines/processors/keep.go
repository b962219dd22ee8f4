package processors

import (
	"github.com/datastream-director/datastream/pipelines/document"
	"github.com/datastream-director/datastream/pipelines/item"
)

type keepSettings struct {
	Field []string `json:"field" required:"true" min:"1" doc:"The fields to keep. A path leads into every item of an array. One that is missing is passed over."`
}

func declareKeep() Declaration {
	return editor(func(s keepSettings, b *builder) edit { return keepOnly(b, "field", s.Field) }, Declaration{
		Name:    "keep",
		Own:     true,
		Summary: "Removes all but the named fields, which stay in their order. The record keeps its key even without `_id`.",
		Example: Example{
			`{ field: [total, lines.sku] }`,
			`{"lines":[{"sku":"a","cost":3}],"note":"n","total":5}`,
			`{"lines":[{"sku":"a"}],"total":5}`,
		},
	})
}

func keepOnly(b *builder, key string, names []string) edit {
	kept, root := b.selection(key, names), b.target(key, "$doc")
	return func(it *item.Item) error {
		body, err := kept.project(it.Arena(), it.Body(), 0)
		if err != nil {
			return err
		}
		return root.Set(it, body)
	}
}

func (s *selection) project(arena *document.Arena, v value, depth int) (value, error) {
	return mapMembers(arena, v, depth, func(_ value, name string, member value) (value, error) {
		switch inner := s.inside(v, name); {
		case inner != nil && inner.whole:
			return member, nil
		case inner != nil && member.IsContainer():
			return inner.project(arena, member, depth+1)
		}
		return value{}, nil
	})
}
