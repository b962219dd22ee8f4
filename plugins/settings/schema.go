package settings

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"

	"github.com/invopop/jsonschema"
	"gopkg.in/yaml.v3"
)

// Schema is a JSON Schema.
type Schema = jsonschema.Schema

// Describer is a type that knows its own schema. It must return a new one each time.
type Describer interface{ Schema() *Schema }

// SchemaOf returns the schema of a settings struct. It panics on a type that settings cannot have.
func SchemaOf[T any]() *Schema { return schemaOf(reflect.TypeFor[T]()) }

// Object returns the schema of a mapping that has no keys yet, and allows no unknown ones.
func Object() *Schema {
	return &Schema{Type: "object", Properties: jsonschema.NewProperties(), AdditionalProperties: jsonschema.FalseSchema}
}

// Keys returns the names of a schema's properties, in their order.
func Keys(s *Schema) []string {
	var keys []string
	for pair := s.Properties.Oldest(); pair != nil; pair = pair.Next() {
		keys = append(keys, pair.Key)
	}
	return keys
}

func schemaOf(t reflect.Type) *Schema {
	if t.Kind() == reflect.Pointer {
		return schemaOf(t.Elem())
	}
	if d, ok := reflect.Zero(t).Interface().(Describer); ok {
		return d.Schema()
	}
	if t == reflect.TypeFor[json.RawMessage]() {
		return &Schema{}
	}
	switch t.Kind() {
	case reflect.String:
		return &Schema{Type: "string"}
	case reflect.Bool:
		return &Schema{Type: "boolean"}
	case reflect.Int, reflect.Int64:
		return &Schema{Type: "integer"}
	case reflect.Float64:
		return &Schema{Type: "number"}
	case reflect.Slice:
		return &Schema{Type: "array", Items: schemaOf(t.Elem())}
	case reflect.Map:
		return &Schema{Type: "object", AdditionalProperties: schemaOf(t.Elem())}
	case reflect.Struct:
		s := Object()
		addFields(s, t)
		return s
	}
	panic(fmt.Sprintf("settings cannot have the type %s; use string, bool, int, int64, float64, a slice, a map or a struct", t))
}

func addFields(object *Schema, t reflect.Type) {
	for field := range t.Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		switch {
		case field.Anonymous && name == "":
			addFields(object, field.Type)
		case field.IsExported() && name != "-":
			if name == "" {
				name = strings.ToLower(field.Name)
			}
			object.Properties.Set(name, fieldSchema(field))
			if field.Tag.Get("required") == "true" {
				object.Required = append(object.Required, name)
			}
		}
	}
}

func fieldSchema(field reflect.StructField) *Schema {
	s := schemaOf(field.Type)
	s.Description = field.Tag.Get("doc")
	s.Minimum, s.Maximum = json.Number(field.Tag.Get("min")), json.Number(field.Tag.Get("max"))
	scalar := s
	if s.Type == "array" {
		scalar = s.Items
		if n, err := s.Minimum.Int64(); err == nil {
			s.MinItems, s.Minimum = new(uint64(n)), ""
		}
	}
	if values := field.Tag.Get("enum"); values != "" {
		for value := range strings.SplitSeq(values, ",") {
			scalar.Enum = append(scalar.Enum, value)
		}
	}
	if text, ok := field.Tag.Lookup("default"); ok {
		if s.Type == "string" {
			s.Default = text
		} else if err := yaml.Unmarshal([]byte(text), &s.Default); err != nil {
			panic(fmt.Sprintf("the default of %s is not YAML: %v", field.Name, err))
		}
	}
	return s
}
