package processors

import (
	"github.com/invopop/jsonschema"

	"github.com/datastream-director/datastream/plugins/settings"
)

// Table returns every processor, in the order of the reference.
func Table() []Declaration {
	return []Declaration{
		declareAppend(), declareBytes(), declareConvert(), declareCSV(), declareDate(), declareDissect(),
		declareDotExpander(), declareDrop(), declareFail(), declareFingerprint(), declareFlatten(), declareForeach(),
		declareGrok(), declareGsub(), declareHTMLStrip(), declareJoin(), declareJSON(), declareKeep(), declareKV(),
		declareLookup(), declareLowercase(), declareMask(), declarePipeline(), declareRemove(), declareRename(), declareScript(),
		declareSet(), declareSort(), declareSplit(), declareTrim(), declareUnwind(), declareUppercase(), declareURIParts(),
		declareURLDecode(),
	}
}

// Declaration is all that is known of a processor. Decoding, lint, the schema and the reference come from it.
type Declaration struct {
	Name    string
	Summary string
	Example Example
	// Own marks a processor that Elasticsearch lacks.
	Own bool
	// Differences lists what is deliberately unlike Elasticsearch.
	Differences []string

	schema func() *settings.Schema
	build  func(*builder)
}

// Schema returns the processor's own settings.
func (d Declaration) Schema() *settings.Schema { return d.schema() }

// CommonSchema returns the settings that every processor has.
func CommonSchema() *settings.Schema { return settings.SchemaOf[common]() }

// Example is shown in the reference and run as a test.
type Example struct {
	Settings string // YAML
	Input    string // JSON
	Output   string // a line of JSON for each record that comes out, or the error
}

// editor completes the declaration of a processor that changes documents.
func editor[S any](build func(S, *builder) edit, d Declaration) Declaration {
	return declare(d, func(s S, b *builder) { b.step.edit = build(s, b) })
}

// router completes the declaration of a processor that decides which records go on.
func router[S any](build func(S, *builder) flow, d Declaration) Declaration {
	return declare(d, func(s S, b *builder) { b.step.flow = build(s, b) })
}

func declare[S any](d Declaration, build func(S, *builder)) Declaration {
	d.schema = settings.SchemaOf[S]
	d.build = func(b *builder) {
		var s S
		b.decode(&s)
		build(s, b)
	}
	return d
}

func names(table []Declaration) []string {
	known := make([]string, len(table))
	for i, d := range table {
		known[i] = d.Name
	}
	return known
}

// Definitions returns the schemas to which List refers.
func Definitions(plugins []Plugin) jsonschema.Definitions {
	// The names are bounded by propertyNames, which editors read, and Compile reports an unknown one.
	entry := &settings.Schema{
		Type: "object", Properties: jsonschema.NewProperties(), PropertyNames: new(settings.Schema),
		MinProperties: new(uint64(1)), MaxProperties: new(uint64(1)),
	}
	definitions := jsonschema.Definitions{"processor": entry}
	for _, d := range tableWith(plugins) {
		schema, shared := d.Schema(), CommonSchema()
		for _, key := range settings.Keys(shared) {
			schema.Properties.Set(key, shared.Properties.Value(key))
		}
		definitions["processor-"+d.Name] = schema
		entry.Properties.Set(d.Name, &settings.Schema{Ref: "#/$defs/processor-" + d.Name, Description: d.Summary})
		entry.PropertyNames.Enum = append(entry.PropertyNames.Enum, d.Name)
	}
	return definitions
}
