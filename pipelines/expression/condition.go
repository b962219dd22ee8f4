package expression

import (
	"slices"

	"github.com/expr-lang/expr/ast"

	"github.com/datastream-director/datastream/pipelines/document"
	"github.com/datastream-director/datastream/pipelines/item"
	"github.com/datastream-director/datastream/plugins/settings"
)

// Condition is an expression that is true or false, and knows when metadata alone decides which. It is safe for
// concurrent use.
type Condition struct {
	source string
	root   *clause
	pins   pins
}

// clause is &&, || or ! over other clauses, or else a leaf that is evaluated whole.
type clause struct {
	operator    byte
	left, right *clause
	evaluate    evaluator
	reads       item.Reads
}

// Answer is the value of a condition in three-valued logic.
type Answer uint8

// The answers.
const (
	No Answer = iota
	Yes
	Unknown
)

func answer(holds bool) Answer {
	if holds {
		return Yes
	}
	return No
}

// CompileCondition returns a condition, which fails on every item if there are faults among the problems.
func CompileCondition(source string, scope *item.Scope) (*Condition, settings.Problems) {
	c := &compiler{scope: scope}
	node := c.parse(source)
	return &Condition{source, c.clause(node), pinsOf(node)}, c.problems
}

func (c *compiler) clause(node ast.Node) *clause {
	if n, ok := node.(*ast.UnaryNode); ok && (n.Operator == "!" || n.Operator == "not") {
		operand := c.clause(n.Node)
		return &clause{operator: '!', left: operand, reads: operand.reads}
	}
	if n, ok := node.(*ast.BinaryNode); ok && connective(n) != 0 {
		left, right := c.clause(n.Left), c.clause(n.Right)
		return &clause{operator: connective(n), left: left, right: right, reads: left.reads | right.reads}
	}
	if v, ok := literal(node); ok && v.Kind() != document.Bool {
		return &clause{evaluate: c.fault(node, `%s is not true or false; write a test like status == "live"`, node)}
	}
	c.reads = 0
	evaluate := c.compile(node)
	return &clause{evaluate: evaluate, reads: c.reads}
}

func connective(n *ast.BinaryNode) byte {
	switch n.Operator {
	case "&&", "and":
		return '&'
	case "||", "or":
		return '|'
	}
	return 0
}

// answer evaluates the leaves that read none of the unknown parts. A leaf that fails is Unknown too if any part
// is, since a leaf that was passed over may be its guard.
func (c *clause) answer(it *item.Item, unknown item.Reads) (Answer, error) {
	if c.operator == 0 {
		if c.reads&unknown != 0 {
			return Unknown, nil
		}
		holds, err := truth(c.evaluate(it))
		if err != nil && unknown != 0 {
			return Unknown, nil
		}
		return answer(holds), err
	}
	left, err := c.left.answer(it, unknown)
	decisive := answer(c.operator == '|')
	switch {
	case err != nil || c.operator == '!' && left == Unknown:
		return Unknown, err
	case c.operator == '!':
		return answer(left == No), nil
	case left == decisive:
		return left, nil
	}
	right, err := c.right.answer(it, unknown)
	if left == Unknown && right != decisive {
		return Unknown, err
	}
	return right, err
}

// Decide returns the answer, which is Unknown only for a record without a body, and whether metadata alone gave it.
func (c *Condition) Decide(it *item.Item) (a Answer, byMetadata bool, err error) {
	a, err = c.root.answer(it, it.Unknown()&c.root.reads)
	if byMetadata = a != Unknown; err == nil && !byMetadata && it.HasBody() {
		a, err = c.root.answer(it, 0)
	}
	if err != nil {
		return Unknown, false, &Error{c.source, err}
	}
	return a, byMetadata, nil
}

// Test says whether the item passes. A record without a body passes unless its metadata rules it out.
func (c *Condition) Test(it *item.Item) (item.Verdict, error) {
	it.Arena().Renew()
	switch a, byMetadata, err := c.Decide(it); {
	case a != No:
		return item.Passed, err
	case byMetadata:
		return item.Skipped, nil
	}
	return item.Excluded, nil
}

// Reads returns the parts of a record on which the answer depends.
func (c *Condition) Reads() item.Reads { return c.root.reads }

// Admits is false only if no record of the namespace can pass.
func (c *Condition) Admits(input, namespace string) bool {
	verdict, _ := c.Test(item.Probe(input, namespace))
	return verdict == item.Passed
}

// Pins reports whether a record can pass only if its namespace or its collection is among those returned.
func (c *Condition) Pins() (namespaces, collections []string, ok bool) {
	return slices.Clone(c.pins.namespaces), slices.Clone(c.pins.collections), c.pins.ok
}

// Error is the failure of a condition on one record.
type Error struct {
	Source string
	Err    error
}

func (e *Error) Error() string { return "if " + e.Source + ": " + e.Err.Error() }

func (e *Error) Unwrap() error { return e.Err }
