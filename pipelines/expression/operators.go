package expression

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/expr-lang/expr/ast"

	"github.com/datastream-director/datastream/pipelines/document"
	"github.com/datastream-director/datastream/pipelines/item"
)

// operator computes a value from two. Its errors name kinds and never values, which may be confidential.
type operator func(it *item.Item, a, b value) (value, error)

func both(left, right evaluator, apply operator) evaluator {
	return func(it *item.Item) (value, error) {
		a, err := left(it)
		if err != nil {
			return a, err
		}
		b, err := right(it)
		if err != nil {
			return b, err
		}
		return apply(it, a, b)
	}
}

func mismatch(symbol string, a, b value) error {
	if a.IsNil() || b.IsNil() {
		return fmt.Errorf("an operand of %s is missing or null; give it a default with ??, or test it first", symbol)
	}
	return fmt.Errorf("%s does not apply to %s and %s; convert one, as with string() or float()", symbol, a.Kind(), b.Kind())
}

// truth reads the result of an evaluator as a condition, in which nil is false.
func truth(v value, err error) (bool, error) {
	if err == nil && v.Kind() != document.Bool && !v.IsNil() {
		err = fmt.Errorf("%s stands where true or false is needed; compare it with something", v.Kind())
	}
	return v.IsTrue(), err
}

func (c *compiler) unary(n *ast.UnaryNode) evaluator {
	operand := c.compile(n.Node)
	switch n.Operator {
	case "-":
		return both(constant(document.Int(-1)), operand, multiply)
	case "+":
		return operand
	}
	return func(it *item.Item) (value, error) {
		holds, err := truth(operand(it))
		return document.Boolean(!holds), err
	}
}

func (c *compiler) binary(n *ast.BinaryNode) evaluator {
	left, right := c.compile(n.Left), c.compile(n.Right)
	switch n.Operator {
	case "&&", "and":
		return logical(left, right, false)
	case "||", "or":
		return logical(left, right, true)
	case "??":
		return orElse(left, right, value.IsNil)
	case "matches":
		if pattern, ok := n.Right.(*ast.StringNode); ok {
			compiled, err := regexp.Compile(pattern.Value)
			if err != nil {
				return c.fault(pattern, "%v; use Go's syntax, which has no lookaround or backreferences", err)
			}
			return both(left, right, func(it *item.Item, a, _ value) (value, error) { return matches(it, a, compiled) })
		}
	}
	return both(left, right, operatorFor(n.Operator))
}

func logical(left, right evaluator, decisive bool) evaluator {
	return func(it *item.Item) (value, error) {
		holds, err := truth(left(it))
		if err == nil && holds != decisive {
			holds, err = truth(right(it))
		}
		return document.Boolean(holds), err
	}
}

func orElse(first, second evaluator, lacking func(value) bool) evaluator {
	return func(it *item.Item) (value, error) {
		if v, err := first(it); err != nil || !lacking(v) {
			return v, err
		}
		return second(it)
	}
}

func operatorFor(symbol string) operator {
	switch symbol {
	case "==", "!=":
		wanted := symbol == "=="
		return func(_ *item.Item, a, b value) (value, error) {
			return document.Boolean(document.Equal(a, b) == wanted), nil
		}
	case "<", "<=", ">", ">=":
		return ordering(symbol)
	case "in":
		return within
	case "contains":
		return textTest(symbol, strings.Contains)
	case "startsWith":
		return textTest(symbol, strings.HasPrefix)
	case "endsWith":
		return textTest(symbol, strings.HasSuffix)
	case "matches":
		return matchesComputed
	case "..":
		return span
	}
	return arithmeticFor(symbol)
}

func ordering(symbol string) operator {
	// Indexed by the order plus one.
	holds := [3]bool{symbol[0] == '<', len(symbol) == 2, symbol[0] == '>'}
	return func(_ *item.Item, a, b value) (value, error) {
		order, ok := document.Compare(a, b)
		if !ok && !a.IsNil() && !b.IsNil() && (a.Kind() != document.Number || b.Kind() != document.Number) {
			return value{}, mismatch(symbol, a, b)
		}
		return document.Boolean(ok && holds[order+1]), nil
	}
}

func within(it *item.Item, needle, haystack value) (value, error) {
	switch {
	case haystack.IsNil():
		return document.Boolean(false), nil
	case haystack.Kind() == document.Object:
		return document.Boolean(!needle.IsNil() && haystack.Field(needle.Text()).Exists()), nil
	case haystack.Kind() != document.Array:
		return value{}, fmt.Errorf("in needs an array or an object on its right, not %s; for text use contains", haystack.Kind())
	}
	for _, candidate := range haystack.Members {
		if err := it.Arena().Spend(1); err != nil || document.Equal(needle, candidate) {
			return document.Boolean(true), err
		}
	}
	return document.Boolean(false), nil
}

func isText(v value) bool { return v.Kind() == document.String || v.Kind() == document.Time }

func textTest(symbol string, test func(text, part string) bool) operator {
	return func(_ *item.Item, a, b value) (value, error) {
		switch {
		case a.IsNil() || b.IsNil():
			return document.Boolean(false), nil
		case !isText(a) || !isText(b):
			return value{}, mismatch(symbol, a, b)
		}
		return document.Boolean(test(a.Text(), b.Text())), nil
	}
}

func matches(it *item.Item, v value, pattern *regexp.Regexp) (value, error) {
	switch {
	case v.IsNil():
		return document.Boolean(false), nil
	case !isText(v):
		return value{}, fmt.Errorf("matches needs text, not %s; convert it with string()", v.Kind())
	}
	text := v.Text()
	if err := it.Arena().SpendOnSearch(text); err != nil {
		return value{}, err
	}
	return document.Boolean(pattern.MatchString(text)), nil
}

func matchesComputed(it *item.Item, v, pattern value) (value, error) {
	const longest = 1 << 10
	if pattern.IsNil() {
		return document.Boolean(false), nil
	}
	if source := pattern.Text(); len(source) <= longest {
		if compiled, err := regexp.Compile(source); err == nil {
			return matches(it, v, compiled)
		}
	}
	return value{}, errors.New("the right of matches is not a regular expression of at most 1 KiB; correct it at the source")
}

// stepCost is what making or visiting one item of an array spends of the record's budget.
const stepCost = 64

func span(it *item.Item, a, b value) (value, error) {
	from, fromWhole := a.Int()
	to, toWhole := b.Int()
	if !fromWhole || !toWhole {
		return value{}, mismatch("..", a, b)
	}
	array := it.Arena().Array()
	for n := from; n <= to && n >= from; n++ {
		if err := it.Arena().Spend(4 * stepCost); err != nil {
			return value{}, err
		}
		array.Add(document.Int(n))
	}
	return array, nil
}

func member(it *item.Item, of, key value) (value, error) {
	if err := it.Arena().Spend(of.Size() / stepCost); err != nil {
		return value{}, err
	}
	if i, whole := key.Int(); whole && of.Kind() == document.Array {
		if i < 0 {
			i += int64(of.Len())
		}
		return of.Index(int(i)), nil
	}
	if key.IsNil() {
		return value{}, nil
	}
	return of.Field(key.Text()), nil
}

func (c *compiler) slice(n *ast.SliceNode) evaluator {
	nodes := []ast.Node{n.Node, n.From, n.To}
	for i, node := range nodes {
		if node == nil {
			nodes[i] = &ast.NilNode{}
		}
	}
	return c.call(nodes, func(it *item.Item, v []value) (value, error) { return slice(it, v[0], v[1], v[2]) })
}

// slice cuts an array by items and text by characters.
func slice(it *item.Item, of, from, to value) (value, error) {
	var characters []rune
	length := of.Len()
	switch {
	case of.IsNil():
		return of, nil
	case isText(of):
		characters = []rune(of.Text())
		length = len(characters)
	case of.Kind() != document.Array:
		return value{}, fmt.Errorf("%s cannot be sliced; slice text or an array", of.Kind())
	}
	bounds := [2]int{0, length}
	for i, bound := range [2]value{from, to} {
		n, whole := bound.Int()
		switch {
		case bound.IsNil():
		case !whole:
			return value{}, errors.New("a bound of a slice is not a whole number; convert it with int()")
		case n < 0:
			bounds[i] = max(0, length+int(n))
		default:
			bounds[i] = min(length, int(n))
		}
	}
	if isText(of) {
		return document.Text(string(characters[min(bounds[0], bounds[1]):bounds[1]])), it.Arena().Spend(length)
	}
	array := it.Arena().Array()
	for i, v := range of.Items {
		if i >= bounds[0] && i < bounds[1] {
			array.Add(v)
		}
	}
	return array, it.Arena().Spend(length * stepCost)
}
