package main

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
	"go.mongodb.org/mongo-driver/v2/mongo/writeconcern"
	"golang.org/x/sync/errgroup"
)

// database holds the data sets. It is left on a server that the environment
// names, for the next invocation.
const database = "director_bench"

// A dataset is generated documents, numbered from 0.
type dataset struct {
	shape   shape
	count   int
	history history
	// collections, if set, share the documents in a database of their own.
	collections int
}

// A history is what the change stream holds for a data set: by default, the inserts.
type history string

const (
	updated  history = "updated"  // an update of each document
	deleted  history = "deleted"  // the inserts, and then a delete of each document
	hammered history = "hammered" // count updates, all but the last of one document
)

// hammeredCount is the hot document, and one whose update shows where the history ends.
const hammeredCount = 2

func (d dataset) scaled(l *lab) dataset {
	d.count, d.collections = l.scaled(d.count), l.scaled(d.collections)
	return d
}

func (d dataset) name() string {
	name := fmt.Sprintf("%s_%d", d.shape, d.count)
	if d.history != "" {
		name += "_" + string(d.history)
	}
	if d.collections > 0 {
		name += fmt.Sprint("_in_", d.collections)
	}
	return name
}

func (d dataset) namespace() string {
	if d.collections > 0 {
		return database + "_" + d.name()
	}
	return database + "." + d.name()
}

// each visits the collections, a few at once, with the range of documents that each holds.
func (d dataset) each(ctx context.Context, l *lab, visit func(ctx context.Context, c *mongo.Collection, from, to int) error) error {
	if d.collections == 0 {
		return visit(ctx, l.mongo.Client.Database(database).Collection(d.name()), 0, d.count)
	}
	db := l.mongo.Client.Database(d.namespace(), options.Database().SetWriteConcern(writeconcern.W1()))
	group, visiting := errgroup.WithContext(ctx)
	group.SetLimit(8)
	for i := range d.collections {
		group.Go(func() error {
			return visit(visiting, db.Collection(siteCollection(i)), i*d.count/d.collections, (i+1)*d.count/d.collections)
		})
	}
	return group.Wait()
}

// A receipt is stored when a data set is complete.
type receipt struct {
	Name  string      `bson:"_id"`
	Since clusterTime `bson:"since"`
}

// load makes the data set unless it is there already, and returns the time from
// which the change stream has one event for each document. If that history is
// needed and the oplog has lost it, the data set is made again.
func (d dataset) load(ctx context.Context, l *lab, needHistory bool) (clusterTime, error) {
	receipts := l.mongo.Client.Database(database).Collection("receipts")
	var loaded receipt
	err := receipts.FindOne(ctx, bson.M{"_id": d.name()}).Decode(&loaded)
	usable := err == nil
	if usable && needHistory {
		usable, err = oplogReaches(ctx, l, loaded.Since)
	}
	if err != nil && !errors.Is(err, mongo.ErrNoDocuments) {
		return 0, err
	}
	if usable {
		return loaded.Since, nil
	}

	progress("loading %s", d.namespace())
	if _, err := receipts.DeleteOne(ctx, bson.M{"_id": d.name()}); err != nil {
		return 0, err
	}
	since, err := d.create(ctx, l)
	if err != nil {
		return 0, fmt.Errorf("load %s: %w", d.namespace(), err)
	}
	_, err = receipts.InsertOne(ctx, receipt{d.name(), since})
	return since, err
}

func (d dataset) create(ctx context.Context, l *lab) (since clusterTime, err error) {
	if err := d.each(ctx, l, func(ctx context.Context, c *mongo.Collection, _, _ int) error { return c.Drop(ctx) }); err != nil {
		return 0, err
	}
	if since, err = nextClusterTime(ctx, l); err != nil {
		return 0, err
	}
	if err := d.each(ctx, l, d.fill); err != nil {
		return 0, err
	}
	if d.history == updated || d.history == hammered {
		if since, err = nextClusterTime(ctx, l); err != nil {
			return 0, err
		}
	}
	if err := d.each(ctx, l, d.change); err != nil {
		return 0, err
	}
	// Otherwise the server would be writing all this to disk during the first run.
	return since, l.mongo.Client.Database("admin").RunCommand(ctx, bson.M{"fsync": 1}).Err()
}

func (d dataset) fill(ctx context.Context, collection *mongo.Collection, from, to int) error {
	const batch, writers = 1000, 3
	if d.history == hammered {
		to = hammeredCount
	}
	group, writing := errgroup.WithContext(ctx)
	group.SetLimit(writers)
	for start := from; start < to && writing.Err() == nil; start += batch {
		group.Go(func() error { return insert(writing, collection, d.shape, start, min(start+batch, to)) })
	}
	return errors.Join(group.Wait(), ctx.Err())
}

func (d dataset) change(ctx context.Context, collection *mongo.Collection, _, _ int) (err error) {
	change := bson.M{"$set": bson.M{"status": "returned"}, "$inc": bson.M{"revision": 1}}
	switch d.history {
	case updated:
		_, err = collection.UpdateMany(ctx, bson.D{}, change)
	case deleted:
		_, err = collection.DeleteMany(ctx, bson.D{})
	case hammered:
		update := func(n int) []mongo.WriteModel {
			return []mongo.WriteModel{mongo.NewUpdateOneModel().SetFilter(bson.M{"_id": documentID(n)}).SetUpdate(change)}
		}
		_, err = collection.BulkWrite(ctx, append(slices.Repeat(update(0), d.count-1), update(1)...))
	}
	return err
}

// insert writes the documents numbered from up to, but not including, to.
func insert(ctx context.Context, collection *mongo.Collection, s shape, from, to int) error {
	documents := make([]any, 0, to-from)
	for n := from; n < to; n++ {
		documents = append(documents, s.document(n))
	}
	_, err := collection.InsertMany(ctx, documents)
	return err
}

// A clusterTime is a BSON timestamp as the one number that both tools accept.
type clusterTime int64

func clusterTimeOf(t bson.Timestamp) clusterTime { return clusterTime(t.T)<<32 | clusterTime(t.I) }

// nextClusterTime is after every write so far, and not after any write to come.
func nextClusterTime(ctx context.Context, l *lab) (clusterTime, error) {
	var reply struct {
		Time bson.Timestamp `bson:"operationTime"`
	}
	err := l.mongo.Client.Database("admin").RunCommand(ctx, bson.M{"ping": 1}).Decode(&reply)
	return clusterTimeOf(reply.Time) + 1, err
}

func oplogReaches(ctx context.Context, l *lab, t clusterTime) (bool, error) {
	var oldest struct {
		Time bson.Timestamp `bson:"ts"`
	}
	oplog := l.mongo.Client.Database("local").Collection("oplog.rs")
	err := oplog.FindOne(ctx, bson.D{}, options.FindOne().SetSort(bson.M{"$natural": 1})).Decode(&oldest)
	return clusterTimeOf(oldest.Time) <= t, err
}
