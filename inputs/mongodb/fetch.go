package mongodb

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/datastream-director/datastream/plugins/rawbson"
	"github.com/datastream-director/datastream/plugins/record"
	"github.com/datastream-director/datastream/plugins/sdk"
)

// document is what a namespace gives for one key.
type document struct {
	id   rawbson.Value
	body []byte
	// fault says why it cannot be delivered.
	fault string
}

func documentOf(body []byte) document {
	id, _ := rawbson.Lookup(body, "_id")
	return document{id: id, body: body}
}

// into makes a record stand for the document, with copies of its bytes.
func (doc document) into(r record.Record, a *arena) record.Record {
	if r.Key, r.Body = a.key(doc.id), a.keep(doc.body); doc.fault != "" {
		r.Extra = &record.Extra{Unreadable: doc.fault}
	}
	return r
}

// isDerived reports whether a namespace's documents are not simply those of a collection: for a copy or, given an
// operation, for such changes.
func (d *deployment) isDerived(namespace, operation string) bool {
	_, isView := d.views[namespace]
	return isView || d.GridFS.has(namespace) || len(d.recipeFor(namespace).stagesFor(namespace, operation)) > 0
}

// fetch lends visit the documents that a copy would give for some keys.
func (d *deployment) fetch(ctx context.Context, namespace string, keys []record.Key, visit func(document) error) error {
	return d.fetchChanged(ctx, namespace, "", keys, visit)
}

// fetchChanged is fetch for the documents of changes, which may have stages of their own.
func (d *deployment) fetchChanged(ctx context.Context, namespace, operation string, keys []record.Key, visit func(document) error) error {
	if len(keys) == 0 {
		return nil
	}
	if d.sharded || d.isDerived(namespace, operation) {
		return d.derive(ctx, namespace, d.recipeFor(namespace).stagesFor(namespace, operation), keys, visit)
	}
	cursor, err := d.collection(namespace).Find(ctx, oneOf("_id", keys), options.Find().SetBatchSize(int32(len(keys)+1)))
	if err != nil {
		return err
	}
	defer cursor.Close(ctx)
	for cursor.Next(ctx) {
		if err := visit(documentOf(cursor.Current)); err != nil {
			return err
		}
	}
	return cursor.Err()
}

// oneOf returns the condition that a field holds one of the keys.
func oneOf(field string, keys []record.Key) bson.D {
	return bson.D{{Key: field, Value: bson.D{{Key: "$in", Value: arrayOf(keys)}}}}
}

func arrayOf(keys []record.Key) bson.RawValue {
	start, list := bsoncore.AppendArrayStart(nil)
	for i, key := range keys {
		list = append(append(strconv.AppendInt(append(list, key[0]), int64(i), 10), 0), key[1:]...)
	}
	list, _ = bsoncore.AppendArrayEnd(list, start)
	return bson.RawValue{Type: bson.TypeArray, Value: list}
}

// derive runs the documents of some keys through stages. It halves the keys while the result is too large to
// hold, or until a document on which the stages fail is alone.
func (d *deployment) derive(ctx context.Context, namespace string, stages []stage, keys []record.Key, visit func(document) error) error {
	documents, err := d.gather(ctx, namespace, stages, keys)
	switch {
	case err == nil && d.GridFS.has(namespace):
		return d.addContents(ctx, namespace, documents, visit)
	case err == nil:
		for _, doc := range documents {
			if err := visit(doc); err != nil {
				return err
			}
		}
		return nil
	case !errors.Is(err, errTooMuch) && !failedToEvaluate(err):
		return err
	case len(keys) > 1:
		if err := d.derive(ctx, namespace, stages, keys[:len(keys)/2], visit); err != nil {
			return err
		}
		return d.derive(ctx, namespace, stages, keys[len(keys)/2:], visit)
	}
	if err := d.tryStages(ctx, namespace, stages); err != nil {
		return err
	}
	doc := documentOf(idDocument(keys[0]))
	doc.fault = fmt.Sprintf("the server could not run its stages on this document (%.500v); correct the one or the other", err)
	return visit(doc)
}

// gather returns one document for each _id that the stages give.
func (d *deployment) gather(ctx context.Context, namespace string, stages []stage, keys []record.Key) ([]document, error) {
	cursor, err := d.aggregate(ctx, namespace, len(keys)+1, append([]stage{newStage("$match", oneOf("_id", keys))}, stages...))
	if err != nil {
		return nil, err
	}
	defer cursor.Close(ctx)
	var held arena
	documents, places := make([]document, 0, len(keys)), make(map[string]int, len(keys))
	for cursor.Next(ctx) {
		if len(held) > 8*lookupBytes && len(keys) > 1 {
			return nil, errTooMuch
		}
		key := held.key(documentOf(cursor.Current).id)
		if i, seen := places[string(key)]; seen {
			documents[i].fault = d.duplicateIn(namespace)
		} else {
			places[string(key)], documents = len(documents), append(documents, documentOf(held.keep(cursor.Current)))
		}
	}
	return documents, cursor.Err()
}

func (d *deployment) aggregate(ctx context.Context, namespace string, batchSize int, stages []stage) (*mongo.Cursor, error) {
	return d.collection(namespace).Aggregate(ctx, stages, options.Aggregate().SetAllowDiskUse(true).SetBatchSize(int32(batchSize)))
}

// duplicateIn explains why a namespace has several documents with one _id.
func (d *deployment) duplicateIn(namespace string) string {
	const onShards, fromStages = "this _id is on more than one shard; delete all but one of its documents",
		"the stages give more than one document with this _id; group them again, or split documents with the unwind processor"
	switch {
	case !d.sharded:
		return fromStages
	case d.isDerived(namespace, "") || d.isDerived(namespace, "update"):
		return fromStages + ". Or else " + onShards
	}
	return onShards
}

// failedToEvaluate reports whether the server refused a query for what is in it or in a document.
func failedToEvaluate(err error) bool {
	refusal, ok := errors.AsType[mongo.CommandError](err)
	return ok && isFaultOfQuery(refusal)
}

// tryRecipes has the server check each recipe, on the first of the namespaces that has it.
func (d *deployment) tryRecipes(ctx context.Context, namespaces []string) error {
	for _, r := range d.recipes {
		i := slices.IndexFunc(namespaces, func(namespace string) bool { return d.recipeFor(namespace) == r })
		if i < 0 {
			continue
		}
		onEvents := newStage("$match", allOf(r.conditions))
		for _, stages := range [][]stage{r.forCopies, append([]stage{onEvents}, r.stagesFor(namespaces[i], "update")...)} {
			if err := d.tryStages(ctx, namespaces[i], stages); err != nil {
				return err
			}
		}
	}
	return nil
}

// tryStages runs stages on no documents.
func (d *deployment) tryStages(ctx context.Context, namespace string, stages []stage) error {
	_, err := d.gather(ctx, namespace, stages, nil)
	if failedToEvaluate(err) {
		return sdk.Fatalf("the server refuses the stages for %s; correct them in aggregate (%w)", namespace, err)
	}
	return err
}
