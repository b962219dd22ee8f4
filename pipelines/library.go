package pipelines

import (
	"github.com/datastream-director/datastream/pipelines/expression"
	"github.com/datastream-director/datastream/pipelines/item"
	"github.com/datastream-director/datastream/pipelines/join"
	"github.com/datastream-director/datastream/pipelines/processors"
	"github.com/datastream-director/datastream/plugins/settings"
)

// Library holds the compiled pipelines of a config.
type Library struct {
	scope     item.Scope
	pipelines map[string]*processors.Pipeline
}

// Compile reports every problem, at a field such as 2.processors.0.set.expr, and returns a library even so. It
// is silent about null and missing values, which settings.Conformer has reported.
func Compile(specs []Spec, plugins ...Plugin) (*Library, settings.Problems) {
	l := new(Library)
	var problems settings.Problems
	if l.pipelines, problems = processors.Compile(specs, &l.scope, plugins); l.scope.WritesMeta() {
		// Only now is it known which names in $meta depend on the body.
		l.pipelines, problems = processors.Compile(specs, &l.scope, plugins)
	}
	return l, problems
}

// Calls returns the pipelines that the named one calls.
func (l *Library) Calls(name string) []string {
	if p := l.pipelines[name]; p != nil {
		return p.Calls()
	}
	return nil
}

// Files returns the files that the named pipeline's own steps have read.
func (l *Library) Files(name string) []processors.File {
	if p := l.pipelines[name]; p != nil {
		return p.Files()
	}
	return nil
}

// Condition compiles the `if` of a route.
func (l *Library) Condition(source string) (*Condition, settings.Problems) {
	return expression.CompileCondition(source, &l.scope)
}

// Template compiles text with placeholders.
func (l *Library) Template(source string) (*Template, settings.Problems) {
	return expression.CompileTemplate(source, &l.scope)
}

// Chain returns the known pipelines among names, in order, followed by a field format: "", "ecs" or "ocsf".
func (l *Library) Chain(names []string, fieldFormat string) *Chain {
	c := new(Chain)
	for _, name := range names {
		if p := l.pipelines[name]; p != nil {
			c.steps.Extend(p.Sequence)
			c.joins = append(c.joins, p.Joins()...)
		}
	}
	c.steps.Extend(processors.FieldFormat(fieldFormat))
	return c
}

// Chain is pipelines that run one after another.
type Chain struct {
	steps processors.Sequence
	joins []join.Join
}

// Joins returns the lookups among the steps.
func (c *Chain) Joins() []join.Join { return c.joins }

// Run appends what comes out, which is several items after an unwind. If nothing does, the verdict says why. An
// error names the pipeline and the step, and leaves out as it was.
//
// A record without a body meets only the drop and fail steps that its metadata selects.
func (c *Chain) Run(it *Item, out []*Item) ([]*Item, Verdict, error) {
	it.Arena().Renew()
	return c.steps.Run(it, out)
}

// Empty reports whether the chain has no steps.
func (c *Chain) Empty() bool { return c.steps.Empty() }

// Reads returns the parts of a record on which the outcome depends.
func (c *Chain) Reads() Reads { return c.steps.Reads }

// Excludes reports whether the chain may drop a record because of its body.
func (c *Chain) Excludes() bool { return c.steps.Excludes }

// Splits reports whether the chain may turn one record into several.
func (c *Chain) Splits() bool { return c.steps.Splits }

// Steers reports whether the chain may choose a record's address, in $meta.address.
func (c *Chain) Steers() bool { return c.steps.Steers }

// Admits is false only if the chain skips every record of the namespace.
func (c *Chain) Admits(input, namespace string) bool {
	_, verdict, _ := c.Run(item.Probe(input, namespace), nil)
	return verdict == Passed
}
