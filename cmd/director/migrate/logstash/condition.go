package logstash

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	m "github.com/datastream-director/datastream/cmd/director/migrate"
)

var comparison = regexp.MustCompile(`^(?:[=!<>]=|[=!]~|[<>]|in\b|not\s+in\b)`)

// condition reads a condition, and returns it as an expression. and binds before or, in both languages.
func (p *parser) condition() string {
	defer p.nest()()
	var out strings.Builder
	for {
		out.WriteString(p.test())
		switch {
		case p.takeText("and"):
			out.WriteString(" && ")
		case p.takeText("or"):
			out.WriteString(" || ")
		case p.takeText("xor") || p.takeText("nand"):
			p.untranslated = errors.New("it has xor or nand; write it with the other operators")
		default:
			return out.String()
		}
	}
}

func (p *parser) test() string {
	if p.takeText("!") {
		defer p.nest()()
		return not(p.test())
	}
	if p.takeText("(") {
		defer p.expect(")")
		return "(" + p.condition() + ")"
	}
	left, field := p.operand()
	switch operator := strings.Join(strings.Fields(p.take(comparison)), " "); operator {
	case "":
		if !field {
			return "true"
		}
		return "(" + left + " ?? false) != false"
	case "=~":
		return left + " matches " + p.pattern()
	case "!~":
		return not(left + " matches " + p.pattern())
	case "in":
		return p.within(left)
	case "not in":
		return not(p.within(left))
	default:
		right, _ := p.operand()
		return left + " " + operator + " " + right
	}
}

func not(condition string) string { return "!(" + condition + ")" }

// within reads what follows in, which finds an item of a list or a part of a text.
func (p *parser) within(left string) string {
	switch right, field := p.operand(); {
	case strings.HasPrefix(right, "[") || right == "tags":
		return left + " in " + right
	case field:
		return fmt.Sprintf(`(type(%[2]s) == "string" ? %[2]s contains %[1]s : %[1]s in %[2]s)`, left, right)
	default:
		return right + " contains " + left
	}
}

func (p *parser) operand() (expression string, field bool) {
	if name := p.take(selector); name != "" {
		return reference(name).expression(), true
	}
	if v := p.scalar("this condition"); v != nil && v.Bare {
		n, _ := strconv.ParseFloat(v.Value, 64)
		if strings.Contains(v.Value, ".") {
			return strconv.FormatFloat(n, 'f', -1, 64), false
		}
		return v.Value, false
	} else if v != nil {
		return m.Quote(v.Text()), false
	}
	if !p.takeText("[") {
		p.expected("a field or a value")
	}
	defer p.nest()()
	var items []string
	for ; p.more("]"); p.takeText(",") {
		item, _ := p.operand()
		items = append(items, item)
	}
	return "[" + strings.Join(items, ", ") + "]", false
}

func (p *parser) pattern() string {
	source := p.take(slashed)
	if source != "" {
		source = source[1 : len(source)-1]
	} else if v := p.scalar("this condition"); v != nil {
		source = v.Text()
	} else {
		p.expected("a regular expression")
	}
	pattern, err := m.Ruby.Translate(source)
	if err != nil {
		p.untranslated = fmt.Errorf("%w; rewrite its regular expression", err)
	}
	return m.Quote(pattern)
}
