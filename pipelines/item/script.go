package item

import (
	"bytes"
	"log/slog"

	"github.com/datastream-director/datastream/pipelines/document"
)

// Snapshot returns the document as it now is, in bytes of its own that outlive the item.
func (it *Item) Snapshot() (document.Value, error) {
	data := it.record.Body
	if it.hasBody {
		var err error
		if data, err = it.workspace.encode(it.body, it.record.Format); err != nil {
			return document.Value{}, err
		}
	}
	snapshot := decode(bytes.Clone(data), it.record.Format)
	if snapshot.Kind() != document.Object {
		return snapshot, errNotObject
	}
	return snapshot, nil
}

// Changes returns the paths that an update set or removed, if there are any, with the document as it was read.
func (it *Item) Changes() (paths []string, read document.Value) {
	if it.record.Extra == nil {
		return nil, read
	}
	return it.record.Extra.Changed, decode(it.record.Body, it.record.Format)
}

// Namespace returns $namespace.
func (it *Item) Namespace() string { return it.record.Namespace }

// Log returns where steps write for the user.
func (it *Item) Log() *slog.Logger {
	if it.workspace.Log == nil {
		return slog.New(slog.DiscardHandler)
	}
	return it.workspace.Log
}

// Spare makes the skipping of this item leave its targets as they are, whatever conditions led to it.
func (it *Item) Spare() { it.spared = true }

// Spared reports whether Spare was called.
func (it *Item) Spared() bool { return it.spared }
