package config

import (
	"context"

	"github.com/invopop/jsonschema"

	"github.com/datastream-director/datastream/director/host"
	"github.com/datastream-director/datastream/pipelines"
	pb "github.com/datastream-director/datastream/plugins/proto"
	"github.com/datastream-director/datastream/plugins/settings"
)

// Described is a type of plugin, as it describes itself.
type Described struct {
	host.Entry
	Summary, Version string
	Schema           *settings.Schema
	Err              error
}

// Describe asks each plugin of a catalog what it is.
func Describe(ctx context.Context, catalog host.Catalog) []Described {
	ps := newPlugins(catalog)
	defer ps.close()
	for _, e := range catalog {
		ps.start(ctx, e)
	}
	all := make([]Described, len(catalog))
	for i, e := range catalog {
		p, err := ps.start(ctx, e)()
		if all[i] = (Described{Entry: e, Err: err}); err == nil {
			all[i].Summary, all[i].Version, all[i].Schema = p.Summary, p.Version, p.Schema
		}
	}
	return all
}

// Sections returns the schema of a file, with nothing said of any plugin's properties.
func Sections() *settings.Schema { return settings.SchemaOf[sections]() }

// Schema returns the JSON Schema of a whole file, for editors.
func Schema(plugins []Described) *settings.Schema {
	root := Sections()
	root.Version, root.Title = jsonschema.Version, "director"
	root.PatternProperties = map[string]*settings.Schema{"^x-": {Description: "Ignored, as a place for anchors."}}
	var external []pipelines.Plugin
	options := map[string]func() *settings.Schema{pb.KindInput: settings.SchemaOf[InputOptions], pb.KindTarget: settings.SchemaOf[TargetOptions]}
	for _, p := range plugins {
		if p.Err == nil && p.Kind == pb.KindProcessor {
			external = append(external, pipelines.Plugin{Name: p.Type, Summary: p.Summary, Schema: withOptions(p.Schema, settings.SchemaOf[pin]())})
		}
		if p.Err != nil || options[p.Kind] == nil {
			continue
		}
		item := root.Properties.Value(p.Kind + "s").Items
		typeName := item.Properties.Value("type")
		typeName.Examples = append(typeName.Examples, p.Type)
		when, then := &settings.Schema{Properties: jsonschema.NewProperties(), Required: []string{"type"}}, &settings.Schema{Properties: jsonschema.NewProperties()}
		when.Properties.Set("type", &settings.Schema{Const: p.Type})
		properties := withOptions(p.Schema, options[p.Kind]())
		properties.Description = p.Summary
		then.Properties.Set("properties", properties)
		item.AllOf = append(item.AllOf, &settings.Schema{If: when, Then: then})
	}
	root.Definitions = pipelines.Definitions(external...)
	loosen(root)
	return root
}

// loosen lets a schema take what Conform takes: a variable for any value, and one value for a list.
func loosen(s *settings.Schema) {
	if s == nil {
		return
	}
	for _, key := range settings.Keys(s) {
		loosen(s.Properties.Value(key))
	}
	for _, inner := range s.Definitions {
		loosen(inner)
	}
	for _, rule := range s.AllOf {
		loosen(rule.Then)
	}
	loosen(s.Items)
	if s.AdditionalProperties != jsonschema.FalseSchema {
		loosen(s.AdditionalProperties)
	}
	variable := &settings.Schema{Type: "string", Pattern: `\$(secret|file)?\{`}
	switch {
	case s.Type == "array" && s.Items != nil && s.Items.Type != "object" && s.Items.Ref == "":
		s.AnyOf, s.Type = []*settings.Schema{{Type: "array"}, s.Items}, ""
	case s.Type == "boolean" || s.Type == "integer" || s.Type == "number" || len(s.Enum) > 0:
		s.AnyOf, s.Type, s.Enum = []*settings.Schema{{Type: s.Type, Enum: s.Enum}, variable}, "", nil
	case s.Type == "string":
		s.AnyOf, s.Type = []*settings.Schema{{Type: "string"}, {Type: "number"}, {Type: "boolean"}}, ""
	}
}
