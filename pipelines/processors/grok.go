package processors

import (
	"errors"
	"maps"
	"regexp"
	"regexp/syntax"
	"slices"
	"strconv"
	"strings"

	"github.com/elastic/go-grok/patterns"

	"github.com/datastream-director/datastream/pipelines/document"
	"github.com/datastream-director/datastream/pipelines/item"
	"github.com/datastream-director/datastream/plugins/settings"
)

type grokSettings struct {
	fieldSettings
	Patterns           []string          `json:"patterns" required:"true" min:"1" doc:"Regular expressions in which %{NAME:field:type} stands for a named pattern. The type is int, long, float, double or boolean. Of those that match earliest in the text, the first is used."`
	PatternDefinitions map[string]string `json:"pattern_definitions" doc:"Named patterns of your own."`
	TraceMatch         bool              `json:"trace_match" doc:"Put the number of the pattern that matched, from 0, in _ingest._grok_match_index."`
}

func declareGrok() Declaration {
	return editor(grokSettings.build, Declaration{
		Name:    "grok",
		Summary: "Takes fields out of text with named patterns.",
		Example: Example{
			`{ field: line, patterns: ["%{IP:client.ip} took %{INT:ms:int}ms"] }`,
			`{"line":"10.0.0.7 took 12ms"}`,
			`{"line":"10.0.0.7 took 12ms","client":{"ip":"10.0.0.7"},"ms":12}`,
		},
		Differences: []string{
			goSyntax,
			"The named patterns are those of Elastic's go-grok library. Those for whole log lines write ECS names, and there is no `ecs_compatibility`.",
		},
	})
}

// capture is a group of the expanded pattern: a field to write, or else one of the step's patterns as a whole.
type capture struct {
	field   item.Field
	convert func(string) (value, bool)
	pattern int
	// rivals are the earlier captures of the same field, which win if they match.
	rivals []int
}

func (s grokSettings) build(b *builder) edit {
	pattern, captures := s.compile(b)
	return s.readText(b, func(it *item.Item, text string) error {
		if err := it.Arena().SpendOnSearch(text); err != nil {
			return err
		}
		match := pattern.FindStringSubmatchIndex(text)
		if match == nil {
			return inField(s.Field, errors.New("matches none of the patterns; add one for it, or add on_failure"))
		}
		matched := func(i int) bool { return match[2*i+2] >= 0 }
		for i := range captures {
			switch c := &captures[i]; {
			case !matched(i) || slices.ContainsFunc(c.rivals, matched):
			case c.convert != nil:
				if err := c.write(it, text[match[2*i+2]:match[2*i+3]]); err != nil {
					return err
				}
			case s.TraceMatch:
				it.Ingest().Put("_grok_match_index", document.Text(strconv.Itoa(c.pattern)))
			}
		}
		return nil
	})
}

func (c *capture) write(it *item.Item, text string) error {
	v, ok := c.convert(text)
	if !ok {
		return inField(c.field.String(), errors.New("is not of the type that the pattern gives it; narrow the pattern, or remove the type"))
	}
	return c.field.Set(it, v)
}

// compile returns one expression for all patterns, whose groups are exactly the captures.
func (s grokSettings) compile(b *builder) (*regexp.Regexp, []capture) {
	g := &grokExpander{builder: b, definitions: GrokPatterns(), reference: regexp.MustCompile(grokReference)}
	maps.Copy(g.definitions, s.PatternDefinitions)
	var alternatives []string
	for i, source := range s.Patterns {
		g.key, g.size = settings.Item("patterns", i), 0
		before := len(g.captures)
		g.captures = append(g.captures, capture{pattern: i})
		expanded := "(?P<c>(?m)" + g.expand(source, nil) + ")"
		tree, err := syntax.Parse(expanded, syntax.Perl)
		if err == nil {
			tree = withoutUnnamedGroups(tree)
		}
		if err != nil || len(b.pattern(g.key, tree.String()).SubexpNames())-1 != len(g.captures)-before {
			b.refuse(g.key, "the pattern is not a regular expression%s; use Go's syntax, which has no lookaround, backreferences or possessive forms", syntaxFault(err))
			g.captures = g.captures[:before]
			continue
		}
		alternatives = append(alternatives, tree.String())
	}
	if pattern := b.pattern("patterns", strings.Join(alternatives, "|")); pattern.NumSubexp() == len(g.captures) {
		return pattern, g.captures
	}
	return regexp.MustCompile(``), nil
}

// syntaxFault leaves out the expression itself, which the user never saw in its expanded form.
func syntaxFault(err error) string {
	if fault, ok := errors.AsType[*syntax.Error](err); ok {
		return " (" + fault.Code.String() + ")"
	}
	return ""
}

// withoutUnnamedGroups spares the matcher the many groups of the stock patterns.
func withoutUnnamedGroups(tree *syntax.Regexp) *syntax.Regexp {
	for i, sub := range tree.Sub {
		tree.Sub[i] = withoutUnnamedGroups(sub)
	}
	if tree.Op == syntax.OpCapture && tree.Name == "" {
		return tree.Sub[0]
	}
	return tree
}

// grokReference finds %{NAME:field:type} and the start of a named group, (?<field>. It passes over escapes.
const grokReference = `%\{(\w+)(?::([^:{}]+))?(?::(\w+))?\}|\(\?P?<([^=!>][^>]*)>|\\.`

// grokExpander replaces the names in patterns. The library's own would lose the order of the captures and the
// empty ones, and cannot write a field such as @timestamp.
type grokExpander struct {
	*builder
	definitions map[string]string
	reference   *regexp.Regexp
	key         string
	size        int
	captures    []capture
}

func (g *grokExpander) expand(source string, within []string) string {
	const largest = 1 << 20
	if g.size > largest {
		return ""
	}
	if g.size += len(source) + 1; g.size > largest {
		g.refuse(g.key, "the pattern expands to more than 1 MiB; simplify it")
	}
	return g.reference.ReplaceAllStringFunc(source, func(token string) string {
		parts := g.reference.FindStringSubmatch(token)
		name, field, kind, group := parts[1], parts[2], parts[3], parts[4]
		definition, known := g.definitions[name]
		switch {
		case group != "":
			field, kind, _ = strings.Cut(group, ":")
			return g.open(field, kind)
		case name == "":
			return token
		case !known:
			g.refuse(g.key, "unknown pattern %q; %s", name, settings.Suggest(name, slices.Sorted(maps.Keys(g.definitions))))
		case slices.Contains(within, name):
			g.refuse(g.key, "the pattern %s refers to itself; remove the reference", name)
		default:
			return g.open(field, kind) + g.expand(definition, append(within, name)) + ")"
		}
		return "(?:)"
	})
}

// open starts a group, which captures if it has a field.
func (g *grokExpander) open(field, kind string) string {
	if field == "" {
		return "(?:"
	}
	if kinds := []string{"int", "long", "float", "double", "boolean", "string"}; kind != "" && !slices.Contains(kinds, kind) {
		g.refuse(g.key, "unknown type %q; %s", kind, settings.Suggest(kind, kinds))
	}
	c := capture{field: g.target(g.key, field), convert: converter(kind)}
	if kind == "boolean" { // any other word is false here, unlike in convert
		c.convert = func(text string) (value, bool) { return document.Boolean(strings.EqualFold(text, "true")), true }
	}
	for i, earlier := range g.captures {
		if earlier.field == c.field {
			c.rivals = append(c.rivals, i)
		}
	}
	g.captures = append(g.captures, c)
	return "(?P<c>"
}

// GrokPatterns returns the definitions of the named patterns.
func GrokPatterns() map[string]string {
	all := map[string]string{}
	for _, set := range []map[string]string{
		patterns.Default, patterns.AWS, patterns.Bind9, patterns.Bro, patterns.Exim, patterns.Firewalls, patterns.HAProxy,
		patterns.Httpd, patterns.Java, patterns.Junos, patterns.Maven, patterns.MCollective, patterns.MongoDB,
		patterns.PostgreSQL, patterns.Rails, patterns.Redis, patterns.Ruby, patterns.Squid, patterns.Syslog,
	} {
		maps.Copy(all, set)
	}
	// The library's refuse a path that is or ends in a slash, and a month of one digit. Elasticsearch takes them.
	all["URIPATH"] = `(?:` + all["URIPATH"] + `|/)+`
	all["MONTHNUM"] = `1[0-2]|0?[1-9]`
	return all
}
