package migrate

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"gopkg.in/yaml.v3"
)

// Node is a value in the config that comes out. Nil and an empty mapping are left out.
type Node struct {
	kind     yaml.Kind
	tag      string
	value    string
	keys     []string
	children []*Node

	origin      *Setting
	remark      string
	anchor      string
	base        *Node // whose keys are merged into this one's
	block       bool  // is never written on one line
	kept        bool  // is written even if it is empty
	dispensable bool
}

// String returns text, which stays text whatever it holds, apart from the variables of a setting.
func String(text string) *Node { return reference(spell(text)) }

func reference(spelled string) *Node {
	return &Node{kind: yaml.ScalarNode, tag: "!!str", value: spelled}
}

// Bool returns a switch.
func Bool(on bool) *Node { return &Node{kind: yaml.ScalarNode, value: strconv.FormatBool(on)} }

// Int returns a number.
func Int(n int64) *Node { return &Node{kind: yaml.ScalarNode, value: strconv.FormatInt(n, 10)} }

// Sequence returns a list.
func Sequence(items ...*Node) *Node { return (&Node{kind: yaml.SequenceNode}).Append(items...) }

// Strings returns a list of texts, or nil if there are none.
func Strings(texts ...string) *Node {
	if len(texts) == 0 {
		return nil
	}
	list := Sequence()
	for _, text := range texts {
		list.Append(String(text))
	}
	return list
}

// Mapping returns an empty mapping.
func Mapping() *Node { return &Node{kind: yaml.MappingNode} }

// ParseJSON returns a value that is given as JSON, with its keys in their order.
func ParseJSON(text string) (*Node, error) {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	return decodeJSON(decoder, 0)
}

func decodeJSON(decoder *json.Decoder, depth int) (*Node, error) {
	token, err := decoder.Token()
	if depth > 2*MaxDepth {
		err = fmt.Errorf("it is nested more than %d levels deep", 2*MaxDepth)
	}
	var n *Node
	switch text, isText := token.(string); {
	case err != nil:
		return nil, err
	case isText:
		return String(text), nil
	case token == nil:
		return &Node{kind: yaml.ScalarNode, value: "null"}, nil
	case token == json.Delim('['):
		n = Sequence()
	case token == json.Delim('{'):
		n = &Node{kind: yaml.MappingNode, kept: true}
	default:
		return &Node{kind: yaml.ScalarNode, value: fmt.Sprint(token)}, nil
	}
	for decoder.More() {
		if n.kind == yaml.MappingNode {
			key, _ := decoder.Token() // a fault shows again in the value
			n.keys = append(n.keys, fmt.Sprint(key))
		}
		child, err := decodeJSON(decoder, depth+1)
		if err != nil {
			return nil, err
		}
		n.Append(child)
	}
	_, err = decoder.Token()
	return n, err
}

// Append adds items to a list.
func (n *Node) Append(items ...*Node) *Node {
	n.children = append(n.children, items...)
	return n
}

// At returns the mapping at a dotted path, and makes it if it is missing.
func (n *Node) At(path string) *Node {
	for key := range strings.SplitSeq(path, ".") {
		if !slices.Contains(n.keys, key) {
			n.Put(key, Mapping())
		}
		n = n.children[slices.Index(n.keys, key)]
	}
	return n
}

// Set writes a value at a dotted path, unless it is nil.
func (n *Node) Set(path string, value *Node) *Node {
	if dot := strings.LastIndexByte(path, '.'); dot >= 0 && value != nil {
		n.At(path[:dot]).Put(path[dot+1:], value)
		return n
	}
	return n.Put(path, value)
}

// Put is Set for a key that may hold dots.
func (n *Node) Put(key string, value *Node) *Node {
	if i := slices.Index(n.keys, key); value != nil && i >= 0 {
		n.children[i] = value
	} else if value != nil {
		n.keys, n.children = append(n.keys, key), append(n.children, value)
	}
	return n
}

// Merge puts each of another mapping's members.
func (n *Node) Merge(other *Node) *Node {
	for i, key := range other.keys {
		n.Put(key, other.children[i])
	}
	return n
}

// Text sets text, unless it is empty.
func (n *Node) Text(path, text string) *Node {
	if text == "" {
		return n
	}
	return n.Set(path, String(text))
}

// Flag sets a switch that is off by default, if it is on.
func (n *Node) Flag(path string, on bool) *Node {
	if !on {
		return n
	}
	return n.Set(path, Bool(true))
}

// Has reports whether a mapping has a key.
func (n *Node) Has(key string) bool { return slices.Contains(n.keys, key) }

// From notes the setting that the value comes from, at which lint's faults are reported.
func (n *Node) From(s *Setting) *Node {
	n.origin = s
	return n
}

// Remark puts a comment above the value.
func (n *Node) Remark(text string) *Node {
	n.remark = oneLine(text)
	return n
}

func (n *Node) absent() bool {
	return n.kind == 0 || n.kind == yaml.MappingNode && n.base == nil && !n.kept && !slices.ContainsFunc(n.children, func(c *Node) bool { return !c.absent() })
}

// fits reports whether the value can be written on what is left of a line, and takes its share.
func (n *Node) fits(room *int) bool {
	*room -= len(n.value) + len(strings.Join(n.keys, ": ")) + len(", ")
	return *room >= 0 && !strings.Contains(n.value, "\n") && !slices.ContainsFunc(n.children, func(c *Node) bool { return c.remark != "" || !c.fits(room) })
}

// trail is the way from the top of the config to a value.
type trail struct {
	origin *Setting
	step   *Node
}

// yaml returns the value for the encoder, and notes each part's trail.
func (n *Node) yaml(t trail, trails map[*yaml.Node]trail) *yaml.Node {
	out := &yaml.Node{Kind: n.kind, Tag: n.tag, Value: n.value, Anchor: n.anchor}
	if n.origin != nil {
		t.origin = n.origin
	}
	if n.dispensable && t.step == nil {
		t.step = n
	}
	trails[out] = t
	switch room := 96; {
	case n.kind != yaml.ScalarNode && !n.block && n.fits(&room):
		out.Style = yaml.FlowStyle
	case strings.Contains(n.value, "\n") && unicode.IsSpace([]rune(n.value)[0]): // which the encoder would indent wrongly
		out.Style = yaml.DoubleQuotedStyle
	}
	if n.base != nil {
		out.Content = []*yaml.Node{{Kind: yaml.ScalarNode, Value: "<<"}, {Kind: yaml.AliasNode, Value: n.base.anchor}}
	}
	for i, child := range n.children {
		if child.absent() {
			continue
		}
		first := len(out.Content)
		if n.kind == yaml.MappingNode {
			out.Content = append(out.Content, &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: n.keys[i]})
		}
		out.Content = append(out.Content, child.yaml(t, trails))
		out.Content[first].HeadComment = child.remark
	}
	return out
}
