package state

import (
	"context"
	"errors"
	"slices"
	"unicode/utf8"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
)

// keysPerQuery keeps a list of long keys within the size of a document.
const keysPerQuery = 1000

// entry holds a value, or else names the blob whose parts do.
type entry struct {
	ID    string        `bson:"_id"`
	Value []byte        `bson:"v,omitempty"`
	Blob  bson.ObjectID `bson:"blob,omitempty"`
	Size  int           `bson:"size,omitempty"`
}

type part struct {
	Key  string        `bson:"key"`
	Blob bson.ObjectID `bson:"blob"`
	N    int           `bson:"n"`
	Data []byte        `bson:"data"`
}

// idOf spells each byte of a key as one character. MongoDB orders text by its bytes, but binary data by length first.
func idOf(key []byte) string {
	id := make([]byte, 0, 2*len(key))
	for _, b := range key {
		id = utf8.AppendRune(id, rune(b))
	}
	return string(id)
}

func keyOf(id string) []byte {
	key := make([]byte, 0, len(id))
	for _, r := range id {
		key = append(key, byte(r))
	}
	return key
}

// Get implements Store.
func (m *Mongo) Get(ctx context.Context, keys [][]byte, found func(int, []byte)) error {
	offset := 0
	for page := range slices.Chunk(keys, keysPerQuery) {
		ids, wanted := make([]string, len(page)), make(map[string][]int, len(page))
		for i, key := range page {
			ids[i] = idOf(key)
			wanted[ids[i]] = append(wanted[ids[i]], offset+i)
		}
		offset += len(page)
		err := insist(ctx, func(ctx context.Context) error {
			return m.find(ctx, bson.M{"$in": ids}, keysPerQuery+1, func(e *entry) bool {
				for _, i := range wanted[e.ID] {
					found(i, e.Value)
				}
				delete(wanted, e.ID) // an attempt that is repeated finds it again
				return true
			})
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// Scan implements Store. With no prefix it reads a snapshot.
func (m *Mongo) Scan(ctx context.Context, prefix, from []byte, visit func(key, value []byte) bool) error {
	if len(prefix) == 0 {
		session, err := m.client.StartSession(options.Session().SetSnapshot(true))
		if err != nil {
			return err
		}
		defer session.EndSession(ctx)
		ctx = mongo.NewSessionContext(ctx, session)
	}
	const firstBatch = 64 // many scans want only their first key
	start, end := max(idOf(prefix), idOf(from)), idOf(prefix)+string(rune(0x100))
	for {
		interrupted := false // after it had come further, which a long scan may be any number of times
		err := insist(ctx, func(ctx context.Context) error {
			began := start
			err := m.find(ctx, bson.M{"$gte": start, "$lt": end}, firstBatch, func(e *entry) bool {
				start = e.ID + "\x00"
				return visit(keyOf(e.ID), e.Value)
			})
			if interrupted = err != nil && start != began; interrupted {
				return nil
			}
			return err
		})
		if !interrupted {
			return err
		}
	}
}

// find visits the entries whose ids meet a condition, in order and with their whole values.
func (m *Mongo) find(ctx context.Context, ids bson.M, firstBatch int32, visit func(*entry) bool) error {
	cursor, err := m.entries.Find(ctx, bson.M{"_id": ids}, options.Find().SetSort(bson.M{"_id": 1}).SetBatchSize(firstBatch))
	if err != nil {
		return err
	}
	defer cursor.Close(ctx)
	for cursor.SetBatchSize(keysPerQuery); cursor.Next(ctx); {
		var e entry
		if err = cursor.Decode(&e); err == nil && !e.Blob.IsZero() {
			err = m.assemble(ctx, &e)
		}
		if err != nil || !visit(&e) {
			return err
		}
	}
	return cursor.Err()
}

func (m *Mongo) assemble(ctx context.Context, e *entry) error {
	cursor, err := m.parts.Find(ctx, bson.M{"key": e.ID, "blob": e.Blob}, options.Find().SetSort(bson.M{"n": 1}))
	if err != nil {
		return err
	}
	defer cursor.Close(ctx)
	for e.Value = make([]byte, 0, e.Size); cursor.Next(ctx); {
		_, data, _ := cursor.Current.Lookup("data").BinaryOK()
		e.Value = append(e.Value, data...)
	}
	if cursor.Err() == nil && len(e.Value) != e.Size {
		return errors.New("a value lacks some of its parts") // as when it has just been replaced
	}
	return cursor.Err()
}
