package mongodb

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/datastream-director/datastream/plugins/mongoconn"
	"github.com/datastream-director/datastream/plugins/rawbson"
	"github.com/datastream-director/datastream/plugins/record"
	"github.com/datastream-director/datastream/plugins/sdk"
)

// Query reads at or after the deployment's latest write.
func (in *input) Query(ctx context.Context, q *sdk.Query, yield func([]record.Record) error) error {
	if err := checkCollection(q.Namespace); err != nil {
		return sdk.Refusef("%w", err)
	}
	d, err := in.connect(ctx)
	if err == nil {
		err = d.query(ctx, d.now, q, yield)
	}
	if failed, ok := errors.AsType[mongo.CommandError](err); ok && q.Native != nil && isFaultOfQuery(failed) {
		return sdk.Refusef("MongoDB refused the query of %s: %s", q.Namespace, failed.Message)
	}
	return in.explainJoin(q.Namespace, err)
}

func (d *deployment) query(ctx context.Context, t clusterTime, q *sdk.Query, yield func([]record.Record) error) error {
	// A query may find millions, so the limit is on the wait for each page.
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	silence := time.AfterFunc(queryLimit, func() { cancel(fmt.Errorf("a query got no answer within %s", queryLimit)) })
	defer silence.Stop()
	err := d.atOrAfter(ctx, t, func(ctx context.Context) error {
		cursor, err := openQuery(ctx, d.collection(q.Namespace), q)
		if err != nil {
			return err
		}
		defer cursor.Close(ctx)
		var page []record.Record
		var kept arena
		for cursor.Next(ctx) {
			r := record.Record{Op: record.Copy, Format: record.BSON, Namespace: q.Namespace, Body: kept.keep(cursor.Current)}
			if id, ok := rawbson.Lookup(r.Body, "_id"); ok {
				r.Key = kept.key(id)
			}
			if page = append(page, r); len(kept) >= pageBytes || cursor.RemainingBatchLength() == 0 {
				silence.Stop()
				if err := yield(page); err != nil {
					return err
				}
				page, kept = page[:0], kept.emptied()
				silence.Reset(queryLimit)
			}
		}
		return cursor.Err()
	})
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

func openQuery(ctx context.Context, c *mongo.Collection, q *sdk.Query) (*mongo.Cursor, error) {
	const batchSize = 20_000
	if q.Native != nil {
		stages, err := readOnlyStages(q.Native)
		if err != nil {
			return nil, err
		}
		return c.Aggregate(ctx, stages, options.Aggregate().SetAllowDiskUse(true).SetBatchSize(batchSize))
	}
	filter, o := bson.D{}, options.Find().SetBatchSize(batchSize)
	if q.Field != "" {
		sought := make(bson.A, 0, len(q.Values))
		for _, value := range q.Values {
			sought = appendSpellings(sought, record.Key(value).Value(), q.Loose)
		}
		filter = bson.D{{Key: q.Field, Value: bson.D{{Key: "$in", Value: sought}}}}
	}
	if len(q.Fields) > 0 {
		projection := bson.M{}
		for _, name := range q.Fields {
			projection[name] = 1
		}
		o.SetProjection(projection)
	}
	return c.Find(ctx, filter, o)
}

// appendSpellings appends a value in each type that is to match. It leaves out what $in would not take as a value.
func appendSpellings(sought bson.A, v rawbson.Value, loose bool) bson.A {
	switch v.Type {
	case rawbson.Regex, rawbson.Undefined, rawbson.Null:
		return sought
	case rawbson.Document:
		first, _, _, _ := rawbson.Next(rawbson.Elements(v.Data))
		if _, hasID := rawbson.Lookup(v.Data, "$id"); strings.HasPrefix(string(first), "$") && (string(first) != "$ref" || !hasID) {
			return sought
		}
	case rawbson.ObjectID:
		sought = append(sought, bson.ObjectID(v.Data).Hex())
	case rawbson.String:
		if id, err := bson.ObjectIDFromHex(string(v.Text())); err == nil {
			sought = append(sought, id)
		}
		if loose {
			if n, err := bson.ParseDecimal128(string(v.Text())); err == nil {
				sought = append(sought, n)
			}
		}
	case rawbson.Int32, rawbson.Int64, rawbson.Double, rawbson.Decimal:
		if loose {
			sought = append(sought, record.AppendKey(nil, v).String())
		}
	}
	return append(sought, bson.RawValue{Type: bson.Type(v.Type), Value: v.Data})
}

// readOnlyStages refuses the stages that write, or that never end.
func readOnlyStages(native []byte) ([]bson.Raw, error) {
	values, err := bson.RawArray(native).Values()
	stages := make([]bson.Raw, len(values))
	for i, v := range values {
		stage, isDocument := v.DocumentOK()
		if !isDocument {
			return nil, sdk.Refusef("stage %d of the query is not an object; write it like {$match: {}}", i+1)
		}
		for _, name := range []string{"$out", "$merge", "$changeStream"} {
			if _, has := rawbson.Lookup(stage, name); has {
				return nil, sdk.Refusef("a query may only read documents; remove its %s stage", name)
			}
		}
		stages[i] = stage
	}
	if err != nil {
		return nil, sdk.Refusef("the query is not an array of stages (%w)", err)
	}
	return stages, nil
}

// isFaultOfQuery knows the errors of parsing and evaluating. The server names those that have no name of their own by
// their place in its source.
func isFaultOfQuery(err mongo.CommandError) bool {
	return strings.HasPrefix(err.Name, "Location") || slices.Contains([]string{
		"BadValue", "FailedToParse", "TypeMismatch", "Overflow", "InvalidOptions", "InvalidNamespace", "InvalidPipelineOperator",
		"ConversionFailure", "ExceededMemoryLimit", "BSONObjectTooLarge", "IndexNotFound", "NoQueryExecutionPlans",
	}, err.Name)
}

var isInternal = regexp.MustCompile(internal).MatchString

func checkCollection(namespace string) error {
	if p, err := parsePattern(namespace); err != nil || !p.isLiteral() {
		return fmt.Errorf("%s is not one collection; write it like shop.brands", strconv.Quote(namespace))
	} else if isInternal(namespace) {
		return fmt.Errorf("%s belongs to the server itself; name a collection of your own", namespace)
	}
	return nil
}

// Advise looks for an index that starts with the field.
func (in *input) Advise(ctx context.Context, namespace, field string, watched bool) (string, error) {
	if err := checkCollection(namespace); err != nil {
		return "", sdk.Fatalf("%w", err)
	}
	d, err := in.connect(ctx)
	advice := ""
	if err == nil {
		advice, err = d.advise(ctx, namespace, field, watched)
	}
	return advice, in.explainJoin(namespace, err)
}

func (d *deployment) advise(ctx context.Context, namespace, field string, watched bool) (string, error) {
	database, name, _ := strings.Cut(namespace, ".")
	var found []struct{ Type string }
	cursor, err := d.client.Database(database).ListCollections(ctx, bson.M{"name": name}, options.ListCollections().SetNameOnly(true).SetAuthorizedCollections(true))
	if err == nil {
		err = cursor.All(ctx, &found)
	}
	switch {
	case err != nil:
		return "", err
	case len(found) == 0:
		return fmt.Sprintf("there is no collection %s, so nothing is joined from it; check its spelling, in which case counts", namespace), nil
	case found[0].Type == "collection" && field != "_id":
	case found[0].Type == "collection" || !watched:
		return "", nil
	default:
		return "", sdk.Fatalf("%s is of the type %q, whose changes MongoDB does not report, so what is joined from it would go stale; join the collection behind it", namespace, found[0].Type)
	}
	indexes, err := d.collection(namespace).Indexes().ListSpecifications(ctx)
	if err != nil || slices.ContainsFunc(indexes, func(index mongo.IndexSpecification) bool {
		first, _, _, _ := rawbson.Next(rawbson.Elements(index.KeysDocument))
		within, wildcard := strings.CutSuffix(string(first), "$**")
		return string(first) == field || wildcard && strings.HasPrefix(field+".", within)
	}) {
		return "", err
	}
	return fmt.Sprintf("%s has no index on %s, so each query of the join scans it; run db.getSiblingDB(%q).getCollection(%q).createIndex({%q: 1})",
		namespace, field, database, name, field), nil
}

func (in *input) explainJoin(namespace string, err error) error {
	if database, _, _ := strings.Cut(namespace, "."); mongoconn.HasCode(err, codeUnauthorized) {
		return sdk.Fatalf(`the user may not read %s, which is joined; grant it {role: "read", db: %q} (%.200s)`, namespace, database, err)
	}
	return in.explain(err)
}
