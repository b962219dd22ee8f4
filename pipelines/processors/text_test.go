package processors

import (
	"testing"
	"unicode"

	"golang.org/x/text/cases"
	"golang.org/x/text/language"
)

func TestLowerKeepsToTheFullRules(t *testing.T) {
	full := cases.Lower(language.Und)
	for r := range unicode.MaxRune {
		if text := "A" + string(r); unicode.IsGraphic(r) && lower(text) != full.String(text) {
			t.Errorf("%q becomes %q, want %q", text, lower(text), full.String(text))
		}
	}
}
