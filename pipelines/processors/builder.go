package processors

import (
	"encoding/json"

	"github.com/datastream-director/datastream/pipelines/document"
	"github.com/datastream-director/datastream/pipelines/item"
	"github.com/datastream-director/datastream/plugins/settings"
)

// builder turns the settings of one processor into a step, and collects their problems. What it returns after a
// fault is harmless, so that building goes on to find the next.
type builder struct {
	*compiler
	owner *Pipeline
	found *settings.Problems
	field string         // of the settings, within the pipeline
	given document.Value // the settings as JSON
	step  *step
}

func (b *builder) decode(into any) {
	if err := json.Unmarshal([]byte(b.given.Text()), into); err != nil {
		b.fault("", "the settings cannot be read (%v); correct them", err)
	}
}

func (b *builder) fault(key, format string, args ...any) {
	b.found.Add(settings.Join(b.field, key), format, args...)
}

// refuse is fault for the value of a setting. It is silent if there is none, as that has been reported.
func (b *builder) refuse(key, format string, args ...any) {
	if b.has(key) {
		b.fault(key, format, args...)
	}
}

func (b *builder) has(key string) bool { return !document.Path(key).Get(b.given).IsNil() }

func (b *builder) report(key string, problems settings.Problems) {
	b.found.Nest(settings.Join(b.field, key), problems)
}

// source returns a field that the step reads.
func (b *builder) source(key, name string) item.Field {
	field, err := item.ParseField(name)
	if err != nil {
		b.refuse(key, "%v", err)
		return item.BodyField("invalid")
	}
	b.step.Reads |= b.scope.Reads(field)
	return field
}

// target returns a field that the step writes.
func (b *builder) target(key, name string) item.Field {
	field := b.source(key, name)
	if !field.Writable() {
		b.refuse(key, "%s cannot be changed; write to a field of the document, or to $meta.name for use in a template", name)
		return item.BodyField("invalid")
	}
	b.scope.Write(field)
	b.step.Steers = b.step.Steers || field.InAddress()
	return field
}
