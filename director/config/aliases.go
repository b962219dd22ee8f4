package config

import (
	"slices"

	"gopkg.in/yaml.v3"
)

// The limits of one file, once its aliases are expanded.
const (
	maxDepth         = 100
	maxNodes         = 500_000
	maxExpandedBytes = 4 * maxFileBytes
)

// expander copies YAML with its aliases and merge keys spelled out.
type expander struct {
	file         *file
	nodes, bytes int
	exceeded     bool
	problems     Problems
}

func (e *expander) expand(node *yaml.Node, depth int) *yaml.Node {
	e.nodes, e.bytes = e.nodes+1, e.bytes+len(node.Value)
	switch {
	case e.exceeded:
		return node
	case depth > maxDepth:
		return e.refuse(node, "this is nested more than %d levels deep; nest less, and let no alias stand within its own anchor", maxDepth)
	case e.nodes > maxNodes || e.bytes > maxExpandedBytes:
		return e.refuse(node, "with its aliases expanded, the file has more than %d values or %d MiB; use fewer aliases, or split the file", maxNodes, maxExpandedBytes>>20)
	case node.Kind == yaml.AliasNode:
		return e.expand(node.Alias, depth+1)
	}
	expanded := *node
	expanded.Content = make([]*yaml.Node, len(node.Content))
	for i, child := range node.Content {
		expanded.Content[i] = e.expand(child, depth+1)
	}
	if node.Kind == yaml.MappingNode && !e.exceeded {
		expanded.Content = e.merge(expanded.Content)
	}
	return &expanded
}

func (e *expander) refuse(node *yaml.Node, format string, args ...any) *yaml.Node {
	e.exceeded, e.problems = true, append(e.problems, e.file.problemAt(node, format, args...))
	return node
}

// merge returns a mapping's own pairs, and then those that its merge keys add.
func (e *expander) merge(pairs []*yaml.Node) []*yaml.Node {
	var merged, inherited []*yaml.Node
	seen := make(map[string]*yaml.Node, len(pairs)/2)
	for pair := range slices.Chunk(pairs, 2) {
		switch key, first := pair[0], seen[pair[0].Value]; {
		case key.ShortTag() == "!!merge":
			for _, source := range itemsOf(pair[1]) {
				if source.Kind != yaml.MappingNode {
					e.problems = append(e.problems, e.file.problemAt(key, "<< merges something that is not a mapping; give it an alias of keys and values"))
					continue
				}
				inherited = append(inherited, source.Content...)
			}
		case first != nil:
			e.problems = append(e.problems, e.file.problemAt(key, "%q is set twice, first on line %d; keep one", key.Value, first.Line))
		default:
			seen[key.Value], merged = key, append(merged, pair...)
		}
	}
	for pair := range slices.Chunk(inherited, 2) {
		if seen[pair[0].Value] == nil {
			seen[pair[0].Value], merged = pair[0], append(merged, pair...)
		}
	}
	return merged
}

// itemsOf returns the items of a list, for which one value may stand.
func itemsOf(node *yaml.Node) []*yaml.Node {
	switch {
	case node.Kind == yaml.SequenceNode:
		return node.Content
	case node.ShortTag() == "!!null":
		return nil
	}
	return []*yaml.Node{node}
}
