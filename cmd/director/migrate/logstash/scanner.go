package logstash

import (
	"regexp"
	"strings"

	m "github.com/datastream-director/datastream/cmd/director/migrate"
)

var (
	blank     = regexp.MustCompile(`^(?:\s+|#.*)*`)
	word      = regexp.MustCompile(`^[\w-]+`)
	number    = regexp.MustCompile(`^-?\d+(?:\.\d*)?\b`)
	quoted    = regexp.MustCompile(`^(?s:"(?:\\"|[^"])*"|'(?:\\'|[^'])*')`)
	slashed   = regexp.MustCompile(`^/(?s:\\/|[^/])*/`)
	selector  = regexp.MustCompile(`^(?:\[[^\]\[,"'\n]+\])+`)
	variables = regexp.MustCompile(`\$\{([A-Za-z_.][\w.]*)(:[^}]*)?\}`)
)

// scanner takes tokens from the front of a file. After its first fault it finds none, which ends every loop.
type scanner struct {
	*m.Import
	rest        string
	line, depth int
	err         error
}

func (s *scanner) place() m.Place { return m.Place{Source: s.File, Line: s.line} }

// fail never quotes the file, in which a stray quote can turn a password into syntax.
func (s *scanner) fail(format string, args ...any) {
	if s.err == nil {
		s.err, s.rest = s.place().Errorf(format, args...), ""
	}
}

// advance passes over a token and the space after it.
func (s *scanner) advance(token string) string {
	passed := len(token) + len(blank.FindString(s.rest[len(token):]))
	s.line, s.rest = s.line+strings.Count(s.rest[:passed], "\n"), s.rest[passed:]
	return token
}

// take returns the next token if it has a form, or else nothing.
func (s *scanner) take(form *regexp.Regexp) string { return s.advance(form.FindString(s.rest)) }

// takeText takes a sign, or a whole word.
func (s *scanner) takeText(text string) bool {
	if !strings.HasPrefix(s.rest, text) || word.MatchString(text) && word.FindString(s.rest) != text {
		return false
	}
	s.advance(text)
	return true
}

func (s *scanner) expect(text string) {
	if !s.takeText(text) {
		s.expected(text)
	}
}

func (s *scanner) expected(what string) {
	switch {
	case s.rest == "":
		s.fail("the file ends where %s should be; close each brace, bracket and quote", what)
	case s.rest[0] >= 0x80:
		s.fail("%s should be here; %s", what, m.CopiedRemedy)
	default:
		s.fail("%s should be here; check the quotes and braces here and above", what)
	}
}

// more reports whether a block goes on, and otherwise takes its end.
func (s *scanner) more(end string) bool {
	if s.rest == "" {
		s.expected(end)
	}
	return s.err == nil && !s.takeText(end)
}

// nest counts a level until the function that it returns is called.
func (s *scanner) nest() (leave func()) {
	if s.depth++; s.depth > m.MaxDepth {
		s.fail("this is nested more than %d levels deep; flatten it", m.MaxDepth)
	}
	return func() { s.depth-- }
}

// scalar takes a number or quoted text. As in Logstash, a backslash is itself.
func (s *scanner) scalar(key string) *m.Setting {
	v := s.Setting(s.place(), m.Text, key)
	if v.Value = s.take(number); v.Value != "" {
		v.Bare = true
		return v
	}
	text := s.take(quoted)
	if text == "" {
		return nil
	}
	v.Value = variables.ReplaceAllStringFunc(text[1:len(text)-1], func(found string) string {
		parts := variables.FindStringSubmatch(found)
		name := strings.ReplaceAll(parts[1], ".", "_")
		if name != parts[1] {
			s.Gap(v.Place, "the variable %s has a dot, which none of director's may; set %s to its value", parts[1], name)
		}
		if parts[2] == "" {
			return m.Variable(name)
		}
		return m.VariableOr(name, parts[2][1:])
	})
	return v
}
