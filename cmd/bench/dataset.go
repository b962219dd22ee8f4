package main

import (
	"context"
	"errors"
	"fmt"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
	"golang.org/x/sync/errgroup"
)

// database holds the data sets. It is left on a server that the environment
// names, for the next invocation.
const database = "director_bench"

// A dataset is a collection of generated documents, numbered from 0.
type dataset struct {
	shape   shape
	count   int
	updated bool // each document was updated once, and the history starts there
}

func (d dataset) scaled(l *lab) dataset {
	d.count = l.scaled(d.count)
	return d
}

func (d dataset) name() string {
	name := fmt.Sprintf("%s_%d", d.shape, d.count)
	if d.updated {
		name += "_updated"
	}
	return name
}

func (d dataset) namespace() string { return database + "." + d.name() }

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
	collection := l.mongo.Client.Database(database).Collection(d.name())
	if err := collection.Drop(ctx); err != nil {
		return 0, err
	}
	if since, err = nextClusterTime(ctx, l); err != nil {
		return 0, err
	}
	if err := d.fill(ctx, collection); err != nil {
		return 0, err
	}
	if d.updated {
		if since, err = nextClusterTime(ctx, l); err != nil {
			return 0, err
		}
		change := bson.M{"$set": bson.M{"status": "returned"}, "$inc": bson.M{"revision": 1}}
		if _, err := collection.UpdateMany(ctx, bson.D{}, change); err != nil {
			return 0, err
		}
	}
	// Otherwise the server would be writing all this to disk during the first run.
	return since, l.mongo.Client.Database("admin").RunCommand(ctx, bson.M{"fsync": 1}).Err()
}

func (d dataset) fill(ctx context.Context, collection *mongo.Collection) error {
	const batch, writers = 1000, 3
	group, writing := errgroup.WithContext(ctx)
	group.SetLimit(writers)
	for from := 0; from < d.count && writing.Err() == nil; from += batch {
		group.Go(func() error { return insert(writing, collection, d.shape, from, min(from+batch, d.count)) })
	}
	return errors.Join(group.Wait(), ctx.Err())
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
