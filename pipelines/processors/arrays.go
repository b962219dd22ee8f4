package processors

import (
	"errors"
	"slices"
	"strings"

	"github.com/datastream-director/datastream/pipelines/document"
)

type splitSettings struct {
	changeSettings
	Separator        string `json:"separator" required:"true" doc:"A regular expression for what lies between the parts."`
	PreserveTrailing bool   `json:"preserve_trailing" doc:"Keep empty parts at the end."`
}

func declareSplit() Declaration {
	return editor(splitSettings.build, Declaration{
		Name:        "split",
		Summary:     "Cuts text into an array.",
		Example:     Example{`{ field: tags, separator: ',\s*' }`, `{"tags":"red, green,blue"}`, `{"tags":["red","green","blue"]}`},
		Differences: []string{goSyntax},
	})
}

func (s splitSettings) build(b *builder) edit {
	separator := b.separator("separator", s.Separator)
	return s.apply(b, onText(func(arena *document.Arena, text string) (value, error) {
		parts, err := separator.split(arena, text, s.PreserveTrailing)
		array := arena.Array()
		for _, part := range parts {
			array.Add(document.Text(part))
		}
		return array, err
	}))
}

type joinSettings struct {
	changeSettings
	Separator string `json:"separator" required:"true" doc:"The text between the items."`
}

func declareJoin() Declaration {
	return editor(joinSettings.build, Declaration{
		Name:        "join",
		Summary:     "Makes one text of the items in an array.",
		Example:     Example{`{ field: path, separator: / }`, `{"path":["eu","no",47]}`, `{"path":"eu/no/47"}`},
		Differences: []string{"An item that is an object or an array is written as JSON."},
	})
}

func (s joinSettings) build(b *builder) edit {
	return s.apply(b, func(arena *document.Arena, array value) (value, error) {
		if array.Kind() != document.Array {
			return value{}, notArray(array)
		}
		text := arena.Scratch()
		for i, v := range array.Items {
			if v.IsNil() {
				return value{}, errors.New("has an item that is null; take it out first, with set and filter()")
			}
			if i > 0 {
				text = append(text, s.Separator...)
			}
			if text = v.AppendText(text); len(text) > document.MaxSize {
				return value{}, document.ErrTooLarge
			}
		}
		return document.Text(arena.Keep(text)), nil
	})
}

type sortSettings struct {
	changeSettings
	Order string `json:"order" default:"asc" enum:"asc,desc" doc:"The direction."`
}

func declareSort() Declaration {
	return editor(sortSettings.build, Declaration{
		Name:        "sort",
		Summary:     "Orders an array of numbers, of texts or of booleans.",
		Example:     Example{`{ field: scores, order: desc }`, `{"scores":[2,10,1.50]}`, `{"scores":[10,2,1.50]}`},
		Differences: []string{"Whole numbers and fractions can stand in one array.", "Texts are ordered by code point, not by UTF-16 unit."},
	})
}

func (s sortSettings) build(b *builder) edit {
	return s.apply(b, func(arena *document.Arena, array value) (value, error) {
		if array.Kind() != document.Array {
			return value{}, notArray(array)
		}
		var items []value
		for _, v := range array.Members {
			if len(items) > 0 && (v.Kind() != items[0].Kind() || v.IsNil() || v.IsContainer()) {
				return value{}, errors.New("has items that cannot be compared; convert them to one type first")
			}
			if err := arena.Spend(itemCost); err != nil {
				return value{}, err
			}
			items = append(items, arena.Clone(v))
		}
		slices.SortStableFunc(items, s.compare)
		sorted := arena.Array()
		for _, v := range items {
			sorted.Add(v)
		}
		return sorted, nil
	})
}

func (s sortSettings) compare(a, b value) int {
	if s.Order == "desc" {
		a, b = b, a
	}
	if a.Kind() == document.Number {
		order, _ := document.Compare(a, b)
		return order
	}
	return strings.Compare(a.Text(), b.Text())
}
