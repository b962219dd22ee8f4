package expression

import (
	"fmt"
	"slices"

	"github.com/expr-lang/expr/ast"

	"github.com/datastream-director/datastream/pipelines/document"
	"github.com/datastream-director/datastream/pipelines/item"
)

// loop is one run of a function that takes a predicate, such as filter. The first error ends it and stays in err.
type loop struct {
	it        *item.Item
	array     value
	extra     value // the third argument
	predicate func(*item.Item, ...value) (value, error)
	// index and current are the item at hand, and total is #acc.
	index          int
	current, total value
	err            error
}

func (c *compiler) loop(n *ast.BuiltinNode) evaluator {
	var body, extra ast.Node = &ast.PointerNode{}, nil
	if len(n.Arguments) > 1 {
		body = n.Arguments[1]
	}
	operands := []ast.Node{n.Arguments[0]}
	if len(n.Arguments) > 2 {
		extra = n.Arguments[2]
		operands = append(operands, extra)
	}
	accumulator := ""
	if n.Name == "reduce" {
		accumulator = "#acc"
	}
	// The operands lie on the stack while the predicate runs.
	c.variables = append(c.variables, make([]string, len(operands))...)
	predicate, finish := c.with(body, "#", "#index", accumulator), loopFor(n.Name)
	c.variables = c.variables[:len(c.variables)-len(operands)]
	return c.call(operands, func(it *item.Item, values []value) (value, error) {
		l := &loop{it: it, array: values[0], predicate: predicate}
		if l.array.Kind() != document.Array && !l.array.IsNil() {
			return value{}, fmt.Errorf("%s needs an array, not %s; test it with type() first", n.Name, l.array.Kind())
		}
		if extra != nil {
			l.extra = values[1]
		}
		return finish(l), l.err
	})
}

func loopFor(name string) func(*loop) value {
	switch name {
	case "all":
		return func(l *loop) value { return document.Boolean(l.count(false, 1) == 0) }
	case "any":
		return func(l *loop) value { return document.Boolean(l.count(true, 1) == 1) }
	case "none":
		return func(l *loop) value { return document.Boolean(l.count(true, 1) == 0) }
	case "one":
		return func(l *loop) value { return document.Boolean(l.count(true, 2) == 1) }
	case "count":
		return func(l *loop) value { return document.Int(l.count(true, -1)) }
	case "find", "findIndex", "findLast", "findLastIndex":
		return func(l *loop) value {
			return l.find(name == "findLast" || name == "findLastIndex", name == "findIndex" || name == "findLastIndex")
		}
	case "filter":
		return (*loop).filter
	case "map":
		return (*loop).transform
	case "sum":
		return (*loop).sum
	case "groupBy":
		return (*loop).group
	case "sortBy":
		return (*loop).sort
	}
	return (*loop).reduce
}

// results yields what the predicate gives for each item.
func (l *loop) results(yield func(value) bool) {
	for l.index, l.current = range l.array.Items {
		if result, ok := l.apply(); !ok || !yield(result) || l.err != nil {
			return
		}
	}
}

func (l *loop) apply() (result value, ok bool) {
	if l.err = l.it.Arena().Spend(stepCost); l.err == nil {
		result, l.err = l.predicate(l.it, l.current, document.Int(int64(l.index)), l.total)
	}
	return result, l.err == nil
}

func (l *loop) holds(result value) (holds bool) {
	holds, l.err = truth(result, nil)
	return holds
}

// count counts the items for which the predicate is as wanted, and stops at most.
func (l *loop) count(wanted bool, most int64) (n int64) {
	for result := range l.results {
		if l.holds(result) == wanted {
			if n++; n == most {
				break
			}
		}
	}
	return n
}

func (l *loop) find(last, position bool) value {
	found := document.Nil()
	for result := range l.results {
		if !l.holds(result) {
			continue
		}
		if found = l.current; position {
			found = document.Int(int64(l.index))
		}
		if !last {
			break
		}
	}
	return found
}

func (l *loop) filter() value {
	kept := l.it.Arena().Array()
	for result := range l.results {
		if l.holds(result) {
			kept.Add(l.current)
		}
	}
	return kept
}

func (l *loop) transform() value {
	results := l.it.Arena().Array()
	for result := range l.results {
		results.Add(result)
	}
	return results
}

func (l *loop) sum() value {
	total := document.Int(0)
	for result := range l.results {
		if !result.IsNil() {
			total, l.err = add(l.it, total, result)
		}
	}
	return total
}

func (l *loop) group() value {
	groups := l.it.Arena().Object()
	for result := range l.results {
		name := result.Text()
		if !groups.Field(name).Exists() {
			groups.Put(name, l.it.Arena().Array())
		}
		groups.Field(name).Add(l.current)
	}
	return groups
}

func (l *loop) sort() value {
	type entry struct{ key, item value }
	var entries []entry
	for result := range l.results {
		entries = append(entries, entry{result, l.current})
	}
	descending := l.extra.Text() == "desc"
	slices.SortStableFunc(entries, func(a, b entry) int {
		if descending {
			a, b = b, a
		}
		order, ok := document.Compare(a.key, b.key)
		if !ok {
			l.err = mismatch("sortBy", a.key, b.key)
		}
		return order
	})
	sorted := l.it.Arena().Array()
	for _, e := range entries {
		sorted.Add(e.item)
	}
	return sorted
}

func (l *loop) reduce() value {
	l.total = l.extra
	for l.index, l.current = range l.array.Items {
		if l.index == 0 && !l.extra.Exists() {
			l.total = l.current
			continue
		}
		result, ok := l.apply()
		if !ok {
			break
		}
		// A total that holds itself twice would double with each item at no cost, and explode when written.
		if l.total, l.err = result, l.it.Arena().Spend(result.Size()); l.err != nil {
			break
		}
	}
	return l.total
}
