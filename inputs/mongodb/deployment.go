package mongodb

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
	"go.mongodb.org/mongo-driver/v2/mongo/readconcern"
	"go.mongodb.org/mongo-driver/v2/mongo/readpref"

	"github.com/datastream-director/datastream/plugins/mongoconn"
	"github.com/datastream-director/datastream/plugins/record"
	"github.com/datastream-director/datastream/plugins/sdk"
)

// queryLimit bounds a query that reads one page.
const queryLimit = 2 * time.Minute

// deployment is a server that has just answered.
type deployment struct {
	*input
	client                     *mongo.Client
	identity                   identity
	standalone, sharded, basic bool
	release                    mongoconn.Version
	*catalog
	joins joins
	lift
	// share is the keys that a read is for.
	share share
	// now is the time of the latest write, and wall is the server's clock.
	now  clusterTime
	wall time.Time
}

// identity tells one replica set from another. What the server does not say is empty.
type identity struct {
	Name string        `bson:"name,omitempty"`
	ID   bson.ObjectID `bson:"id,omitempty"`
}

func (a identity) differs(b identity) bool {
	if !a.ID.IsZero() && !b.ID.IsZero() {
		return a.ID != b.ID
	}
	return a.Name != b.Name
}

func (in *input) connect(ctx context.Context) (*deployment, error) {
	client, err := in.connection.Client()
	if err != nil {
		return nil, err
	}
	hello, err := mongoconn.Hello(ctx, client)
	if err == nil {
		err = in.demandFeatures(hello.Version)
	}
	if err != nil {
		return nil, err
	}
	d := &deployment{
		input: in, client: client, identity: identity{Name: hello.SetName}, now: clusterTimeOf(hello.OperationTime), wall: hello.LocalTime,
		standalone: hello.SetName == "" && !hello.IsRouter() && !hello.Unconfigured, sharded: hello.IsRouter(), release: hello.Version,
		basic: in.lacksFeatures.Load(),
	}
	switch {
	case d.standalone && in.Follow:
		return nil, errStandalone
	case d.standalone:
		d.now = clusterTime(d.wall.Unix() << 32)
	case d.now == 0 && hello.SetName == "globaldb":
		return nil, sdk.Fatalf(onCosmos)
	case d.now == 0:
		return nil, errors.New("the replica set has no primary yet; if it is new, run rs.initiate()")
	}
	if d.catalog = in.surveyed.Load(); d.catalog == nil {
		if d.catalog, err = d.survey(ctx); err != nil {
			return nil, err
		}
		in.surveyed.Store(d.catalog)
	}
	return d, nil
}

// demandFeatures refuses the settings that need a later server.
func (in *input) demandFeatures(release mongoconn.Version) error {
	switch {
	case release >= mongoconn.Version6:
	case in.Follow && in.Images != "lookup":
		return sdk.Fatalf("images: %s needs MongoDB 6.0 or later; remove it, or upgrade the server", in.Images)
	case slices.ContainsFunc(in.recipes, func(r *recipe) bool { return r.mayLoseID }):
		return sdk.Fatalf("stages in aggregate that might lose the _id, such as $replaceRoot, need MongoDB 6.0 or later; reshape with $project, or upgrade the server")
	}
	return nil
}

// copyOf returns the record, without key and body, of a document that is read at or after a time.
func (d *deployment) copyOf(namespace string, t clusterTime) record.Record {
	r := record.Record{Op: record.Copy, Format: record.BSON, Namespace: namespace, Version: d.version(t, copyOrdinal), Time: time.Now().UnixMilli()}
	if d.ClusterTime {
		r.Meta = t.appendMeta(nil)
	}
	return r
}

// identify adds the replica set's id, which outlasts its hosts and differs between sets of one name. This is the
// one way to get it with no privilege, and a server that does not know it leaves just the name.
func (d *deployment) identify(ctx context.Context) error {
	if d.sharded {
		return d.identifyCluster(ctx)
	}
	var reply struct {
		Data struct {
			ID bson.ObjectID `bson:"replicaSetId"`
		} `bson:"$replData"`
	}
	err := d.client.Database("admin").RunCommand(ctx, bson.D{{Key: "ping", Value: 1}, {Key: "$replData", Value: 1}}).Decode(&reply)
	if d.identity.ID = reply.Data.ID; mongo.IsNetworkError(err) || mongo.IsTimeout(err) {
		return err
	}
	return nil
}

// identifyCluster adds the cluster's id, if the user may read it.
func (d *deployment) identifyCluster(ctx context.Context) error {
	var version struct {
		ID bson.ObjectID `bson:"clusterId"`
	}
	err := d.collection("config.version").FindOne(ctx, bson.D{}).Decode(&version)
	if d.identity.ID = version.ID; mongo.IsNetworkError(err) || mongo.IsTimeout(err) {
		return err
	}
	return nil
}

func (d *deployment) collection(namespace string) *mongo.Collection {
	database, name, _ := strings.Cut(namespace, ".")
	o := options.Collection().SetReadConcern(readconcern.Majority())
	if d.basic {
		o.SetReadPreference(readpref.Primary())
	}
	return d.client.Database(database).Collection(name, o)
}

// after runs queries that see every change up to a time, on whichever member serves them.
func (d *deployment) after(ctx context.Context, t clusterTime, query func(context.Context) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer time.AfterFunc(queryLimit, func() { cancel(fmt.Errorf("a query got no answer within %s", queryLimit)) }).Stop()
	err := d.atOrAfter(ctx, t, query)
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

// atOrAfter is after with no limit of time.
func (d *deployment) atOrAfter(ctx context.Context, t clusterTime, query func(context.Context) error) error {
	causal := !d.standalone && !d.basic
	return d.client.UseSessionWithOptions(ctx, options.Session().SetCausalConsistency(causal), func(ctx context.Context) error {
		if causal {
			if err := mongo.SessionFromContext(ctx).AdvanceOperationTime(t.timestamp()); err != nil {
				return err
			}
		}
		return query(ctx)
	})
}

// list returns the selected collections and named views that exist.
func (d *deployment) list(ctx context.Context) (namespaces []string, err error) {
	databases := d.selection.databases()
	if databases == nil {
		if databases, err = d.client.ListDatabaseNames(ctx, bson.D{}); err != nil {
			return nil, err
		}
	}
	for _, database := range databases {
		found, err := d.listings(ctx, database, false)
		if err != nil {
			return nil, err
		}
		for _, c := range found {
			namespace := database + "." + c.Name
			switch _, isRead := d.views[namespace]; {
			case !d.selection.matches(namespace):
			case c.Type == "collection" || isRead:
				namespaces = append(namespaces, namespace)
			case c.Type == "view" && slices.Contains(d.selection.named(), namespace):
				return nil, errViewsChanged
			case slices.Contains(d.selection.named(), namespace):
				return nil, sdk.Fatalf("%s is of the type %q, whose changes MongoDB does not report; name an ordinary collection, or to copy it make a view of it and name that", namespace, c.Type)
			default:
				d.log.Info("left out, since it is no ordinary collection", "namespace", namespace, "type", c.Type)
			}
		}
	}
	return namespaces, nil
}

// probe tries each kind of request that a read makes.
func (d *deployment) probe(ctx context.Context) error {
	namespaces, err := d.list(ctx)
	if err == nil {
		d.warnOfUnmatched(namespaces)
		err = d.tryRecipes(ctx, namespaces)
	}
	if err == nil && d.Follow {
		err = d.canStreamFrom(ctx, d.now+1)
	}
	for _, namespace := range append(d.selection.namespaces(), namespaces[:min(len(namespaces), 1)]...) {
		if err == nil {
			if err = d.collection(namespace).FindOne(ctx, bson.D{{Key: "_id", Value: nil}}).Err(); errors.Is(err, mongo.ErrNoDocuments) {
				err = nil
			}
		}
	}
	return err
}
