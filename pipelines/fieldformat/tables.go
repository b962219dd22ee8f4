// Package fieldformat renames the fields of a document to those of ECS or OCSF, by the tables beside it.
package fieldformat

import (
	_ "embed" // the tables
	"fmt"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/datastream-director/datastream/pipelines/document"
	"github.com/datastream-director/datastream/pipelines/item"
)

var (
	//go:embed ocsf.yaml
	ocsfTable string
	//go:embed sources.yaml
	sourcesTable string
)

type (
	value = document.Value
	path  = document.Path
)

// Converter changes the documents of items to one schema. It is safe for concurrent use.
type Converter func(*item.Item) error

// New returns the converter to "ecs" or "ocsf", or nil for any other name.
func New(name string) Converter {
	switch name {
	case "ecs":
		return load().toECS
	case "ocsf":
		return load().toOCSF
	}
	return nil
}

type tables struct {
	Classes  []class
	Change   class
	Severity lookup
	Objects  []object
	Fields   []row

	sources              []source
	body, time, database item.Field
	input, collection    item.Field
}

type source struct {
	Name   string
	Fields []row
}

type class struct {
	UID        int64
	Categories []string
	Needs      [][]path
	Activities []lookup
}

// object says what OCSF demands of one of its objects.
type object struct {
	Path    path
	Needs   []string
	Unknown string // a required attribute that is 0 unless mapped
	Profile string // the profile that allows the object
}

// row ties a field of ECS to one of another schema.
type row struct {
	ECS, To path
	As      conversion
	Classes []int64
	Copies  bool
}

func (r *row) in(class int64) bool { return r.Classes == nil || slices.Contains(r.Classes, class) }

// lookup turns the words in a field into a number.
type lookup struct {
	Field field
	IDs   map[string]int64
}

// find returns the number of the first known word, or 0.
func (l *lookup) find(it *item.Item) int64 {
	for word := range words(l.Field.Get(it)) {
		if id, ok := l.IDs[strings.ToLower(word)]; ok {
			return id
		}
	}
	return 0
}

// words yields a text, or the texts of an array, as ECS allows either.
func words(v value) func(func(string) bool) {
	return func(yield func(string) bool) {
		if v.Kind() == document.String {
			yield(v.Text())
		}
		for _, word := range v.Members {
			if word.Kind() == document.String && !yield(word.Text()) {
				return
			}
		}
	}
}

type field struct{ item.Field }

func (f *field) UnmarshalText(name []byte) (err error) {
	f.Field, err = item.ParseField(string(name))
	return err
}

func load() *tables {
	t := new(tables)
	decode(ocsfTable, t)
	decode(sourcesTable, &t.sources)
	for name, f := range map[string]*item.Field{
		"$doc": &t.body, "$time": &t.time, "$database": &t.database, "$collection": &t.collection, "$input": &t.input,
	} {
		*f, _ = item.ParseField(name)
	}
	return t
}

// decode panics, since the tables are part of the program.
func decode[T any](table string, into *T) {
	decoder := yaml.NewDecoder(strings.NewReader(table))
	decoder.KnownFields(true)
	if err := decoder.Decode(into); err != nil {
		panic(fmt.Sprintf("a table of field formats is invalid: %v", err))
	}
}
