package migrate

import (
	"errors"
	"fmt"
	"regexp"
	"regexp/syntax"
	"strconv"
	"strings"
)

// Dialect is another language's regular expressions.
type Dialect int

// The dialects.
const (
	Java Dialect = iota
	Ruby
)

var (
	patternToken = regexp.MustCompile(`(?s)\\Q.*?(?:\\E|$)|\\u[[:xdigit:]]{4}|\\[pP]\{\w+\}|\\.|\[:\^?[a-z]+:\]|\[\^?\]?|\(\?[a-zA-Z-]+[:)]|\(\?<?[=!]|\(\?>|\{,\d+\}|&&|.`)
	posixClass   = regexp.MustCompile(`^\\p\{(Alnum|Alpha|ASCII|Blank|Cntrl|Digit|Graph|Lower|Print|Punct|Space|Upper|XDigit)\}$`)
)

// Rewrite respells in Go's syntax what the dialect spells otherwise. It refuses what Go lacks or would read wrongly.
func (d Dialect) Rewrite(source string) (string, error) {
	var out strings.Builder
	inClass := false
	class := func(members string) string { return Either(inClass, members, "["+members+"]") }
	for _, token := range patternToken.FindAllString(source, -1) {
		lacks := ""
		switch {
		case posixClass.MatchString(token):
			token = class("[:" + strings.ToLower(token[3:len(token)-1]) + ":]")
		case strings.HasPrefix(token, `\u`) && len(token) > 2:
			token = `\x{` + token[2:] + `}`
		case token == `\h`:
			token = class(Either(d == Ruby, "[:xdigit:]", `\t\p{Zs}`))
		case token == `\v` && d == Java:
			token = class(`\n-\r\x{85}\x{2028}\x{2029}`)
		case token == `\e`:
			token = `\x1b`
		case token == `\Z`:
			token = `(?:\n?\z)`
		case token == `\k` || len(token) == 2 && token[0] == '\\' && '1' <= token[1] && token[1] <= '9':
			lacks = "backreferences"
		case inClass && (token == "&&" || token[0] == '[' && !strings.HasSuffix(token, ":]")):
			lacks = "classes within classes"
		case inClass:
			inClass = token != "]"
		case token[0] == '[':
			inClass = !strings.HasSuffix(token, ":]")
		case token == "(?>":
			lacks = "atomic groups"
		case strings.HasPrefix(token, "(?") && strings.ContainsAny(token, "=!"):
			lacks = "lookaround"
		case strings.HasPrefix(token, "(?") && strings.Contains(token, "U"):
			lacks = "such flag as U"
		case strings.HasPrefix(token, "(?") && d == Ruby:
			token = strings.ReplaceAll(token, "m", "s")
		case strings.HasPrefix(token, "{,") && d == Ruby:
			token = "{0" + token[1:]
		}
		if lacks != "" {
			return "", fmt.Errorf("Go's regular expressions have no %s", lacks) //nolint:staticcheck // Go is a name
		}
		out.WriteString(token)
	}
	return out.String(), nil
}

// Translate returns a regular expression of Go's that finds the same.
func (d Dialect) Translate(source string) (string, error) {
	rewritten, err := d.Rewrite(source)
	if err != nil {
		return "", err
	}
	tree, err := syntax.Parse(rewritten, syntax.Perl)
	if fault, ok := errors.AsType[*syntax.Error](err); ok {
		return "", fmt.Errorf("it is not in Go's syntax (%s at %s)", fault.Code, strconv.Quote(fault.Expr))
	}
	if byLine, _ := syntax.Parse("(?m)"+rewritten, syntax.Perl); d == Ruby && !byLine.Equal(tree) { // Ruby's anchors are those of lines
		rewritten = "(?m)" + rewritten
	}
	return rewritten, nil
}

// Quote returns text as an expression.
func Quote(text string) string {
	if strings.ContainsAny(text, `\"`) && strconv.CanBackquote(text) {
		return "`" + text + "`"
	}
	return strconv.Quote(text)
}
