package mongodb

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
)

const (
	eventsPerBatch = 2000
	// A server answers each poll within idlePoll, even if it has nothing to report.
	idlePoll = time.Second
	// silenceLimit is how long a poll may go unanswered. It doubles while that keeps happening, since a server
	// that searches a long oplog for a rare event is silent too.
	silenceLimit = 20 * time.Second

	splitLargeEvent = "$changeStreamSplitLargeEvent"
)

// watch opens the narrowest stream that has every selected namespace, which asks for the fewest privileges.
func (d *deployment) watch(ctx context.Context, from bookmark, wantsChanged bool, poll time.Duration) (*mongo.ChangeStream, error) {
	o := options.ChangeStream().SetBatchSize(eventsPerBatch).SetMaxAwaitTime(poll)
	switch {
	case from.Token == nil:
		o.SetStartAtOperationTime(from.Time.timestamp())
	case d.basic:
		o.SetResumeAfter(from.Token)
	default:
		o.SetStartAfter(from.Token)
	}
	scope, whole := d.streamed(), d.joins.namespaces
	var stages []bson.M
	namespaces := scope.namespaces()
	alone := len(namespaces) == 1 && d.keysOf(namespaces[0]) != "" // a view has no stream of its own
	if filter := scope.filter(); filter != nil && !alone {
		stages = append(stages, bson.M{"$match": filter})
	}
	if filters := slices.Concat(d.share.eventFilters(whole), d.eventFilters(slices.Concat(whole, d.bases()))); filters != nil {
		stages = append(stages, bson.M{"$match": allOf(filters)})
	}
	stages = slices.Concat(stages, d.share.markOthers(whole), d.joins.stages())
	if wantsChanged {
		stages = append(stages, bson.M{"$addFields": bson.M{"changed": bson.M{"$concatArrays": bson.A{
			bson.M{"$map": bson.M{"input": bson.M{"$objectToArray": "$updateDescription.updatedFields"}, "in": "$$this.k"}},
			"$updateDescription.removedFields",
			bson.M{"$ifNull": bson.A{"$updateDescription.truncatedArrays.field", bson.A{}}},
		}}}})
	}
	// Without its description an event holds at most one document, and so cannot be too large.
	stages = append(stages, bson.M{"$project": bson.M{"updateDescription": 0}})
	if d.Images != "lookup" {
		o.SetFullDocument(options.WhenAvailable)
	}
	if d.Images == "both" {
		o.SetFullDocumentBeforeChange(options.WhenAvailable)
		stages = append(stages, bson.M{splitLargeEvent: bson.M{}})
	}
	if alone {
		database, collection, _ := strings.Cut(namespaces[0], ".")
		return d.client.Database(database).Collection(collection).Watch(ctx, stages, o)
	}
	if databases := scope.databases(); len(databases) == 1 {
		return d.client.Database(databases[0]).Watch(ctx, stages, o)
	}
	return d.client.Watch(ctx, stages, o)
}

func (d *deployment) canStreamFrom(ctx context.Context, t clusterTime) error {
	stream, err := d.watch(ctx, bookmark{Time: t}, false, time.Millisecond)
	if err != nil {
		return d.explainOpening(err, bookmark{Time: t})
	}
	defer stream.Close(ctx)
	for range 2 { // the first only takes what came with the opening
		stream.TryNext(ctx)
	}
	return stream.Err()
}

// earliest searches for the oldest time that the oplog holds. Reading the oplog itself would need a privilege.
func (d *deployment) earliest(ctx context.Context) (clusterTime, error) {
	lost, held := clusterTime(1<<32-1), d.now+1
	for try := lost + 1; lost+1 < held; try = lost + (held-lost)/2 {
		switch err := d.canStreamFrom(ctx, try); {
		case err == nil:
			held = try
		case historyIsLost(err):
			lost = try
		default:
			return 0, err
		}
	}
	return held, nil
}

// unlessSilent runs a call to the stream, and gives it up if the server never answers.
func (in *input) unlessSilent(ctx context.Context, call func(context.Context) error) error {
	limit := silenceLimit << min(in.silences, 8)
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	timer := time.AfterFunc(limit, cancel)
	err := call(ctx)
	if !timer.Stop() && err != nil {
		in.silences++
		return fmt.Errorf("the change stream was silent for %s, and will be opened again", limit)
	}
	return err
}
