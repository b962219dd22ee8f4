package processors

import (
	"regexp"
	"strconv"
	"strings"

	"github.com/datastream-director/datastream/pipelines/document"
)

type gsubSettings struct {
	changeSettings
	Pattern     string `json:"pattern" required:"true" doc:"A regular expression."`
	Replacement string `json:"replacement" required:"true" doc:"The new text. $1 stands for the first group, and a backslash makes the next character plain. For a named group write $${name}, since a config reads ${name} as a variable."`
}

func declareGsub() Declaration {
	return editor(gsubSettings.build, Declaration{
		Name:        "gsub",
		Summary:     "Replaces every match of a regular expression in text, or in each text of an array.",
		Example:     Example{`{ field: day, pattern: '(\d+)/(\d+)', replacement: $2-$1 }`, `{"day":"31/01"}`, `{"day":"01-31"}`},
		Differences: []string{goSyntax, "An empty match right after another match is not replaced."},
	})
}

func (s gsubSettings) build(b *builder) edit {
	pattern := b.pattern("pattern", s.Pattern)
	template, ok := expansion(s.Replacement, pattern)
	if !ok && pattern.String() == s.Pattern {
		b.refuse("replacement", `a $ names no group of the pattern, or a \ ends the text; write \$ and \\ for the characters themselves`)
	}
	return s.rewrite(b, func(arena *document.Arena, text string) (string, error) {
		if err := arena.SpendOnSearch(text); err != nil {
			return "", err
		}
		matches := pattern.FindAllStringSubmatchIndex(text, mostParts+1)
		if len(matches) > mostParts {
			return "", errTooManyParts
		}
		out, end := arena.Scratch(), 0
		for _, match := range matches {
			out, end = pattern.ExpandString(append(out, text[end:match[0]]...), template, text, match), match[1]
			if len(out) > document.MaxSize {
				return "", document.ErrTooLarge
			}
		}
		return arena.Keep(append(out, text[end:]...)), nil
	})
}

// expansion turns a replacement in Java's syntax into Go's, where $1x would name a group "1x".
func expansion(replacement string, pattern *regexp.Regexp) (template string, ok bool) {
	ok = true
	template = regexp.MustCompile(`(?s)\\.?|\$(\d+|\{\w+\})?`).ReplaceAllStringFunc(replacement, func(token string) string {
		switch rest := token[1:]; {
		case rest == "":
			ok = false
		case token[0] == '\\':
			return strings.ReplaceAll(rest, "$", "$$")
		case rest[0] == '{':
			ok = ok && pattern.SubexpIndex(strings.Trim(rest, "{}")) >= 0
		default:
			for digits := len(rest); digits > 0; digits-- { // as many as still name a group
				if group, err := strconv.Atoi(rest[:digits]); err == nil && group <= pattern.NumSubexp() {
					return "${" + strconv.Itoa(group) + "}" + rest[digits:]
				}
			}
			ok = false
		}
		return token
	})
	return template, ok
}
