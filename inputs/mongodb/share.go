package mongodb

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"slices"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/datastream-director/datastream/plugins/mongoconn"
	"github.com/datastream-director/datastream/plugins/record"
	"github.com/datastream-director/datastream/plugins/sdk"
)

// share is the part of the keys that falls to one of an input's shards. Its zero value is all of them.
// Only the server works out where a key falls.
type share struct{ index, count int64 }

func shareOf(shard *sdk.Shard) share { return share{int64(shard.GetIndex()), int64(shard.GetCount())} }

func (s share) isWhole() bool { return s.count < 2 }

// conditions returns what tests the key in a field, which is nothing for the whole.
func (s share) conditions(field string) []bson.M {
	if s.isWhole() {
		return nil
	}
	return []bson.M{{"$expr": s.holds(field)}}
}

func (s share) holds(key string) bson.M {
	const deepest = 2
	return call("$eq", call("$abs", call("$mod", bson.M{"$toHashedIndexKey": essence(key, deepest)}, s.count)), s.index)
}

// essence returns an expression that is equal for keys that the server holds equal or that are spelled alike: an
// ObjectId, a double for a number or a date, the same for text that spells an ObjectId or a number, for a document a
// sum in which the order of members does not count, and otherwise lower-case text.
// The commonest keys are tried first, and conversions that would fail are avoided, as they are slow.
func essence(key string, depth int) bson.M {
	convert := func(input any, to string, otherwise any) bson.M {
		return bson.M{"$convert": bson.M{"input": input, "to": to, "format": "auto", "onError": otherwise, "onNull": ""}}
	}
	is := func(kind string) bson.M { return call("$eq", call("$type", key), kind) }
	hasLength := func(text any, n int) bson.M { return call("$eq", call("$strLenBytes", text), n) }
	hasOnly := func(characters string) bson.M {
		return hasLength(bson.M{"$trim": bson.M{"input": "$$text", "chars": characters}}, 0)
	}
	const hexObjectID = 24
	scalar := bson.M{"$let": bson.M{
		"vars": bson.M{"text": call("$toLower", convert(key, "string", ""))},
		"in": call("$cond", call("$and", hasLength("$$text", hexObjectID), hasOnly("0123456789abcdef")), convert("$$text", "objectId", "$$text"),
			call("$cond", hasOnly("0123456789+-.e"), convert("$$text", "double", "$$text"), "$$text")),
	}}
	var members any = ""
	if depth > 0 {
		hash := call("$mod", bson.M{"$toHashedIndexKey": essence("$$this.v", depth-1)}, math.MaxInt32)
		members = bson.M{"$sum": bson.M{"$map": bson.M{"input": bson.M{"$objectToArray": key}, "in": hash}}}
	}
	return bson.M{"$switch": bson.M{"default": scalar, "branches": []bson.M{
		{"case": is("objectId"), "then": key},
		{"case": call("$or", call("$isNumber", key), is("date")), "then": convert(key, "double", 0)},
		{"case": is("object"), "then": members},
	}}}
}

func call(operator string, arguments ...any) bson.M { return bson.M{operator: arguments} }

func allOf(conditions []bson.M) bson.M {
	if len(conditions) == 0 {
		return bson.M{}
	}
	return bson.M{"$and": conditions}
}

// eventFilters returns a condition that lets through the share's changes, all drops and renames, and all of
// some namespaces.
func (s share) eventFilters(whole []string) []bson.M {
	if s.isWhole() {
		return nil
	}
	choices := []bson.M{{"operationType": bson.M{"$nin": bson.A{"insert", "update", "replace", "delete"}}}, {"$expr": s.holds("$documentKey._id")}}
	for _, namespace := range whole {
		r := record.Record{Namespace: namespace}
		choices = append(choices, bson.M{"ns.db": r.Database(), "ns.coll": r.Collection()})
	}
	return []bson.M{{"$or": choices}}
}

// markOthers returns a stage that marks the changes which eventFilters lets through though they are not the share's.
func (s share) markOthers(whole []string) []bson.M {
	if s.isWhole() || whole == nil {
		return nil
	}
	isWhole := call("$in", call("$concat", "$ns.db", ".", "$ns.coll"), bson.M{"$literal": whole})
	isOthers := call("$and", "$documentKey", isWhole, call("$not", s.holds("$documentKey._id")))
	return []bson.M{{"$addFields": bson.M{"others": call("$cond", isOthers, true, "$$REMOVE")}}}
}

// canShare refuses a server that lacks what essence uses.
func (d *deployment) canShare(s share) error {
	if !s.isWhole() && d.release < mongoconn.Version8 {
		return sdk.Fatalf("shards needs MongoDB 8.0 or later; remove it, or upgrade the server")
	}
	return nil
}

// Holds implements sdk.Holder.
func (in *input) Holds(ctx context.Context, shard *sdk.Shard, records []record.Record) ([]bool, error) {
	d, err := in.connect(ctx)
	if err != nil {
		return nil, in.explain(err)
	}
	var held []bool
	for part := range slices.Chunk(records, eventsPerBatch) {
		more, err := d.holds(ctx, shareOf(shard), part)
		if err != nil {
			return nil, in.explain(err)
		}
		held = append(held, more...)
	}
	return held, nil
}

func (d *deployment) holds(ctx context.Context, s share, records []record.Record) ([]bool, error) {
	if s.isWhole() {
		return slices.Repeat([]bool{true}, len(records)), nil
	}
	keys := make([]record.Key, len(records))
	for i := range records {
		keys[i] = record.AppendKey(nil, records[i].Key.Value())
	}
	answers := bson.M{"$map": bson.M{"input": bson.M{"$literal": arrayOf(keys)}, "as": "key", "in": s.holds("$$key")}}
	var found []struct{ Held []bool }
	cursor, err := d.client.Database(cmp.Or(append(d.selection.databases(), "admin")...)).Aggregate(ctx, []bson.M{{"$documents": bson.A{bson.M{"held": answers}}}})
	if err == nil {
		err = cursor.All(ctx, &found)
	}
	if err != nil {
		return nil, err
	}
	return found[0].Held, nil
}

// Reshard implements sdk.Sharder. Any key may have been with any shard, so each starts where the one that is
// furthest behind stands, and copies whatever any has not finished.
func (in *input) Reshard(old []map[string][]byte, count int) ([]map[string][]byte, error) {
	merged, unfinished := positions{}, map[string]task{}
	var all *watch
	var from *bookmark
	var lifted lift
	uneven := false
	for _, p := range old {
		w, at, l, err := standing(p)
		if err != nil {
			return nil, err
		}
		if w == nil {
			uneven = true
			continue
		}
		if all == nil {
			all = w
		}
		uneven, all.Round = uneven || w.Uneven || w.differs(all), min(all.Round, w.Round)
		if at != nil && (from == nil || at.Time < from.Time) {
			from = &bookmark{Time: at.Time} // its token may be of an event that a new shard does not get
		}
		if l.Floor > lifted.Floor {
			lifted = l
		}
		if err := collectTasks(p, unfinished); err != nil {
			return nil, err
		}
		for _, key := range slices.Concat(positions(p).keysWith(twinPrefix), positions(p).keysWith(layoutPrefix)) {
			merged[key] = bytes.Clone(p[key])
		}
	}
	if all != nil {
		all.Uneven = uneven
		put(merged, watchKey, all)
	}
	if from != nil {
		put(merged, streamKey, from)
	}
	if lifted.Floor > 0 {
		put(merged, liftKey, lifted)
	}
	for i, namespace := range sortedKeys(unfinished) {
		put(merged, fmt.Sprintf("%s%016x", taskPrefix, i+1), unfinished[namespace])
	}
	shards := make([]map[string][]byte, count)
	for i := range shards {
		shards[i] = maps.Clone(merged)
	}
	return shards, nil
}

// collectTasks adds a task for the whole of each namespace that has one.
func collectTasks(p positions, tasks map[string]task) error {
	for _, key := range p.keysWith(taskPrefix) {
		t, err := get[task](p, key)
		if err != nil {
			return err
		}
		other, known := tasks[t.Namespace]
		tasks[t.Namespace] = task{
			Namespace: t.Namespace, Whole: true, Repeated: true,
			Requested: t.Requested && (!known || other.Requested), Estimate: max(t.Estimate, other.Estimate),
		}
	}
	return nil
}
