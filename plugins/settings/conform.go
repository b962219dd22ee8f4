package settings

import (
	"cmp"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/invopop/jsonschema"
	"gopkg.in/yaml.v3"

	"github.com/datastream-director/datastream/plugins/rawbson"
)

// Conformer checks YAML against a schema and writes it as JSON of exactly that shape: defaults are filled in,
// quoted numbers are numbers, and one value stands for a list of one. Of JSON Schema it reads type, properties,
// required, additionalProperties, items, minItems, enum, minimum, maximum, format, default and local $ref.
//
// The YAML must be free of aliases and merge keys. After a problem the JSON is still well formed, with null
// in place of the faulty value.
type Conformer struct {
	// Dir is where relative paths start.
	Dir string
	// Visit, if set, is told of each value that was written in the YAML, before it is checked. It may change the
	// node. The key is nil for the root and for list items. Returning false leaves the value out, unchecked.
	Visit func(field string, key, value *yaml.Node, schema *Schema) bool

	definitions jsonschema.Definitions
	problems    Problems
	out         []byte
}

// Conform returns the JSON for node, which may be nil for settings that were left out.
func (c *Conformer) Conform(node *yaml.Node, schema *Schema) (json.RawMessage, Problems) {
	c.definitions, c.problems, c.out = schema.Definitions, nil, nil
	if node == nil || isNull(node) {
		node = &yaml.Node{Kind: yaml.MappingNode}
	}
	c.value("", nil, node, schema)
	return c.out, c.problems
}

// Parse decodes settings from YAML text, as director would. It suits tests.
func Parse[T any](text string) (T, Problems) {
	var value T
	data, problems := ConformText(text, SchemaOf[T]())
	if problems == nil {
		if err := json.Unmarshal(data, &value); err != nil {
			problems.Add("", "%v", err)
		}
	}
	return value, problems
}

// ConformText is Conform for YAML text.
func ConformText(text string, schema *Schema) (json.RawMessage, Problems) {
	var doc yaml.Node
	if err := yaml.Unmarshal([]byte(text), &doc); err != nil {
		return nil, Problems{{Message: err.Error()}}
	}
	var root *yaml.Node
	if len(doc.Content) > 0 {
		root = doc.Content[0]
	}
	return new(Conformer).Conform(root, schema)
}

func (c *Conformer) value(field string, key, node *yaml.Node, s *Schema) {
	if name, ok := strings.CutPrefix(s.Ref, "#/$defs/"); ok && c.definitions[name] != nil {
		s = c.definitions[name]
	}
	switch {
	case c.Visit != nil && node.Line > 0 && !c.Visit(field, key, node, s):
		c.out = append(c.out, "null"...)
	case s.Type == "object", s.Type == "" && s.Format == "" && node.Kind == yaml.MappingNode:
		c.mapping(field, node, s)
	case s.Type == "array", s.Type == "" && s.Format == "" && node.Kind == yaml.SequenceNode:
		c.list(field, node, s)
	case node.Kind != yaml.ScalarNode:
		c.refuse(field, "%s is %s; %s", label(field), kindOf(node), singleValueRemedy(node))
	default:
		c.scalar(field, node, s)
	}
}

func singleValueRemedy(node *yaml.Node) string {
	if node.Kind == yaml.MappingNode && node.Style&yaml.FlowStyle != 0 {
		return "write a single value, in quotes if it starts with {"
	}
	return "write a single value"
}

func (c *Conformer) refuse(field, format string, args ...any) {
	c.problems.Add(field, format, args...)
	c.out = append(c.out, "null"...)
}

func (c *Conformer) list(field string, node *yaml.Node, s *Schema) {
	items, schema := node.Content, s.Items
	if node.Kind != yaml.SequenceNode {
		items = []*yaml.Node{node}
	}
	if schema == nil {
		schema = &Schema{}
	}
	if s.MinItems != nil && uint64(len(items)) < *s.MinItems {
		c.problems.Add(field, "%s has %d items; list at least %d", label(field), len(items), *s.MinItems)
	}
	c.out = append(c.out, '[')
	for i, item := range items {
		c.separate()
		c.value(Item(field, i), nil, item, schema)
	}
	c.out = append(c.out, ']')
}

func (c *Conformer) mapping(field string, node *yaml.Node, s *Schema) {
	if node.Kind != yaml.MappingNode {
		c.refuse(field, "%s is %s; write it as keys and values", label(field), kindOf(node))
		return
	}
	c.out = append(c.out, '{')
	settled := make(map[string]bool, len(node.Content)/2)
	var last *Schema
	for pair := range slices.Chunk(node.Content, 2) {
		key, value := pair[0], pair[1]
		schema := propertySchema(s, key.Value)
		last = cmp.Or(schema, last)
		switch {
		case schema == nil:
			c.unknown(field, key, s, settled, isNull(value) && last != nil && (last.Format == FormatSecret || last.Format == FormatURI))
		case isNull(value) && (schema.Type != "" || schema.Format != "" || schema.Ref != ""):
			// A key with nothing after it is unset.
		default:
			settled[key.Value] = true
			c.member(key.Value)
			c.value(Join(field, key.Value), key, value, schema)
		}
	}
	for _, name := range Keys(s) {
		if !settled[name] {
			c.absent(field, name, s)
		}
	}
	c.out = append(c.out, '}')
}

// unknown reports a key. One that is a slip for a required key is not reported again as missing. One that may hold
// some of a value, and so of a secret, is not quoted.
func (c *Conformer) unknown(field string, key *yaml.Node, s *Schema, settled map[string]bool, trailsSecret bool) {
	if c.Visit != nil {
		c.Visit(Join(field, key.Value), key, &yaml.Node{Kind: yaml.ScalarNode, Line: key.Line, Column: key.Column}, &Schema{})
	}
	if end := strings.IndexAny(key.Value, ":= "); end > 0 && propertySchema(s, key.Value[:end]) != nil {
		c.problems.Add(Join(field, key.Value), "%q runs into its value; put a colon and a space between them", key.Value[:end])
		return
	} else if trailsSecret {
		c.problems.Add(Join(field, key.Value), "this is no known field, and has no value; if it belongs to the value before it, put all of that in quotes")
		return
	}
	remedy := Suggest(key.Value, Keys(s))
	c.problems.Add(Join(field, key.Value), "unknown field %q; %s", key.Value, remedy)
	for _, name := range s.Required {
		if remedy == fmt.Sprintf("did you mean %q?", name) {
			settled[name] = true
		}
	}
}

// absent fills in the default of a property, or reports it missing.
func (c *Conformer) absent(field, name string, parent *Schema) {
	s := parent.Properties.Value(name)
	var node yaml.Node
	switch {
	case slices.Contains(parent.Required, name):
		c.problems.Add(field, "%q is missing; add it%s", name, hint(s))
		return
	case s.Default != nil:
		if err := node.Encode(s.Default); err != nil {
			return
		}
	case s.Type == "object" && len(s.Required) == 0 && hasDefaults(s):
		node.Kind = yaml.MappingNode
	default:
		return
	}
	visit := c.Visit
	c.Visit = nil
	c.member(name)
	c.value(Join(field, name), nil, &node, s)
	c.Visit = visit
}

func hasDefaults(s *Schema) bool {
	return slices.ContainsFunc(Keys(s), func(name string) bool {
		property := s.Properties.Value(name)
		return property.Default != nil || hasDefaults(property)
	})
}

// hint returns the first sentence of a description, to follow a remedy.
func hint(s *Schema) string {
	sentence, _, _ := strings.Cut(s.Description, ". ")
	if sentence == "" {
		return ""
	}
	return " (" + strings.TrimSuffix(strings.ReplaceAll(sentence, "`", ""), ".") + ")"
}

// propertySchema returns nil for a key that the schema does not allow.
func propertySchema(s *Schema, name string) *Schema {
	if s.Properties != nil {
		if property, ok := s.Properties.Get(name); ok {
			return property
		}
	}
	switch {
	case s.AdditionalProperties == nil:
		return &Schema{}
	case reflect.DeepEqual(s.AdditionalProperties, jsonschema.FalseSchema):
		return nil
	}
	return s.AdditionalProperties
}

func (c *Conformer) member(name string) {
	c.separate()
	c.out = append(rawbson.AppendQuoted(c.out, []byte(name)), ':')
}

func (c *Conformer) separate() {
	if last := c.out[len(c.out)-1]; last != '{' && last != '[' {
		c.out = append(c.out, ',')
	}
}

func isNull(node *yaml.Node) bool { return node.Kind == yaml.ScalarNode && node.ShortTag() == "!!null" }

func kindOf(node *yaml.Node) string {
	switch {
	case node.Kind == yaml.MappingNode:
		return "a mapping"
	case node.Kind == yaml.SequenceNode:
		return "a list"
	case isNull(node):
		return "empty"
	}
	return "a single value"
}

// label names a field in a message.
func label(field string) string {
	parts := strings.Split(field, ".")
	last := parts[len(parts)-1]
	switch {
	case field == "":
		return "this"
	case strings.Trim(last, "0123456789") != "" || len(parts) == 1:
		return last
	}
	return "an item of " + parts[len(parts)-2]
}
