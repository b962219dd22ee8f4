package mongodb

import (
	"context"
	"fmt"
	"slices"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/datastream-director/datastream/plugins/rawbson"
	"github.com/datastream-director/datastream/plugins/record"
	"github.com/datastream-director/datastream/plugins/sdk"
)

// Compare implements sdk.Comparer.
func (t *target) Compare(ctx context.Context, records []record.Record) (c sdk.Comparison, err error) {
	b := t.batches.Get().(*batch)
	defer t.batches.Put(b)
	t.prepare(b, records)
	if t.settings.TimeSeries.Status {
		c.Caveats = []string{"a time series keeps the first state of each document, so presence was checked and not content"}
	}
	found := make(map[*write][]string, len(records))
	for _, g := range b.groups {
		for chunk := range chunks(g.having(pending)) {
			byID := indexByID(chunk)
			err := t.findByID(ctx, g, chunk, func(id string, stored bson.Raw) {
				for _, w := range byID[id] {
					if paths, there := w.compareWith(stored); there {
						found[w] = paths
					}
				}
			})
			if err != nil {
				return c, fmt.Errorf("read %s: %w", g, err)
			}
		}
	}
	for i := range records {
		switch paths, there := found[&b.writes[i]]; {
		case there != records[i].Op.HasBody():
			c.Differences = append(c.Differences, sdk.Difference{Index: i, Missing: !there})
		case paths != nil && !t.settings.TimeSeries.Status:
			c.Differences = append(c.Differences, sdk.Difference{Index: i, Fields: paths})
		}
	}
	return c, nil
}

// compareWith returns the paths that the write would change. There is false for a merged document that is others' alone.
func (w *write) compareWith(stored []byte) (paths []string, there bool) {
	switch w.action {
	case remove:
		return nil, true
	case unmerge:
		_, ours, others := w.shares(stored)
		return nil, ours != nil || others == nil
	case merge:
		_, ours, others := w.shares(stored)
		return appendDiffering(nil, "", stored, w.doc, ours, others), true
	}
	if sameFields(w.doc, stored) {
		return nil, true
	}
	return appendDiffering(nil, "", stored, w.doc, stored, nil), true
}

// appendDiffering takes the arguments of patch.compare. Of two namespaces that write a field, either may have come last.
func appendDiffering(paths []string, prefix string, stored, wanted, ours []byte, others [][]byte) []string {
	storedFields, wantedFields, ourFields := fieldMap(stored), fieldMap(wanted), fieldMap(ours)
	shared := func(name []byte) bool {
		return slices.ContainsFunc(others, func(other []byte) bool { _, ok := rawbson.Lookup(other, string(name)); return ok })
	}
	for name, value := range fields(wanted) {
		switch there, path := storedFields[string(name)], prefix+string(name); {
		case value.Type == rawbson.Document && there.Type == rawbson.Document:
			paths = appendDiffering(paths, path+".", there.Data, value.Data, asObject(ourFields[string(name)]), objects(others, string(name)))
		case identical(value, there), value.Type == rawbson.Array && there.Type == rawbson.Array && sameFields(value.Data, there.Data):
		case !shared(name):
			paths = append(paths, path)
		}
	}
	for name := range fields(ours) {
		if wantedFields[string(name)].Type == 0 && storedFields[string(name)].Type != 0 && !shared(name) {
			paths = append(paths, prefix+string(name))
		}
	}
	return paths
}
