package processors

import (
	"strings"
	"unicode/utf8"

	"github.com/datastream-director/datastream/pipelines/document"
	"github.com/datastream-director/datastream/pipelines/item"
	"github.com/datastream-director/datastream/plugins/settings"
)

// snippet is text with Elasticsearch's placeholders, {{field}} and {{{field}}}. A missing field is empty.
type snippet struct {
	texts  []string // one before each field, and one after the last
	fields []item.Field
}

func hasPlaceholder(text string) bool { return strings.Contains(text, "{{") }

func (b *builder) snippet(key, source string) snippet {
	var s snippet
	fault := func(rest, message string) snippet {
		b.report(key, settings.Problems{{Message: message, Offset: utf8.RuneCountInString(source[:len(source)-len(rest)])}})
		return snippet{texts: []string{source}}
	}
	rest := source
	for hasPlaceholder(rest) {
		start, closing := strings.Index(rest, "{{"), "}}"
		if strings.HasPrefix(rest[start:], "{{{") {
			closing = "}}}"
		}
		name, after, closed := strings.Cut(rest[start+len(closing):], closing)
		if name = strings.TrimSpace(name); !closed {
			return fault(rest[start:], "the placeholder is not closed; end it with "+closing)
		}
		if strings.IndexAny(name, "#/^!>&=") == 0 {
			return fault(rest[start:], "a placeholder can only name a field; compute the value with set and expr")
		}
		s.texts, s.fields = append(s.texts, rest[:start]), append(s.fields, b.source(key, name))
		rest = after
	}
	s.texts = append(s.texts, rest)
	return s
}

func (s snippet) render(it *item.Item) string {
	if len(s.fields) == 0 {
		return s.texts[0]
	}
	// All values are read first, because reading one may itself use the arena's scratch space.
	values := make([]document.Value, 0, 8)
	for _, field := range s.fields {
		values = append(values, field.Get(it))
	}
	text := it.Arena().Scratch()
	for i, v := range values {
		text = v.AppendText(append(text, s.texts[i]...))
	}
	return it.Arena().Keep(append(text, s.texts[len(values)]...))
}
