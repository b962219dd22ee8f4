package mongodb

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/datastream-director/datastream/plugins/settings"
)

// internal matches the server's own namespaces, the collections that $out and renames fill on their way, and
// those of director's state.
const internal = `^(?:admin|local|config)\.|^[^.]*\.(?:system\.|_director\.|tmp\.agg_out\.|tmp\w{5}\.renameCollection$)`

// selection is the namespaces that an input reads.
type selection struct {
	patterns           []pattern
	included, excluded *regexp.Regexp
}

// pattern is one entry of namespaces or exclude.
type pattern struct {
	// database and collection are globs. Both are empty for a regular expression.
	database, collection string
	expression           string
}

func newSelection(namespaces, exclude []string) (*selection, settings.Problems) {
	var problems settings.Problems
	parse := func(field string, texts []string) (patterns []pattern, expressions []string) {
		for i, text := range texts {
			if p, err := parsePattern(text); err != nil {
				problems.Add(settings.Item(field, i), "%v", err)
			} else {
				patterns, expressions = append(patterns, p), append(expressions, "(?:"+p.expression+")")
			}
		}
		return patterns, expressions
	}
	patterns, included := parse("namespaces", namespaces)
	_, excluded := parse("exclude", exclude)
	s := &selection{
		patterns: patterns,
		included: regexp.MustCompile(strings.Join(included, "|")),
		excluded: regexp.MustCompile(strings.Join(append(excluded, internal), "|")),
	}
	for i, p := range patterns {
		name := p.database + "." + p.collection
		if len(patterns) == len(namespaces) && isLiteral(p.database) && isInternal(name) {
			problems.Add(settings.Item("namespaces", i), "%q belongs to the server itself, and cannot be read; name a collection of your own", namespaces[i])
		}
	}
	return s, problems
}

func parsePattern(text string) (pattern, error) {
	if strings.HasPrefix(text, "/") {
		expression, closed := strings.CutSuffix(text[1:], "/")
		if !closed {
			return pattern{}, errors.New("the regular expression has no / at its end; add one, and write flags inside, as in /(?i)^shop/")
		}
		if _, err := regexp.Compile(expression); err != nil {
			return pattern{}, fmt.Errorf("this is not a regular expression of Go (%w); rewrite it without lookarounds and backreferences, or use exclude", err)
		}
		return pattern{expression: expression}, nil
	}
	database, collection, dotted := strings.Cut(text, ".")
	if !dotted {
		collection = "*"
	}
	if database == "" || collection == "" || strings.ContainsAny(database, "/\\ \"$\x00") || strings.ContainsAny(collection, "$\x00") {
		return pattern{}, fmt.Errorf("%q is not a namespace; write db.collection, db, a glob, or a regular expression between slashes, one to each item of the list", text)
	}
	return pattern{database, collection, "^" + globExpression(database, "[^.]") + `\.` + globExpression(collection, "(?s:.)") + "$"}, nil
}

func globExpression(glob, character string) string {
	return strings.NewReplacer(`\*`, character+"*", `\?`, character).Replace(regexp.QuoteMeta(glob))
}

func isLiteral(glob string) bool { return glob != "" && !strings.ContainsAny(glob, "*?") }

func (p pattern) isLiteral() bool { return isLiteral(p.database) && isLiteral(p.collection) }

func (s *selection) matches(namespace string) bool {
	return s.included.MatchString(namespace) && !s.excluded.MatchString(namespace)
}

// named returns the namespaces that are spelled out, rather than met by a pattern.
func (s *selection) named() []string {
	var all []string
	for _, p := range s.patterns {
		if name := p.database + "." + p.collection; p.isLiteral() && !s.excluded.MatchString(name) {
			all = append(all, name)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(all)))
}

// namespaces returns nil if they cannot be listed.
func (s *selection) namespaces() []string {
	if slices.ContainsFunc(s.patterns, func(p pattern) bool { return !p.isLiteral() }) {
		return nil
	}
	return s.named()
}

// databases returns nil if they cannot be listed.
func (s *selection) databases() []string {
	var all []string
	for _, p := range s.patterns {
		if !isLiteral(p.database) {
			return nil
		}
		if !slices.Contains(all, p.database) {
			all = append(all, p.database)
		}
	}
	return all
}

// filter returns a $match that spares the server from sending most of the events that are not wanted, or nil.
// Regular expressions are not sent, since the server's differ from Go's.
func (s *selection) filter() bson.D {
	match := func(glob string) bson.D {
		if isLiteral(glob) {
			return bson.D{{Key: "$eq", Value: glob}}
		}
		return bson.D{{Key: "$regex", Value: "^" + globExpression(glob, "(?s:.)") + "$"}}
	}
	choices := bson.A{bson.D{{Key: "operationType", Value: bson.D{{Key: "$in", Value: bson.A{"rename", "invalidate"}}}}}}
	oneDatabase := len(s.databases()) == 1
	for _, p := range s.patterns {
		switch {
		case p.database == "" || p.collection == "*" && (p.database == "*" || oneDatabase):
			return nil
		case p.collection == "*":
			choices = append(choices, bson.D{{Key: "ns.db", Value: match(p.database)}})
		default:
			choices = append(choices, bson.D{{Key: "ns.db", Value: match(p.database)}, {Key: "ns.coll", Value: match(p.collection)}})
		}
	}
	return bson.D{{Key: "$or", Value: choices}}
}
