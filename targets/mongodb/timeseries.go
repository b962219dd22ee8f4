package mongodb

import (
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/datastream-director/datastream/plugins/mongoconn"
	"github.com/datastream-director/datastream/plugins/rawbson"
)

// originalTimeField keeps a time that was unusable. It is null for a missing one, so that it marks every document
// whose time a replay cannot know.
const originalTimeField = "_original_time"

// applyTimeRules gives each document a date in its collection's time field.
func (t *target) applyTimeRules(b *batch) {
	now := time.Now().UnixMilli()
	for _, g := range b.groups {
		timeField := g.timeField
		if timeField == "" && t.settings.TimeSeries.Status {
			timeField = t.settings.TimeSeries.TimeField
		}
		if timeField == "" {
			continue
		}
		for _, w := range g.awaiting(insert, create, replace, merge) {
			if fault := g.measurementFault(w); fault != "" {
				w.end(rejected, fault)
				continue
			}
			b.setTime(w, timeField, now)
		}
	}
}

// measurementFault says why a time series cannot take a write, or returns "".
func (g *group) measurementFault(w *write) string {
	if g.timeField != "" && (w.update || w.action == merge) {
		return fmt.Sprintf("%s is a time-series collection, whose documents cannot be changed; use mode history, or an ordinary collection", g)
	}
	// The server would store this, and then fail every query that reaches it.
	if g.metaField != "" {
		if meta, _ := rawbson.Lookup(w.doc, g.metaField); meta.Type == rawbson.Undefined {
			return fmt.Sprintf("the meta field %q has the type undefined; set it to null in a pipeline", g.metaField)
		}
	}
	return ""
}

func (b *batch) setTime(w *write, timeField string, now int64) {
	value, ok := rawbson.Lookup(w.doc, timeField)
	if !ok {
		value.Type = rawbson.Null
	}
	if value.Type == rawbson.Date && rawbson.DateHasText(value.Int()) { // far dates overflow the server's searches
		w.time = value.Int()
		return
	}
	start := b.begin(w.id)
	if w.time, ok = parseTime(value); ok {
		b.documents = appendFields(b.documents, w.doc, idField, timeField)
	} else {
		w.time, w.timeReplaced = now, true
		b.documents = appendElement(appendFields(b.documents, w.doc, idField, timeField, originalTimeField), originalTimeField, value)
	}
	b.documents = bsoncore.AppendDateTimeElement(b.documents, timeField, w.time)
	w.doc = b.finish(start)
}

func parseTime(value rawbson.Value) (millis int64, ok bool) {
	if value.Type != rawbson.String {
		return 0, false
	}
	t, err := time.Parse(time.RFC3339, string(value.Text()))
	if err != nil { // RFC 3339 allows a small t and z, and Go does not
		t, err = time.Parse(time.RFC3339, strings.ToUpper(string(value.Text())))
	}
	return t.UnixMilli(), err == nil
}

// skipStoredMeasurements stands in for the unique index that a time series lacks. It asks before every write,
// because nothing tells a replay from a first delivery once a process has died. Having no index on _id either, it
// searches only around the records' times, or among the documents whose time was replaced.
func (t *target) skipStoredMeasurements(ctx context.Context, g *group, writes []*write) {
	for _, w := range writes {
		w.action = insert
	}
	t.skipRepeats(writes)
	writes = filter(writes, func(w *write) bool { return w.state == pending })

	err := t.findMeasurements(ctx, g, filter(writes, func(w *write) bool { return w.timeReplaced }),
		pair(originalTimeField, pair("$exists", true)))
	for run := range closeInTime(filter(writes, func(w *write) bool { return !w.timeReplaced })) {
		if err == nil {
			first, last := bson.DateTime(run[0].time), bson.DateTime(run[len(run)-1].time)
			err = t.findMeasurements(ctx, g, run, pair(g.timeField, bson.D{{Key: "$gte", Value: first}, {Key: "$lte", Value: last}}))
		}
	}
	if err == nil && slices.ContainsFunc(writes, func(w *write) bool { return w.state == stored }) {
		err = t.awaitMajority(ctx, g)
	}
	if err != nil {
		g.postpone(writes, "look for stored records in", err)
	}
}

// skipRepeats leaves one write pending for each _id and time in a batch. Of a history's changes that is the last.
func (t *target) skipRepeats(writes []*write) {
	type measurement struct {
		id   string
		time int64
	}
	kept := make(map[measurement]*write, len(writes))
	for _, w := range writes {
		m := measurement{idText(w.id), w.time}
		switch earlier := kept[m]; {
		case earlier == nil:
			kept[m] = w
		case w.hashedID:
			earlier.state, kept[m] = stored, w
		default:
			t.compare(w, earlier.doc)
		}
	}
}

// closeInTime sorts writes into at most 16 runs, so that one stray time does not widen the search to all between.
func closeInTime(writes []*write) iter.Seq[[]*write] {
	writes = slices.SortedFunc(slices.Values(writes), func(a, b *write) int { return cmp.Compare(a.time, b.time) })
	return func(yield func([]*write) bool) {
		start := 0
		for i, w := range writes {
			gap := max(time.Hour.Milliseconds(), (writes[len(writes)-1].time-writes[0].time)/16)
			if i+1 == len(writes) || writes[i+1].time-w.time > gap {
				if !yield(writes[start : i+1]) {
					return
				}
				start = i + 1
			}
		}
	}
}

func (t *target) findMeasurements(ctx context.Context, g *group, writes []*write, condition bson.D) error {
	for chunk := range chunks(writes) {
		byID := indexByID(chunk)
		err := t.findEach(ctx, g, measurementQuery(g, chunk, condition), func(id string, doc bson.Raw) {
			storedTime, _ := doc.Lookup(g.timeField).DateTimeOK()
			for _, w := range byID[id] {
				if w.state == stored {
					continue
				}
				if w.timeReplaced && !w.hashedID {
					// The replaced time is the last field, and no part of the comparison.
					binary.LittleEndian.PutUint64(w.doc[len(w.doc)-9:], uint64(storedTime))
				}
				if w.hashedID || w.timeReplaced || w.time == storedTime {
					t.compare(w, doc)
				}
			}
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// measurementQuery matches on a computed _id. Given the field itself, the server spends over 0.1 ms on each id to
// turn it into bounds for buckets, and hashes fall within the bounds of every bucket.
func measurementQuery(g *group, writes []*write, condition bson.D) bson.D {
	computed := pair(idField, pair("$ifNull", []bson.RawValue{
		{Type: bson.TypeString, Value: rawbson.AppendString(nil, "$"+idField)}, {Type: bson.TypeNull},
	}))
	reshape := "$project" // a hash says all
	if slices.ContainsFunc(writes, func(w *write) bool { return !w.hashedID }) {
		reshape = "$set"
	}
	return bson.D{
		{Key: "aggregate", Value: g.name},
		{Key: "pipeline", Value: []bson.D{pair("$match", condition), pair(reshape, computed), pair("$match", havingIDs(writes))}},
		{Key: "cursor", Value: pair("batchSize", len(writes)+1)},
	}
}

// awaitMajority makes sure that the documents just found cannot be rolled back, since no write of ours may follow.
// A linearizable read returns only when a majority has all that the primary had.
func (t *target) awaitMajority(ctx context.Context, g *group) error {
	if !t.server.majority {
		return nil
	}
	_, err := command(ctx, t.server, g.database, bson.D{
		{Key: "find", Value: g.name},
		{Key: "limit", Value: 1},
		{Key: "singleBatch", Value: true},
		{Key: "readConcern", Value: bson.D{{Key: "level", Value: "linearizable"}}},
	})
	if mongoconn.HasCode(err, codeNotAReplicaSet) || isUnsupported(err) {
		return nil
	}
	return err
}
