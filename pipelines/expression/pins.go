package expression

import (
	"slices"
	"strings"

	"github.com/expr-lang/expr/ast"
)

// pins says, if ok, that a condition holds only in these namespaces and these collections of any database.
type pins struct {
	namespaces, collections []string
	ok                      bool
}

func pinsOf(node ast.Node) pins {
	n, ok := node.(*ast.BinaryNode)
	switch {
	case !ok:
	case connective(n) == '&':
		return pinsOf(n.Left).and(pinsOf(n.Right))
	case connective(n) == '|':
		return pinsOf(n.Left).or(pinsOf(n.Right))
	case n.Operator == "==":
		return pinned(n.Left, n.Right).and(pinned(n.Right, n.Left))
	case n.Operator == "in":
		if list, ok := n.Right.(*ast.ArrayNode); ok {
			return pinned(n.Left, list.Nodes...)
		}
	}
	return pins{}
}

func pinned(subject ast.Node, choices ...ast.Node) pins {
	var names []string
	for _, choice := range choices {
		text, ok := choice.(*ast.StringNode)
		if !ok {
			return pins{}
		}
		names = union(names, text.Value)
	}
	switch name, ok := subject.(*ast.IdentifierNode); {
	case ok && name.Value == "$namespace":
		return pins{namespaces: names, ok: true}
	case ok && name.Value == "$collection":
		return pins{collections: names, ok: true}
	}
	return pins{}
}

func (p pins) or(q pins) pins {
	if !p.ok || !q.ok {
		return pins{}
	}
	return pins{union(p.namespaces, q.namespaces...), union(p.collections, q.collections...), true}
}

func (p pins) and(q pins) pins {
	if !p.ok {
		return q
	}
	if !q.ok {
		return p
	}
	return pins{
		namespaces: slices.DeleteFunc(union(p.namespaces, q.namespaces...), func(namespace string) bool {
			return !p.allows(namespace) || !q.allows(namespace)
		}),
		collections: slices.DeleteFunc(p.collections, func(name string) bool { return !slices.Contains(q.collections, name) }),
		ok:          true,
	}
}

func (p pins) allows(namespace string) bool {
	_, collection, _ := strings.Cut(namespace, ".")
	return slices.Contains(p.namespaces, namespace) || slices.Contains(p.collections, collection)
}

func union(names []string, more ...string) []string {
	names = slices.Clone(names)
	for _, name := range more {
		if !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}
