package processors

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/datastream-director/datastream/pipelines/document"
	"github.com/datastream-director/datastream/pipelines/item"
)

type kvSettings struct {
	fieldSettings
	FieldSplit    string   `json:"field_split" required:"true" doc:"A regular expression for what lies between the pairs."`
	ValueSplit    string   `json:"value_split" required:"true" doc:"A regular expression for what lies between a key and its value."`
	TargetField   string   `json:"target_field" doc:"The object that gets the pairs. Unset, it is the document."`
	IncludeKeys   []string `json:"include_keys" doc:"The only keys to write."`
	ExcludeKeys   []string `json:"exclude_keys" doc:"Keys to leave out."`
	Prefix        string   `json:"prefix" doc:"Text to put before each key."`
	TrimKey       string   `json:"trim_key" doc:"Characters to cut from both ends of each key, as within [ ] in a regular expression."`
	TrimValue     string   `json:"trim_value" doc:"The same for each value."`
	StripBrackets bool     `json:"strip_brackets" doc:"Cut one bracket or quote from each end of a value."`
}

func declareKV() Declaration {
	return editor(kvSettings.build, Declaration{
		Name:    "kv",
		Summary: "Takes pairs such as `a=1 b=2` out of text. The values of a repeated key make an array.",
		Example: Example{
			`{ field: query, field_split: "&", value_split: "=", target_field: params }`,
			`{"query":"q=lamp&tag=a&tag=b"}`,
			`{"query":"q=lamp&tag=a&tag=b","params":{"q":"lamp","tag":["a","b"]}}`,
		},
		Differences: []string{goSyntax},
	})
}

func (s kvSettings) build(b *builder) edit {
	pairs, halves := b.separator("field_split", s.FieldSplit), b.separator("value_split", s.ValueSplit)
	trimKey, trimValue := b.trimmer("trim_key", s.TrimKey), b.trimmer("trim_value", s.TrimValue)
	parent := b.target("target_field", cmp.Or(s.TargetField, "$doc"))
	return s.readText(b, func(it *item.Item, text string) error {
		parts, err := pairs.split(it.Arena(), text, false)
		if err != nil {
			return inField(s.Field, err)
		}
		for _, part := range parts {
			key, content, found := halves.cut(part)
			if !found {
				return inField(s.Field, errors.New("has a pair without value_split; correct the separators, or add on_failure"))
			}
			if key = trimKey(key); s.IncludeKeys != nil && !slices.Contains(s.IncludeKeys, key) || slices.Contains(s.ExcludeKeys, key) {
				continue
			}
			if s.StripBrackets {
				content = stripBrackets(content)
			}
			field, err := within(it, parent, s.Prefix+key)
			if err == nil {
				err = field.Set(it, gather(it.Arena(), field.Get(it), document.Text(trimValue(content))))
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}

func (b *builder) trimmer(key, class string) func(string) string {
	if class == "" {
		return func(text string) string { return text }
	}
	ends := b.pattern(key, "^["+class+"]+|["+class+"]+$")
	return func(text string) string { return ends.ReplaceAllLiteralString(text, "") }
}

func stripBrackets(text string) string {
	if text != "" && strings.IndexByte(`([<"'`, text[0]) >= 0 {
		text = text[1:]
	}
	if text != "" && strings.IndexByte(`)]>"'`, text[len(text)-1]) >= 0 {
		text = text[:len(text)-1]
	}
	return text
}
