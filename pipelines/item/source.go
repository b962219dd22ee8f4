package item

import (
	"errors"

	"github.com/datastream-director/datastream/pipelines/document"
	"github.com/datastream-director/datastream/pipelines/join"
)

var errNoSource = errors.New("there is no input to query here")

// Find is that of join.Source, for the item's input. A missing or null value joins nothing.
func (it *Item) Find(j *join.Join, value document.Value) (documents []document.Value, ready bool, err error) {
	w := it.workspace
	switch {
	case value.IsNil():
		return nil, true, nil
	case w.Source == nil:
		return nil, true, errNoSource
	}
	if w.sought, err = value.AppendTyped(w.sought[:0]); err != nil {
		return nil, true, err
	}
	return w.Source.Find(j, w.sought)
}

// Query is that of join.Source, for the item's input.
func (it *Item) Query(namespace string, query []byte) ([]document.Value, error) {
	if it.workspace.Source == nil {
		return nil, errNoSource
	}
	return it.workspace.Source.Query(namespace, query)
}
