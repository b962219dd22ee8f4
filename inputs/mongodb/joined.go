package mongodb

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/datastream-director/datastream/plugins/rawbson"
	"github.com/datastream-director/datastream/plugins/record"
	"github.com/datastream-director/datastream/plugins/sdk"
)

// joins is the namespaces whose changes director must hear of, beside those that are delivered.
type joins struct {
	// namespaces is sorted.
	namespaces []string
	// fields holds, by namespace, the top-level fields that a change must bring.
	fields map[string][]string
	// paths holds the same fields in full, as their steps.
	paths map[string][][]string
}

func (d *deployment) join(wanted []*sdk.Joined) {
	j := joins{fields: map[string][]string{}, paths: map[string][][]string{}}
	for _, w := range wanted {
		j.namespaces = append(j.namespaces, w.Namespace)
		for _, path := range w.Fields {
			steps := strings.Split(path, ".")
			if j.paths[w.Namespace] = append(j.paths[w.Namespace], steps); !slices.Contains(j.fields[w.Namespace], steps[0]) {
				j.fields[w.Namespace] = append(j.fields[w.Namespace], steps[0])
			}
		}
	}
	slices.Sort(j.namespaces)
	d.joins = j
	d.joinsElsewhere.Store(len(d.streamed().databases()) != 1)
}

// streamed returns the namespaces that the stream must have.
func (d *deployment) streamed() *selection {
	if d.joins.namespaces == nil && len(d.views) == 0 {
		return d.selection
	}
	names := slices.Clone(d.joins.namespaces)
	for _, name := range d.Namespaces {
		names = append(names, cmp.Or(d.keysOf(name), name))
	}
	s, _ := newSelection(names, nil)
	return s
}

// stages keep what an update has assigned to the wanted fields, or within them, and with no value what it has removed.
// The lookup of its document may come too late to see it.
func (j joins) stages() []bson.M {
	wanted := slices.Concat(slices.Collect(maps.Values(j.fields))...)
	if len(wanted) == 0 {
		return nil
	}
	slices.Sort(wanted)
	top := bson.M{"$arrayElemAt": bson.A{bson.M{"$split": bson.A{"$$this.k", "."}}, 0}}
	removed := bson.M{"$map": bson.M{"input": "$updateDescription.removedFields", "in": bson.M{"k": "$$this"}}}
	return []bson.M{{"$addFields": bson.M{"assigned": bson.M{"$filter": bson.M{
		"input": call("$concatArrays", bson.M{"$objectToArray": "$updateDescription.updatedFields"}, removed),
		"cond":  bson.M{"$in": bson.A{top, wanted}},
	}}}}}
}

// assignments visits, for each value that an update has put on a wanted path, a document that holds just that. It returns
// the paths whose values the update has changed in part.
func (j joins) assignments(event bson.Raw, namespace string, visit func(document []byte)) (revised []string) {
	assigned, ok := event.Lookup("assigned").ArrayOK()
	if !ok {
		return nil
	}
	for _, pair, rest, ok := rawbson.Next(rawbson.Elements(assigned)); ok; _, pair, rest, ok = rawbson.Next(rest) {
		place, _ := rawbson.Lookup(pair.Data, "k")
		v, isSet := rawbson.Lookup(pair.Data, "v")
		for _, path := range j.paths[namespace] {
			value := bsoncore.Value{Type: bsoncore.Type(v.Type), Data: v.Data}
			steps, isWithin := stepsTo(string(place.Text()), path)
			if isWithin {
				revised = append(revised, strings.Join(path, "."))
			}
			for _, step := range slices.Backward(steps) {
				value = bsoncore.Value{Type: bsoncore.TypeEmbeddedDocument, Data: bsoncore.BuildDocument(nil, bsoncore.AppendValueElement(nil, step, value))}
			}
			if isSet && len(steps) > 0 {
				visit(value.Data)
			}
		}
	}
	return revised
}

// stepsTo returns the steps of a path that lead to a place, such as lines.2.sku, or none if that is off the path
// or within the value at its end.
func stepsTo(place string, path []string) (steps []string, isWithin bool) {
	taken := 0
	for step := range strings.SplitSeq(place, ".") {
		if taken < len(path) && step == path[taken] {
			taken++
		} else if isIndex := strings.Trim(step, "0123456789") == ""; !isIndex {
			return nil, taken == len(path)
		}
	}
	return path[:taken], false
}

// joinedChanges are those of one batch from the stream.
type joinedChanges struct {
	list      []record.Record
	revisions []revision
	time      clusterTime
}

// note adds what an event says of joined namespaces. It keeps none of the event's bytes.
func (j joins) note(event bson.Raw, batch *events) {
	if j.namespaces == nil {
		return
	}
	add := func(place string, op record.Op, body bson.Raw) {
		database, _ := event.Lookup(place, "db").StringValueOK()
		collection, _ := event.Lookup(place, "coll").StringValueOK()
		at, joined := slices.BinarySearch(j.namespaces, database+"."+collection)
		if !joined {
			return
		}
		r := record.Record{Op: op, Format: record.BSON, Namespace: j.namespaces[at]}
		if id := event.Lookup("documentKey", "_id"); op != record.Drop {
			r.Key = batch.arena.key(rawbson.Value{Type: rawbson.Type(id.Type), Data: id.Value})
		}
		seconds, increment, _ := event.Lookup("clusterTime").TimestampOK()
		batch.joined.time = clusterTimeOf(bson.Timestamp{T: seconds, I: increment})
		if body == nil {
			revised := j.assignments(event, r.Namespace, func(document []byte) {
				r.Body = document
				batch.joined.list = append(batch.joined.list, r)
			})
			if revised != nil {
				batch.joined.revisions = append(batch.joined.revisions, revision{len(batch.joined.list), revised, batch.joined.time})
			}
		}
		r.Body = pick(body, j.fields[r.Namespace])
		batch.joined.list = append(batch.joined.list, r)
	}
	operation, _ := event.Lookup("operationType").StringValueOK()
	body, _ := event.Lookup("fullDocument").DocumentOK()
	if kind, op := classify([]byte(operation)); kind != ignored {
		if add("ns", op, body); op == record.Drop {
			add("to", op, nil)
		}
	}
}

// pick returns a document with just some top-level fields, or nil if there is none or none are wanted.
func pick(document []byte, names []string) []byte {
	if document == nil || names == nil {
		return nil
	}
	start, picked := bsoncore.AppendDocumentStart(nil)
	for _, name := range names {
		if v, ok := rawbson.Lookup(document, name); ok {
			picked = bsoncore.AppendValueElement(picked, name, bsoncore.Value{Type: bsoncore.Type(v.Type), Data: v.Data})
		}
	}
	picked, _ = bsoncore.AppendDocumentEnd(picked, start)
	return picked
}

// sendWithJoined sends a batch's records, and then its joined changes. Like events, these wait for the pages of a copy
// that are under way, and later pages are read after them.
func (s *sender) sendWithJoined(ctx context.Context, batch *events) error {
	if batch.joined.list == nil {
		return s.send(ctx, batch)
	}
	changes := positions{}
	if batch.bookmark != nil {
		put(changes, streamKey, batch.bookmark)
	}
	if batch.bookmark = nil; len(batch.list) > 0 {
		if err := s.send(ctx, batch); err != nil {
			return err
		}
	}
	if err := s.completeJoined(ctx, batch.joined); err != nil {
		return err
	}
	s.gate.Lock()
	defer s.gate.Unlock()
	s.position = max(s.position, batch.joined.time)
	return s.emit(sdk.Batch{Joined: batch.joined.list, Positions: changes})
}

// completeJoined looks up the fields that updates lack. A document that is gone by now is left without.
func (s *sender) completeJoined(ctx context.Context, changes joinedChanges) error {
	if err := s.completeRevisions(ctx, changes); err != nil {
		return err
	}
	for namespace, names := range s.joins.fields {
		q, lacking := &sdk.Query{Namespace: namespace, Field: "_id", Fields: names}, map[string][]*record.Record{}
		for i := range changes.list {
			if r := &changes.list[i]; r.Namespace == namespace && r.Op == record.Update && r.Body == nil {
				key := string(r.Key.AppendTypedText(nil))
				q.Values, lacking[key] = append(q.Values, r.Key), append(lacking[key], r)
			}
		}
		if q.Values == nil {
			continue
		}
		err := s.query(ctx, changes.time, q, func(page []record.Record) error {
			for _, found := range page {
				for _, r := range lacking[string(found.Key.AppendTypedText(nil))] {
					r.Body = pick(found.Body, names)
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}
