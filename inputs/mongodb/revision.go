package mongodb

import (
	"context"
	"errors"
	"slices"
	"strings"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/datastream-director/datastream/plugins/mongoconn"
	"github.com/datastream-director/datastream/plugins/record"
)

// A revision is an update within a field's value, which is then a document. The event does not tell the whole of that
// value, and a lookup may come too late to see it.
type revision struct {
	// change is its place among the joined changes.
	change int
	// paths are those that it has changed in part.
	paths []string
	time  clusterTime
}

// completeRevisions reads the documents as they were right after the updates that change a relation's value in part.
// Where the server no longer has that state, the update becomes a drop, which stands for all values.
func (s *sender) completeRevisions(ctx context.Context, changes joinedChanges) error {
	for _, v := range changes.revisions {
		r := &changes.list[v.change]
		// A lookup step needs none of this, since director stores what that has seen.
		if !slices.ContainsFunc(s.Relate, func(e Relation) bool { return e.From == r.Namespace && slices.Contains(v.paths, e.ForeignField) }) {
			continue
		}
		switch then, err := s.documentAt(ctx, r.Namespace, r.Key, v.time); {
		case err == nil:
			r.Body = pick(then, s.joins.fields[r.Namespace])
		case errors.Is(err, mongo.ErrNoDocuments): // the same transaction has deleted it
		case s.basic, mongoconn.HasCode(err, codeSnapshotTooOld, codeSnapshotUnavailable, codeStaleChunkHistory):
			r.Op, r.Key = record.Drop, nil
		default:
			return err
		}
	}
	return nil
}

func (d *deployment) documentAt(ctx context.Context, namespace string, key record.Key, t clusterTime) (document bson.Raw, err error) {
	ctx, cancel := context.WithTimeout(ctx, queryLimit)
	defer cancel()
	database, name, _ := strings.Cut(namespace, ".")
	err = d.client.UseSessionWithOptions(ctx, options.Session().SetSnapshot(true).SetSnapshotTime(*t.timestamp()), func(ctx context.Context) error {
		document, err = d.client.Database(database).Collection(name).FindOne(ctx, oneOf("_id", []record.Key{key})).Raw()
		return err
	})
	return document, err
}
