package mongodb

import (
	"bytes"
	"context"
	"fmt"
	"slices"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/datastream-director/datastream/plugins/rawbson"
	"github.com/datastream-director/datastream/plugins/record"
)

// settleDuplicates decides on the inserts that met a unique index. A mirror overwrites what is there. A log record
// that is there already is a replay, and any other is rejected.
func (t *target) settleDuplicates(ctx context.Context, g *group) {
	for _, w := range g.having(duplicate) {
		if w.action == create {
			w.action, w.state = replace, pending
		}
	}
	for chunk := range chunks(g.having(duplicate)) {
		byID := indexByID(chunk)
		err := t.findByID(ctx, g, chunk, func(id string, doc bson.Raw) {
			for _, w := range byID[id] {
				t.compare(w, doc)
			}
		})
		unmatched := filter(chunk, func(w *write) bool { return w.state == duplicate })
		if err != nil {
			g.postpone(unmatched, "look for duplicates in", err)
			continue
		}
		for _, w := range unmatched {
			w.state = rejected
		}
	}
}

// compare ends a write whose _id is taken by doc.
func (t *target) compare(w *write, doc []byte) {
	if w.hashedID || sameFields(w.doc, doc) {
		w.state = stored
		t.alreadyStored.Add(1)
		return
	}
	id := record.AppendKey(nil, w.id)
	w.end(rejected, fmt.Sprintf("%s holds a different document with the _id %.200s; give each record its own _id, or remove the field in a pipeline", w.group, id))
}

func idText(id rawbson.Value) string { return string(record.AppendKey(nil, id)) }

func indexByID(writes []*write) map[string][]*write {
	byID := make(map[string][]*write, len(writes))
	for _, w := range writes {
		id := idText(w.id)
		byID[id] = append(byID[id], w)
	}
	return byID
}

// findByID visits the documents that have the writes' ids.
func (t *target) findByID(ctx context.Context, g *group, writes []*write, visit func(id string, doc bson.Raw)) error {
	find := bson.D{{Key: "find", Value: g.name}, {Key: "filter", Value: havingIDs(writes)}, {Key: "batchSize", Value: len(writes) + 1}}
	return t.findEach(ctx, g, find, visit)
}

func (t *target) findEach(ctx context.Context, g *group, query bson.D, visit func(id string, doc bson.Raw)) error {
	return t.server.each(ctx, g.database, query, func(doc bson.Raw) error {
		id, _ := rawbson.Lookup(doc, idField)
		visit(idText(id), doc)
		return nil
	})
}

func havingIDs(writes []*write) bson.D {
	ids := make([]bson.RawValue, len(writes))
	for i, w := range writes {
		ids[i] = bson.RawValue{Type: bson.Type(w.id.Type), Value: w.id.Data}
	}
	return pair(idField, pair("$in", ids))
}

// sameFields compares two documents but for the order of their fields, which a time series does not keep.
func sameFields(a, b []byte) bool {
	if bytes.Equal(a, b) {
		return true
	}
	return slices.EqualFunc(sortedFields(a), sortedFields(b), func(x, y field) bool {
		if nested := x.value.Type == rawbson.Document || x.value.Type == rawbson.Array; nested && x.value.Type == y.value.Type {
			return bytes.Equal(x.name, y.name) && sameFields(x.value.Data, y.value.Data)
		}
		return bytes.Equal(x.name, y.name) && identical(x.value, y.value)
	})
}

type field struct {
	name  []byte
	value rawbson.Value
}

func sortedFields(doc []byte) []field {
	var sorted []field
	for name, value := range fields(doc) {
		sorted = append(sorted, field{name, value})
	}
	slices.SortStableFunc(sorted, func(x, y field) int { return bytes.Compare(x.name, y.name) })
	return sorted
}
