package processors

import (
	"strings"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/language"

	"github.com/datastream-director/datastream/pipelines/document"
)

// rewriter declares a processor that changes text, or each text in an array, and has no settings of its own.
func rewriter(rewrite func(*document.Arena, string) (string, error), d Declaration) Declaration {
	return editor(func(s changeSettings, b *builder) edit { return s.rewrite(b, rewrite) }, d)
}

func (s changeSettings) rewrite(b *builder, rewrite func(*document.Arena, string) (string, error)) edit {
	return s.apply(b, onEach(onText(func(arena *document.Arena, text string) (value, error) {
		result, err := rewrite(arena, text)
		if err != nil || result == text {
			return value{}, err
		}
		return document.Text(result), nil
	})))
}

func declareLowercase() Declaration {
	return rewriter(recase('A', 'a', lower), Declaration{
		Name:    "lowercase",
		Summary: "Turns text, or each text in an array, to lower case.",
		Example: Example{`{ field: email }`, `{"email":"Ada@Example.COM"}`, `{"email":"ada@example.com"}`},
	})
}

func declareUppercase() Declaration {
	return rewriter(recase('a', 'A', upper), Declaration{
		Name:    "uppercase",
		Summary: "Turns text, or each text in an array, to upper case.",
		Example: Example{`{ field: codes }`, `{"codes":["no","se"]}`, `{"codes":["NO","SE"]}`},
	})
}

// recase maps ASCII itself, and leaves the rest to Unicode's full rules, by which ß becomes SS.
func recase(from, to byte, unicode func(string) string) func(*document.Arena, string) (string, error) {
	return func(arena *document.Arena, text string) (string, error) {
		out := append(arena.Scratch(), text...)
		for i, c := range out {
			if c >= utf8.RuneSelf {
				return arena.Keep(append(out[:0], unicode(text)...)), nil
			}
			if c-from < 26 {
				out[i] = c - from + to
			}
		}
		return arena.Keep(out), nil
	}
}

func upper(text string) string { return cases.Upper(language.Und).String(text) }

// lower goes letter by letter, which is far quicker, unless the text has one of the two for which the full rules differ.
func lower(text string) string {
	if utf8.ValidString(text) && !strings.ContainsAny(text, "İΣ") {
		return strings.ToLower(text)
	}
	return cases.Lower(language.Und).String(text)
}

func declareTrim() Declaration {
	return rewriter(func(_ *document.Arena, text string) (string, error) { return trimControls(text), nil }, Declaration{
		Name:    "trim",
		Summary: "Cuts spaces and control characters from both ends of text, or of each text in an array.",
		Example: Example{`{ field: name }`, `{"name":"  Ada\n"}`, `{"name":"Ada"}`},
	})
}

func trimControls(text string) string {
	return strings.TrimFunc(text, func(r rune) bool { return r <= ' ' })
}
