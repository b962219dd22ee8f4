package settings

import (
	"fmt"
	"slices"
	"strings"
)

// Table returns the settings of a schema as a Markdown table, with nested ones under their dotted names.
func Table(s *Schema) string {
	var table strings.Builder
	table.WriteString("| Setting | Type | Default | Description |\n|---|---|---|---|\n")
	writeRows(&table, "", s)
	return table.String()
}

func writeRows(table *strings.Builder, prefix string, parent *Schema) {
	for _, name := range Keys(parent) {
		s, value := parent.Properties.Value(name), ""
		if slices.Contains(parent.Required, name) {
			value = "required"
		} else if s.Default != nil {
			value = fmt.Sprintf("`%v`", s.Default)
		}
		cells := []string{"`" + prefix + name + "`", typeName(s), value, s.Description}
		for _, cell := range cells {
			table.WriteString("| " + strings.ReplaceAll(cell, "|", `\|`) + " ")
		}
		table.WriteString("|\n")
		writeRows(table, prefix+name+".", s)
		if s.Items != nil {
			writeRows(table, prefix+name+"[].", s.Items)
		}
	}
}

func typeName(s *Schema) string {
	switch {
	case len(s.Enum) > 0:
		choices := make([]string, len(s.Enum))
		for i, choice := range s.Enum {
			choices[i] = fmt.Sprintf("`%v`", choice)
		}
		return strings.Join(choices, ", ")
	case s.Format == FormatSecret:
		return "secret"
	case strings.HasPrefix(s.Format, "director-"):
		return strings.TrimPrefix(s.Format, "director-")
	case s.Type == "array" && s.Items != nil:
		return "list of " + typeName(s.Items)
	case s.Type == "object":
		return "mapping"
	case s.Ref != "":
		return strings.TrimPrefix(s.Ref, "#/$defs/")
	case s.Type == "":
		return "any value"
	}
	return s.Type
}

// Undocumented returns the paths of the settings that have no description.
func Undocumented(s *Schema) []string {
	var fields []string
	for _, name := range Keys(s) {
		property := s.Properties.Value(name)
		if property.Description == "" {
			fields = append(fields, name)
		}
		if property.Items != nil {
			property = property.Items
		}
		for _, inner := range Undocumented(property) {
			fields = append(fields, Join(name, inner))
		}
	}
	return fields
}
