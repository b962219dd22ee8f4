package processors

import (
	"errors"
	"regexp"
	"strings"

	"github.com/datastream-director/datastream/pipelines/document"
)

// mostParts bounds the pieces that one text is cut into, and the matches replaced in it.
const mostParts = 1 << 20

var errTooManyParts = errors.New("has more than a million parts; shorten it first")

const goSyntax = "Regular expressions are Go's, which take linear time and have no lookaround, backreferences or possessive forms."

// pattern compiles the regular expression at a key.
func (b *builder) pattern(key, source string) *regexp.Regexp {
	compiled, err := regexp.Compile(source)
	if err != nil {
		b.refuse(key, "%v; use Go's syntax, which has no lookaround, backreferences or possessive forms", err)
		return regexp.MustCompile(``)
	}
	return compiled
}

// separator cuts text where a regular expression matches.
type separator struct {
	pattern *regexp.Regexp
	literal string // what the pattern matches, if that is one fixed text
}

func (b *builder) separator(key, source string) separator {
	s := separator{pattern: b.pattern(key, source)}
	if prefix, _ := s.pattern.LiteralPrefix(); source == prefix || source == regexp.QuoteMeta(prefix) {
		s.literal = prefix
	}
	return s
}

// split leaves out the empty parts at the end, unless trailing is set.
func (s separator) split(arena *document.Arena, text string, trailing bool) ([]string, error) {
	var parts []string
	if text == "" {
		return []string{""}, nil
	}
	if s.literal != "" {
		parts = strings.SplitN(text, s.literal, mostParts+1)
	} else if err := arena.SpendOnSearch(text); err != nil {
		return nil, err
	} else {
		parts = s.pattern.Split(text, mostParts+1)
	}
	if len(parts) > mostParts {
		return nil, errTooManyParts
	}
	for !trailing && len(parts) > 0 && parts[len(parts)-1] == "" {
		parts = parts[:len(parts)-1]
	}
	return parts, arena.Spend(len(parts) * itemCost)
}

func (s separator) cut(text string) (before, after string, found bool) {
	if s.literal != "" {
		return strings.Cut(text, s.literal)
	}
	if at := s.pattern.FindStringIndex(text); at != nil {
		return text[:at[0]], text[at[1]:], true
	}
	return text, "", false
}
