// Package processors declares the steps of pipelines, and compiles and runs them.
package processors

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"github.com/datastream-director/datastream/pipelines/document"
	"github.com/datastream-director/datastream/pipelines/expression"
	"github.com/datastream-director/datastream/pipelines/item"
	"github.com/datastream-director/datastream/pipelines/join"
	"github.com/datastream-director/datastream/plugins/settings"
)

// Spec is a pipeline as a config declares it.
type Spec struct {
	Name        string `json:"name" required:"true" doc:"The name by which inputs, routes, targets and other pipelines refer to it."`
	Description string `json:"description,omitempty" doc:"A note for readers."`
	Processors  List   `json:"processors,omitempty" doc:"The steps, in the order in which they run."`
}

// List is processors as conformed JSON.
type List []Entry

// Entry is one processor as conformed JSON: an object whose only key is the processor's name.
type Entry struct{ json.RawMessage }

// Schema implements settings.Describer.
func (List) Schema() *settings.Schema {
	return &settings.Schema{Type: "array", Items: Entry{}.Schema()}
}

// Schema implements settings.Describer.
func (Entry) Schema() *settings.Schema { return &settings.Schema{Ref: "#/$defs/processor"} }

// common holds the settings of every processor.
type common struct {
	If            *string `json:"if" doc:"A condition. The step runs only where it is true."`
	Description   string  `json:"description" doc:"A note for readers."`
	Tag           string  `json:"tag" doc:"A name for the step, which errors show."`
	IgnoreFailure bool    `json:"ignore_failure" doc:"Go on to the next step if this one fails."`
	OnFailure     List    `json:"on_failure" doc:"Processors to run if this one fails, after which the pipeline goes on."`
}

// Pipeline is a compiled Spec.
type Pipeline struct {
	Sequence
	name  string
	calls []string
	joins []join.Join
	files []File
}

// Joins returns the lookups of this pipeline and of those that it calls.
func (p *Pipeline) Joins() []join.Join { return slices.Clone(p.joins) }

// File is a file that a step has read, or has tried to.
type File struct{ Path, Content string }

// Files returns the files on which the pipeline's own steps depend.
func (p *Pipeline) Files() []File { return p.files }

// Calls returns the pipelines that this one calls.
func (p *Pipeline) Calls() []string { return slices.Clone(p.calls) }

// Compile returns the pipelines by name; of two with one name, the first. It notes in scope what they write.
func Compile(specs []Spec, scope *item.Scope, plugins []Plugin) (map[string]*Pipeline, settings.Problems) {
	c := &compiler{
		specs: specs, scope: scope, table: tableWith(plugins),
		compiled: make([]*Pipeline, len(specs)), problems: make([]settings.Problems, len(specs)),
	}
	pipelines := make(map[string]*Pipeline, len(specs))
	var problems settings.Problems
	for i, spec := range specs {
		if p := c.pipeline(i); pipelines[spec.Name] == nil {
			pipelines[spec.Name] = p
		}
		problems.Nest(settings.Item("", i), c.problems[i])
	}
	return pipelines, problems
}

type compiler struct {
	specs    []Spec
	scope    *item.Scope
	table    []Declaration
	compiled []*Pipeline
	problems []settings.Problems
	callers  []string // the pipelines whose compiling is under way
}

// pipeline compiles on first use, so that a caller knows the traits of what it calls.
func (c *compiler) pipeline(i int) *Pipeline {
	if c.compiled[i] == nil {
		p := &Pipeline{name: c.specs[i].Name}
		c.compiled[i], c.callers = p, append(c.callers, p.name)
		top := &builder{compiler: c, owner: p, found: &c.problems[i]}
		p.Sequence = top.sequence("processors", "", c.specs[i].Processors)
		if !p.Empty() {
			p.steps[0].first, p.steps[len(p.steps)-1].last = true, true
		}
		c.callers = c.callers[:len(c.callers)-1]
	}
	return c.compiled[i]
}

// sequence compiles the list at a key. Its steps are numbered from 1, after a prefix.
func (b *builder) sequence(key, prefix string, list List) Sequence {
	var s Sequence
	for i, entry := range list {
		s.Extend(b.entry(settings.Item(key, i), prefix+strconv.Itoa(i+1), entry))
	}
	return s
}

func (b *builder) entry(key, position string, entry Entry) Sequence {
	object := document.FromJSON([]byte(entry.RawMessage))
	if object.Kind() == document.Object && object.Len() == 0 {
		b.fault(key, "the step has no processor with settings; write it like drop: {} or remove: {field: name}")
	}
	var s Sequence
	for name, given := range object.Members {
		at := slices.IndexFunc(b.table, func(d Declaration) bool { return d.Name == name })
		switch field := settings.Join(key, name); {
		case slices.Contains(settings.Keys(CommonSchema()), name):
			b.fault(field, "%q stands beside the processor; indent it to be among the processor's settings", name)
		case at < 0:
			b.fault(field, "unknown processor %q; %s", name, settings.Suggest(name, names(b.table)))
		case !s.Empty():
			b.fault(field, "the step has a second processor, %s; start it with a dash, as a step of its own", name)
		case given.Kind() == document.Object:
			inner := &builder{
				compiler: b.compiler, owner: b.owner, found: b.found, field: settings.Join(b.field, field), given: given,
				step: &step{place: place{pipeline: b.owner.name, position: position, processor: name}},
			}
			inner.build(b.table[at])
			s = Sequence{inner.step.Traits, []*step{inner.step}}
		}
	}
	return s
}

func (b *builder) build(d Declaration) {
	s := b.step
	var shared common
	b.decode(&shared)
	s.tag, s.ignoreFailure = shared.Tag, shared.IgnoreFailure
	if d.build(b); s.edit != nil {
		s.Reads |= item.ReadsBody
	}
	s.onFailure = b.sequence("on_failure", s.position+".on_failure.", shared.OnFailure)
	s.include(s.onFailure.Traits)
	s.Excludes = s.Excludes || s.onFailure.Drops
	if shared.If != nil {
		var problems settings.Problems
		s.condition, problems = expression.CompileCondition(*shared.If, b.scope)
		b.report("if", problems)
		s.Reads |= s.condition.Reads()
		s.Excludes = s.Excludes || s.Drops && s.condition.Reads()&item.ReadsBody != 0
	}
}

// call returns the steps of the pipeline that the setting at key names.
func (b *builder) call(key, name string) Sequence {
	at := slices.IndexFunc(b.specs, func(spec Spec) bool { return spec.Name == name })
	if at < 0 {
		known := make([]string, len(b.specs))
		for i, spec := range b.specs {
			known[i] = spec.Name
		}
		b.refuse(key, "unknown pipeline %q; %s", name, settings.Suggest(name, known))
		return Sequence{}
	}
	if !slices.Contains(b.owner.calls, name) {
		b.owner.calls = append(b.owner.calls, name)
	}
	if first := slices.Index(b.callers, name); first >= 0 {
		b.refuse(key, "the pipelines call each other without end (%s > %s); remove one of the calls", strings.Join(b.callers[first:], " > "), name)
		return Sequence{}
	}
	called := b.pipeline(at)
	b.owner.joins = append(b.owner.joins, called.joins...)
	return called.Sequence
}
