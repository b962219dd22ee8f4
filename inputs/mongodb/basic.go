package mongodb

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/datastream-director/datastream/plugins/mongoconn"
	"github.com/datastream-director/datastream/plugins/record"
	"github.com/datastream-director/datastream/plugins/sdk"
	"github.com/datastream-director/datastream/plugins/settings"
)

// This file is for servers that speak only part of MongoDB's language. With basic commands the input does without
// causal sessions, by reading from the primary, and without index bounds and startAfter.

const onCosmos = "the request-unit API of Cosmos DB reports no deletes and no cluster times, so no mirror of it can be exact; " +
	"read a MongoDB replica set, or export the documents and read the files"

// recognize tells such servers by their hosts.
func (in *input) recognize(problems *settings.Problems) {
	servers := in.connection.Servers()
	in.lacksFeatures.Store(slices.ContainsFunc(servers, mongoconn.IsDocumentDB))
	if slices.ContainsFunc(servers, func(server string) bool {
		return strings.Contains(server, ".mongo.cosmos.azure.com:") || strings.Contains(server, ".documents.azure.com:")
	}) {
		problems.Add("uri", onCosmos)
	}
}

// fallBack tells them by their first refusal, which is retried with basic commands.
func (in *input) fallBack(refusal error) error {
	if in.lacksFeatures.Swap(true) {
		return sdk.Fatalf("the server lacks a feature of MongoDB that this input needs, as DocumentDB and Cosmos DB may; upgrade its engine, or read a MongoDB replica set (%w)", refusal)
	}
	return fmt.Errorf("the server lacks a feature of MongoDB, so basic commands are used from now on (%s)", refusal.Error())
}

// bound narrows a query to what is left of a task, and returns the conditions that it needs for that.
func (p *pager) bound(find *options.FindOptionsBuilder, t *task) (conditions []bson.M) {
	switch {
	case t.From != nil && p.basic:
		conditions = append(conditions, bson.M{"_id": bson.M{"$gte": t.From.Lookup("_id")}})
	case t.From != nil:
		find.SetMin(t.From)
	}
	switch {
	case t.To != nil && p.basic:
		conditions = append(conditions, bson.M{"_id": bson.M{"$lt": t.To.Lookup("_id")}})
	case t.To != nil:
		find.SetMax(t.To)
	}
	return conditions
}

// demandOneKind refuses a collection of which $gte and $lt would see only a part.
func (d *deployment) demandOneKind(ctx context.Context, namespace string) error {
	ends, err := d.outermostKeys(ctx, namespace)
	if slices.ContainsFunc(ends, func(key record.Key) bool { return kindOf(key) != kindOf(ends[0]) }) {
		return sdk.Fatalf("the _id of %s is of several types, which this server cannot page through; give its documents one type, or exclude it", namespace)
	}
	return err
}
