package processors

import (
	"github.com/datastream-director/datastream/pipelines/fieldformat"
	"github.com/datastream-director/datastream/pipelines/item"
)

// FieldFormat returns the step that renames fields to those of "ecs" or "ocsf", and none for any other name.
func FieldFormat(name string) Sequence {
	convert := fieldformat.New(name)
	if convert == nil {
		return Sequence{}
	}
	s := &step{Traits: Traits{Reads: item.ReadsBody}, place: place{processor: "field_format " + name}, edit: edit(convert)}
	return Sequence{s.Traits, []*step{s}}
}
