// Package expression compiles expressions, conditions and templates.
//
// The syntax and the functions are expr's. Its tree is compiled here to closures over raw values, and not for its
// own machine, which would box each value that it reads and lose the type of one that it passes on.
package expression

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/file"
	"github.com/expr-lang/expr/parser"

	"github.com/datastream-director/datastream/pipelines/document"
	"github.com/datastream-director/datastream/pipelines/item"
	"github.com/datastream-director/datastream/plugins/settings"
)

type (
	value = document.Value
	// evaluator computes one node of the tree.
	evaluator func(*item.Item) (value, error)
)

// Expression computes a value from an item. It is safe for concurrent use.
type Expression struct {
	evaluate evaluator
	reads    item.Reads
}

// Compile returns an expression, which fails on every item if there are faults among the problems.
func Compile(source string, scope *item.Scope) (*Expression, settings.Problems) {
	c := &compiler{scope: scope}
	evaluate := c.compile(c.parse(source))
	return &Expression{evaluate, c.reads}, c.problems
}

// Evaluate returns a value that may share memory with the item.
func (e *Expression) Evaluate(it *item.Item) (document.Value, error) { return e.evaluate(it) }

// Reads returns the parts of a record on which the value depends.
func (e *Expression) Reads() item.Reads { return e.reads }

type compiler struct {
	scope     *item.Scope
	reads     item.Reads
	variables []string // as they lie on the item's stack
	problems  settings.Problems
}

var errInvalid = errors.New("the expression is invalid; run director lint")

func invalid(*item.Item) (value, error) { return value{}, errInvalid }

func constant(v value) evaluator { return func(*item.Item) (value, error) { return v, nil } }

// parse returns nil after a fault.
func (c *compiler) parse(source string) ast.Node {
	if strings.TrimSpace(source) == "" {
		c.problems.Add("", `the expression is empty; write one like status == "live"`)
		return nil
	}
	tree, err := parser.Parse(source)
	if err == nil {
		return tree.Node
	}
	problem := settings.Problem{Message: err.Error()}
	if fault, ok := errors.AsType[*file.Error](err); ok {
		problem = settings.Problem{Message: fault.Message, Offset: fault.From}
	}
	switch {
	case strings.Contains(problem.Message, `Operator("=")`):
		problem.Message = `"=" does not compare; write ==`
	case strings.HasSuffix(problem.Message, "EOF"):
		problem.Message, problem.Offset = "the expression ends too early; complete it", len([]rune(source))
	default:
		problem.Message += "; correct the expression"
	}
	c.problems = append(c.problems, problem)
	return nil
}

func (c *compiler) fault(at ast.Node, format string, args ...any) evaluator {
	c.problems = append(c.problems, settings.Problem{Message: fmt.Sprintf(format, args...), Offset: at.Location().From})
	return invalid
}

func (c *compiler) compile(node ast.Node) evaluator {
	if v, ok := literal(node); ok {
		return constant(v)
	}
	if name, root, ok := c.fieldName(node); ok {
		return c.field(name, root)
	}
	switch n := node.(type) {
	case nil:
		return invalid
	case *ast.IdentifierNode:
		return c.variable(n, n.Value)
	case *ast.PointerNode:
		return c.variable(n, "#"+n.Name)
	case *ast.ChainNode:
		return c.compile(n.Node)
	case *ast.PredicateNode:
		return c.compile(n.Node)
	case *ast.UnaryNode:
		return c.unary(n)
	case *ast.BinaryNode:
		return c.binary(n)
	case *ast.MemberNode:
		return both(c.compile(n.Node), c.compile(n.Property), member)
	case *ast.SliceNode:
		return c.slice(n)
	case *ast.BuiltinNode:
		return c.builtin(n)
	case *ast.CallNode:
		return c.method(n)
	case *ast.ConditionalNode:
		return c.conditional(n)
	case *ast.VariableDeclaratorNode:
		return c.let(n)
	case *ast.SequenceNode:
		return c.call(n.Nodes, func(_ *item.Item, values []value) (value, error) { return values[len(values)-1], nil })
	case *ast.ArrayNode:
		return c.call(n.Nodes, makeArray)
	case *ast.MapNode:
		return c.object(n)
	}
	return c.fault(node, "%s is not supported; write text, a number, a list or a mapping", node)
}

// literal returns the value of a node that is the same for every item, and is never edited in place.
func literal(node ast.Node) (value, bool) {
	switch n := node.(type) {
	case *ast.NilNode:
		return document.Nil(), true
	case *ast.IdentifierNode:
		return document.Nil(), n.Value == "null"
	case *ast.BoolNode:
		return document.Boolean(n.Value), true
	case *ast.IntegerNode:
		return document.Int(int64(n.Value)), true
	case *ast.FloatNode:
		return document.Float(n.Value), true
	case *ast.StringNode:
		return document.Text(n.Value), true
	case *ast.ArrayNode:
		array := new(document.Arena).Array()
		for _, node := range n.Nodes {
			v, ok := literal(node)
			if !ok {
				return value{}, false
			}
			array.Add(v)
		}
		return array, true
	}
	return value{}, false
}

// fieldName returns the dotted name that a chain of member accesses spells, and the identifier that starts it.
func (c *compiler) fieldName(node ast.Node) (name string, root ast.Node, ok bool) {
	switch n := node.(type) {
	case *ast.IdentifierNode:
		return n.Value, n, !slices.Contains(c.variables, n.Value)
	case *ast.ChainNode:
		return c.fieldName(n.Node)
	case *ast.MemberNode:
		// A quoted name with dots in it asks for exactly that key.
		if step, ok := n.Property.(*ast.StringNode); ok && step.Value != "" && !strings.Contains(step.Value, ".") {
			name, root, ok = c.fieldName(n.Node)
			return name + "." + step.Value, root, ok
		}
	}
	return "", nil, false
}

func (c *compiler) field(name string, root ast.Node) evaluator {
	field, err := item.ParseField(name)
	if err != nil {
		return c.fault(root, "%v", err)
	}
	if rest, ok := strings.CutPrefix(name, "ctx."); ok {
		c.fault(root, "ctx is read as a field of that name; write %s, or $doc.%s if there is such a field", rest, name)
		c.problems[len(c.problems)-1].Warning = true
	}
	c.reads |= c.scope.Reads(field)
	return func(it *item.Item) (value, error) { return field.Get(it), nil }
}

// variable finds its value by its distance from the top of the stack, which the nesting of the source fixes.
func (c *compiler) variable(node ast.Node, name string) evaluator {
	for i, known := range slices.Backward(c.variables) {
		if known == name {
			distance := len(c.variables) - i
			return func(it *item.Item) (value, error) {
				stack := *it.Stack()
				return stack[len(stack)-distance], nil
			}
		}
	}
	return c.fault(node, "%s is not known here; use #, #index, or #acc within reduce", name)
}

// with compiles a node that sees more variables.
func (c *compiler) with(node ast.Node, names ...string) func(*item.Item, ...value) (value, error) {
	c.variables = append(c.variables, names...)
	body := c.compile(node)
	c.variables = c.variables[:len(c.variables)-len(names)]
	return func(it *item.Item, values ...value) (value, error) {
		stack := it.Stack()
		height := len(*stack)
		*stack = append(*stack, values...)
		v, err := body(it)
		*stack = (*stack)[:height]
		return v, err
	}
}

func (c *compiler) let(n *ast.VariableDeclaratorNode) evaluator {
	bound, body := c.compile(n.Value), c.with(n.Expr, n.Name)
	return func(it *item.Item) (value, error) {
		v, err := bound(it)
		if err != nil {
			return v, err
		}
		return body(it, v)
	}
}

// call evaluates nodes onto the stack, and hands their values to f.
func (c *compiler) call(nodes []ast.Node, f func(*item.Item, []value) (value, error)) evaluator {
	arguments := make([]evaluator, len(nodes))
	for i, node := range nodes {
		arguments[i] = c.compile(node)
		c.variables = append(c.variables, "")
	}
	c.variables = c.variables[:len(c.variables)-len(nodes)]
	return func(it *item.Item) (value, error) {
		stack := it.Stack()
		height := len(*stack)
		defer func() { *stack = (*stack)[:height] }()
		for _, argument := range arguments {
			v, err := argument(it)
			if err != nil {
				return v, err
			}
			*stack = append(*stack, v)
		}
		return f(it, (*stack)[height:])
	}
}

func (c *compiler) conditional(n *ast.ConditionalNode) evaluator {
	test, yes, no := c.compile(n.Cond), c.compile(n.Exp1), c.compile(n.Exp2)
	if n.Cond == n.Exp1 { // a ?: b
		return orElse(test, no, func(v value) bool { return v.IsNil() || v.Kind() == document.Bool && !v.IsTrue() })
	}
	return func(it *item.Item) (value, error) {
		switch holds, err := truth(test(it)); {
		case err != nil:
			return value{}, err
		case holds:
			return yes(it)
		}
		return no(it)
	}
}

func makeArray(it *item.Item, values []value) (value, error) {
	array := it.Arena().Array()
	for _, v := range values {
		array.Add(v)
	}
	return array, nil
}

func (c *compiler) object(n *ast.MapNode) evaluator {
	var nodes []ast.Node
	for _, node := range n.Pairs {
		pair := node.(*ast.PairNode)
		nodes = append(nodes, pair.Key, pair.Value)
	}
	return c.call(nodes, func(it *item.Item, values []value) (value, error) {
		object := it.Arena().Object()
		for pair := range slices.Chunk(values, 2) {
			object.Put(pair[0].Text(), pair[1])
		}
		return object, nil
	})
}
