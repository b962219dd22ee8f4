// Package pipelines compiles the conditions, templates and processors of a config, and runs them on records.
//
// All that is compiled is safe for concurrent use. Each goroutine brings a Workspace, which turns a record into
// an Item: its raw bytes, with edits noted beside them until Finish splices them in.
package pipelines

import (
	"github.com/invopop/jsonschema"

	"github.com/datastream-director/datastream/pipelines/expression"
	"github.com/datastream-director/datastream/pipelines/item"
	"github.com/datastream-director/datastream/pipelines/processors"
)

type (
	// Spec is a pipeline as a config declares it.
	Spec = processors.Spec
	// Processors is a list of processors, as conformed JSON.
	Processors = processors.List
	// Plugin is a type of processor that runs outside this package.
	Plugin = processors.Plugin
	// Workspace is the reusable memory of one goroutine.
	Workspace = item.Workspace
	// Item is a record with the edits made to it so far.
	Item = item.Item
	// Watcher is shown each step at work.
	Watcher = item.Watcher
	// Step says where a step stands in the config.
	Step = item.Step
	// Reads is a set of the parts of a record.
	Reads = item.Reads
	// Verdict says whether a record goes on, and if not, why.
	Verdict = item.Verdict
	// Condition is an expression that is true or false.
	Condition = expression.Condition
	// Template is text with placeholders.
	Template = expression.Template
	// MissingFieldError reports a placeholder that has no value.
	MissingFieldError = expression.MissingFieldError
)

// The parts of a record. The clock, and a name in $meta that any pipeline writes, count as the body.
const (
	ReadsBody       = item.ReadsBody
	ReadsKey        = item.ReadsKey
	ReadsTypedKey   = item.ReadsTypedKey
	ReadsNamespace  = item.ReadsNamespace
	ReadsDatabase   = item.ReadsDatabase
	ReadsCollection = item.ReadsCollection
	ReadsInput      = item.ReadsInput
	ReadsOp         = item.ReadsOp
	ReadsTime       = item.ReadsTime
	ReadsMeta       = item.ReadsMeta
	ReadsBefore     = item.ReadsBefore
	ReadsChanged    = item.ReadsChanged
)

// The verdicts.
const (
	Passed   = item.Passed
	Skipped  = item.Skipped  // by metadata alone: the target is left as it is
	Excluded = item.Excluded // by the body: what was written for the record earlier must go
)

// NewWorkspace returns a workspace for the records of the named input.
func NewWorkspace(input string) *Workspace { return item.NewWorkspace(input) }

// Definitions returns the $defs to which the schema of Processors refers.
func Definitions(plugins ...Plugin) jsonschema.Definitions { return processors.Definitions(plugins) }
