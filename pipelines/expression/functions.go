package expression

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/builtin"

	"github.com/datastream-director/datastream/pipelines/document"
	"github.com/datastream-director/datastream/pipelines/item"
	"github.com/datastream-director/datastream/plugins/settings"
)

// direct computes a function of one value without decoding it, or reports false to leave the call to expr.
type direct func(it *item.Item, v value) (value, bool)

func (c *compiler) builtin(n *ast.BuiltinNode) evaluator {
	function := builtin.Builtins[builtin.Index[n.Name]]
	if function.Predicate {
		return c.loop(n)
	}
	if !takes(function, len(n.Arguments)) {
		return c.fault(n, "%s cannot take %d arguments; correct the call", n.Name, len(n.Arguments))
	}
	if n.Name == "now" {
		c.reads |= item.ReadsBody
		if len(n.Arguments) == 0 {
			return func(it *item.Item) (value, error) { return it.Arena().FromGo(it.Now()), nil }
		}
	}
	shortcut := directFor(n.Name)
	if len(n.Arguments) != 1 {
		shortcut = nil
	}
	if computed, ok := c.precompute(n, function); ok {
		return computed
	}
	return c.call(n.Arguments, func(it *item.Item, arguments []value) (value, error) {
		if shortcut != nil {
			if v, ok := shortcut(it, arguments[0]); ok {
				return v, it.Arena().Spend(0)
			}
		}
		if len(arguments) > 0 && arguments[0].IsNil() && n.Name != "toJSON" {
			return document.Nil(), nil
		}
		return invoke(it.Arena(), function, arguments)
	})
}

func takes(function *builtin.Function, count int) bool {
	switch {
	case function.Fast != nil:
		return count == 1
	case len(function.Types) == 0:
		return count > 0 || function.Name == "now"
	}
	return slices.ContainsFunc(function.Types, func(t reflect.Type) bool {
		return count == t.NumIn() || t.IsVariadic() && count >= t.NumIn()-1
	})
}

// precompute parses a written date, duration or time zone once, and so lets lint find a wrong one.
func (c *compiler) precompute(n *ast.BuiltinNode, function *builtin.Function) (evaluator, bool) {
	arguments, ok := literal(&ast.ArrayNode{Nodes: n.Arguments})
	if !ok || n.Name != "date" && n.Name != "duration" && n.Name != "timezone" {
		return nil, false
	}
	var values []value
	for _, v := range arguments.Members {
		values = append(values, v)
	}
	v, err := invoke(new(document.Arena), function, values)
	if err != nil {
		return c.fault(n, `%s is not a %s; write it like date("2026-01-31T12:00:00Z"), duration("1h30m") or timezone("Europe/Oslo")`, n, n.Name), true
	}
	return constant(v), true
}

// invoke calls one of expr's functions. It hides their errors and panics, which quote values.
func invoke(arena *document.Arena, function *builtin.Function, arguments []value) (result value, err error) {
	const mostItems = 1 << 22
	defer func() {
		if recover() != nil {
			err = refusal(function.Name, arguments)
		}
	}()
	decoded := make([]any, len(arguments))
	for i, v := range arguments {
		cost := v.Size()
		if function.Name == "uniq" { // it compares every pair
			cost += v.Len() * v.Len()
		}
		if err := arena.Spend(cost); err != nil {
			return value{}, err
		}
		decoded[i] = v.Go()
	}
	var computed any
	switch {
	case function.Fast != nil:
		computed = function.Fast(decoded[0])
	case function.Safe != nil:
		computed, _, err = function.Safe(mostItems, decoded...)
	default:
		computed, err = function.Func(decoded...)
	}
	if err != nil {
		return value{}, refusal(function.Name, arguments)
	}
	return arena.FromGo(computed), nil
}

func refusal(name string, arguments []value) error {
	kinds := make([]string, len(arguments))
	for i, v := range arguments {
		kinds[i] = v.Kind().String()
	}
	return fmt.Errorf("%s cannot take what it was given (%s); test the value first", name, strings.Join(kinds, ", "))
}

func directFor(name string) direct {
	switch name {
	case "len":
		return length
	case "lower":
		return onText(strings.ToLower)
	case "upper":
		return onText(strings.ToUpper)
	case "trim":
		return onText(strings.TrimSpace)
	case "string":
		return func(it *item.Item, v value) (value, bool) {
			return document.Text(it.Arena().Keep(v.AppendText(it.Arena().Scratch()))), !v.IsNil()
		}
	case "date":
		return func(_ *item.Item, v value) (value, bool) {
			t, ok := v.Time()
			return document.Instant(t), ok
		}
	case "type":
		return typeName
	case "first":
		return func(_ *item.Item, v value) (value, bool) { return v.Index(0), v.Kind() == document.Array }
	case "last":
		return func(_ *item.Item, v value) (value, bool) { return v.Index(v.Len() - 1), v.Kind() == document.Array }
	case "toJSON":
		return func(it *item.Item, v value) (value, bool) {
			text, err := v.AppendJSON(it.Arena().Scratch())
			return document.Text(it.Arena().Keep(text)), err == nil
		}
	case "fromJSON":
		return func(_ *item.Item, v value) (value, bool) {
			parsed, err := document.ParseJSON(v.Text())
			return parsed, err == nil && v.Kind() == document.String
		}
	case "keys":
		return listing(func(_ *document.Arena, name string, _ value) value { return document.Text(name) })
	case "values":
		return listing(func(_ *document.Arena, _ string, v value) value { return v })
	case "toPairs":
		return listing(func(arena *document.Arena, name string, v value) value {
			pair := arena.Array()
			pair.Add(document.Text(name))
			pair.Add(v)
			return pair
		})
	}
	return nil
}

func length(_ *item.Item, v value) (value, bool) {
	if isText(v) {
		return document.Int(int64(utf8.RuneCountInString(v.Text()))), true
	}
	return document.Int(int64(v.Len())), v.IsContainer() || v.IsNil()
}

func onText(change func(string) string) direct {
	return func(_ *item.Item, v value) (value, bool) {
		if !isText(v) {
			return v, false
		}
		return document.Text(change(v.Text())), true
	}
}

func typeName(_ *item.Item, v value) (value, bool) {
	switch {
	case v.IsNil():
		return document.Text("nil"), true
	case v.Kind() == document.Array:
		return document.Text("array"), true
	}
	return document.Text("map"), v.Kind() == document.Object
}

// listing keeps the order of an object's members, which a Go map would lose.
func listing(entry func(*document.Arena, string, value) value) direct {
	return func(it *item.Item, object value) (value, bool) {
		array := it.Arena().Array()
		for name, v := range object.Members {
			array.Add(entry(it.Arena(), name, v))
		}
		return array, object.Kind() == document.Object
	}
}

// method compiles a call of a method of Go's time.Time or time.Duration.
func (c *compiler) method(n *ast.CallNode) evaluator {
	callee, isMethod := n.Callee.(*ast.MemberNode)
	if !isMethod {
		return c.fault(n, "unknown function %q; %s", n.Callee, settings.Suggest(n.Callee.String(), builtin.Names))
	}
	name := strings.Trim(callee.Property.String(), `"`)
	known := strings.Fields(`Year Month Day Hour Minute Second Weekday YearDay Format Unix UnixMilli UnixMicro UnixNano
		UTC In Add AddDate Sub Before After Equal Truncate Round Hours Minutes Seconds Milliseconds String`)
	if !slices.Contains(known, name) {
		return c.fault(n, "%q is not a method of times or durations; %s", name, settings.Suggest(name, known))
	}
	return c.call(append([]ast.Node{callee.Node}, n.Arguments...), func(it *item.Item, values []value) (value, error) {
		if values[0].IsNil() {
			return document.Nil(), nil
		}
		return callMethod(it.Arena(), name, values)
	})
}

func callMethod(arena *document.Arena, name string, values []value) (value, error) {
	receiver := values[0].Go()
	if t, ok := values[0].Time(); ok {
		receiver = t
	}
	method := reflect.ValueOf(receiver).MethodByName(name)
	if !method.IsValid() || method.Type().NumIn() != len(values)-1 {
		return value{}, refusal(name, values)
	}
	arguments := make([]reflect.Value, len(values)-1)
	for i, v := range values[1:] {
		wanted, argument := method.Type().In(i), v.Go()
		if t, ok := v.Time(); ok && wanted == reflect.TypeFor[time.Time]() {
			argument = t
		}
		if reflect.TypeOf(argument) != wanted {
			return value{}, refusal(name, values)
		}
		arguments[i] = reflect.ValueOf(argument)
	}
	return arena.FromGo(method.Call(arguments)[0].Interface()), nil
}
