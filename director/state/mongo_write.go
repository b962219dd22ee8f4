package state

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
	"go.mongodb.org/mongo-driver/v2/mongo/readconcern"
	"go.mongodb.org/mongo-driver/v2/mongo/readpref"
	"go.mongodb.org/mongo-driver/v2/mongo/writeconcern"
)

// A transaction must fit into the server's cache. So once it carries carriedBytes, values that are not small are
// written beforehand as parts, which count for nothing until it has named them.
const (
	carriedBytes = 4 << 20
	smallValue   = 512
	partBytes    = 4 << 20
)

var (
	errDiffers   = errors.New("the value is not the expected one")
	errUndecided = errors.New("a write to the state may or may not have been made")
)

// Apply implements Store.
func (m *Mongo) Apply(ctx context.Context, changes Changes) error { return m.write(ctx, changes, nil) }

// Swap implements Store.
func (m *Mongo) Swap(ctx context.Context, old []byte, change Change) (bool, error) {
	return swapped(m.write(ctx, Changes{change}, m.expect(change.Key, old)))
}

func (m *Mongo) write(ctx context.Context, changes Changes, guard func(context.Context) error) error {
	session, err := m.client.StartSession()
	if err != nil {
		return err
	}
	defer session.EndSession(ctx)
	return m.transact(ctx, session, changes, guard)
}

// expect returns a guard that fails unless a key has a value.
func (m *Mongo) expect(key, value []byte) func(context.Context) error {
	return func(ctx context.Context) error {
		var now []byte
		err := m.find(ctx, bson.M{"$eq": idOf(key)}, 2, func(e *entry) bool {
			now = e.Value
			return true
		})
		if err == nil && !bytes.Equal(now, value) {
			return errDiffers
		}
		return err
	}
}

func swapped(err error) (bool, error) {
	if errors.Is(err, errDiffers) {
		return false, nil
	}
	return err == nil, err
}

// transact makes the changes in one transaction, unless guard, which runs within it, fails.
func (m *Mongo) transact(ctx context.Context, session *mongo.Session, changes Changes, guard func(context.Context) error) error {
	if len(changes) == 0 {
		return nil
	}
	entries, parts := split(changes.Latest())
	if err := m.stage(ctx, parts); err != nil {
		return err
	}
	// A transaction whose commit has failed is made again. That does no harm if it stands, and ends it if it is still
	// open, since a session has one at a time.
	undecided := false
	err := insist(ctx, func(ctx context.Context) error {
		return atomically(ctx, session, func(ctx context.Context) (err error) {
			if guard != nil {
				err = guard(ctx)
			}
			for page := range slices.Chunk(entries, keysPerQuery) {
				if err == nil {
					err = m.replace(ctx, page)
				}
			}
			undecided = undecided || err == nil
			return err
		})
	})
	if undecided && err != nil && !errors.Is(err, errDiffers) {
		return fmt.Errorf("%w: %w", errUndecided, err)
	}
	return err
}

// atomically ends with ctx. The driver's WithTransaction would go on trying to commit for two minutes. It commits
// just once, because a second commit that times out leaves the driver's session unable to begin another transaction.
func atomically(ctx context.Context, session *mongo.Session, work func(context.Context) error) error {
	safely := options.Transaction().SetWriteConcern(writeconcern.Majority()).SetReadConcern(readconcern.Local()).SetReadPreference(readpref.Primary())
	if err := session.StartTransaction(safely); err != nil {
		return err
	}
	err := work(mongo.NewSessionContext(ctx, session))
	if err == nil {
		err = session.CommitTransaction(ctx)
	}
	if err != nil {
		brief, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
		defer cancel()
		_ = session.AbortTransaction(brief) // otherwise the session's next transaction ends it, or the lease's next holder
	}
	return err
}

func split(changes Changes) (entries []entry, parts []part) {
	room := carriedBytes
	for _, c := range changes {
		e := entry{ID: idOf(c.Key)}
		if len(c.Value) <= max(room, smallValue) {
			e.Value, room = c.Value, room-len(c.Value)
		} else {
			e.Blob, e.Size = bson.NewObjectID(), len(c.Value)
			for n, data := range slices.Collect(slices.Chunk(c.Value, partBytes)) {
				parts = append(parts, part{e.ID, e.Blob, n, data})
			}
		}
		entries = append(entries, e)
	}
	return entries, parts
}

// stage writes parts. Those that a crash leaves unnamed go with the next change of their key.
func (m *Mongo) stage(ctx context.Context, parts []part) error {
	if len(parts) == 0 {
		return nil
	}
	var writes []mongo.WriteModel
	for _, p := range parts {
		writes = append(writes, mongo.NewReplaceOneModel().SetFilter(bson.M{"key": p.Key, "blob": p.Blob, "n": p.N}).SetReplacement(p).SetUpsert(true))
	}
	return insist(ctx, func(ctx context.Context) error {
		_, err := m.parts.BulkWrite(ctx, writes)
		return err
	})
}

// replace writes entries, removes the empty ones, and removes the parts of their earlier values.
func (m *Mongo) replace(ctx context.Context, entries []entry) error {
	var writes []mongo.WriteModel
	var ids, removed []string
	blobs := []bson.ObjectID{}
	for _, e := range entries {
		if ids = append(ids, e.ID); e.Size > 0 {
			blobs = append(blobs, e.Blob)
		} else if len(e.Value) == 0 {
			removed = append(removed, e.ID)
			continue
		}
		writes = append(writes, mongo.NewReplaceOneModel().SetFilter(bson.D{{Key: "_id", Value: e.ID}}).SetReplacement(e).SetUpsert(true))
	}
	if removed != nil {
		writes = append(writes, mongo.NewDeleteManyModel().SetFilter(bson.M{"_id": bson.M{"$in": removed}}))
	}
	_, err := m.entries.BulkWrite(ctx, writes)
	if err == nil {
		_, err = m.parts.DeleteMany(ctx, bson.M{"key": bson.M{"$in": ids}, "blob": bson.M{"$nin": blobs}})
	}
	return err
}
