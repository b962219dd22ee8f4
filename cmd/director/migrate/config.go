package migrate

import (
	"fmt"
	"regexp"
	"strings"
)

// Config is director's config as it is being written.
type Config struct {
	// Director is the section of that name.
	Director *Node
	// Advice is what to do next, as sentences for the top of the file.
	Advice []string

	shared                             []*Node
	inputs, pipelines, targets, routes []*Node
	taken                              map[string]int
}

// Component is an input, a pipeline, a target or a route.
type Component struct {
	*Node
	// Name is unique within its section.
	Name string
}

// Properties returns the settings of an input or a target.
func (c Component) Properties() *Node {
	properties := c.At("properties")
	properties.block = true
	return properties
}

var notInName = regexp.MustCompile(`[^\pL\pN._]+`)

func (c *Config) add(section *[]*Node, noun, hint string) Component {
	name := strings.Trim(notInName.ReplaceAllString(variableInText.ReplaceAllString(hint, "$1"), "-"), "-._")
	if name = fmt.Sprintf("%.48s", name); name == "" {
		name = noun
	}
	for base := noun + " " + name; c.taken[noun+" "+name] > 0; {
		c.taken[base]++
		name = fmt.Sprint(base[len(noun)+1:], "-", c.taken[base])
	}
	c.taken[noun+" "+name] = 1
	component := Component{block().Text("name", name), name}
	*section = append(*section, component.Node)
	return component
}

func block() *Node {
	n := Mapping()
	n.block = true
	return n
}

// Input adds an input, with a name like the hint.
func (c *Config) Input(hint, kind string) Component {
	input := c.add(&c.inputs, "input", hint)
	input.Text("type", kind)
	return input
}

// Target adds a target whose properties start with those of base, which other targets may share.
func (c *Config) Target(hint, kind string, base *Node) Component {
	target := c.add(&c.targets, "target", hint)
	target.Text("type", kind).Set("pipelines", Mapping()) // which holds their place
	target.Properties().base = base
	return target
}

// Route adds a route.
func (c *Config) Route(hint string, inputs ...string) Component {
	route := c.add(&c.routes, "route", hint)
	route.Set("inputs", Strings(inputs...))
	return route
}

// Pipeline adds a pipeline and returns its name, alone in a list. That is empty if there are no steps.
func (c *Config) Pipeline(hint string, steps ...Step) []string {
	if len(steps) == 0 {
		return nil
	}
	pipeline, list := c.add(&c.pipelines, "pipeline", hint), Steps(steps...)
	list.block = true
	pipeline.Set("processors", list)
	return []string{pipeline.Name}
}

// share writes properties that several targets have under an anchor, and those of one target in its own place.
func (c *Config) share() {
	users := map[*Node]int{}
	for _, target := range c.targets {
		users[target.At("properties").base]++
	}
	for _, target := range c.targets {
		properties := target.At("properties")
		switch base := properties.base; {
		case base == nil || base.anchor != "":
		case users[base] > 1:
			c.shared = append(c.shared, base)
			base.anchor, base.block = "search"+strings.Repeat("_", len(c.shared)-1), true
		default:
			base.Merge(properties)
			properties.keys, properties.children, properties.base = base.keys, base.children, nil
		}
	}
}

// Step is a processor. Its Node holds its settings.
type Step struct {
	*Node
	// Entry is the item of the pipeline.
	Entry *Node
}

// NewStep returns a step with settings, given as keys and texts in turn. Empty texts are left out.
func NewStep(processor string, settings ...string) Step {
	s := Step{Mapping(), block()}
	s.Entry.Set(processor, s.Node)
	s.kept = true
	for i := 0; i < len(settings); i += 2 {
		s.Text(settings[i], settings[i+1])
	}
	return s
}

// With returns the step with one more setting.
func (s Step) With(key string, value *Node) Step {
	s.Set(key, value)
	return s
}

// Dispensable says that the step is to be left out and reported if lint refuses it.
func (s Step) Dispensable(origin *Setting) Step {
	s.Entry.origin, s.Entry.dispensable = origin, true
	return s
}

// Steps returns steps as a value, or nil if there are none.
func Steps(steps ...Step) *Node {
	if len(steps) == 0 {
		return nil
	}
	list := Sequence()
	for _, s := range steps {
		list.Append(s.Entry)
	}
	return list
}
