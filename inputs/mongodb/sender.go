package mongodb

import (
	"bytes"
	"context"
	"errors"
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

// lookupBytes is the size at which the lookups for one chunk of events aim. Far more than that is given up and
// asked for again in smaller parts.
const lookupBytes = 2 << 20

var errTooMuch = errors.New("the documents are too large to look up together")

// sender turns events into records. It fetches the documents of updates with one query for many, which is
// several times faster than having the server look up each.
type sender struct {
	*reader
	// chunk is how many documents to look up at once.
	chunk   int
	records []record.Record
	arena   arena
	warned  bool
}

func (s *sender) send(ctx context.Context, batch *events) error {
	for rest := batch.list; ; {
		chunk := rest[:s.cut(rest)]
		changes := positions{}
		err := s.complete(ctx, chunk, changes)
		if errors.Is(err, errTooMuch) {
			s.chunk = max(min(s.chunk, len(chunk))/4, 1)
			continue
		} else if err != nil {
			return err
		}
		if rest = rest[len(chunk):]; len(rest) == 0 && batch.bookmark != nil {
			put(changes, streamKey, batch.bookmark)
		}
		if err := s.emitInTurn(ctx, chunk, changes); err != nil || len(rest) == 0 {
			return err
		}
	}
}

// cut returns the length of the next chunk, which ends at a drop or a rename.
func (s *sender) cut(events []event) int {
	lookups := 0
	for i := range events {
		if events[i].lacksBody() {
			lookups++
		}
		if lookups == s.chunk || events[i].Op == record.Drop {
			return i + 1
		}
	}
	return len(events)
}

func (e *event) lacksBody() bool { return e.Op == record.Update && e.Body == nil }

// complete makes the records of a chunk.
func (s *sender) complete(ctx context.Context, chunk []event, changes positions) error {
	if s.records, s.arena = s.records[:0], s.arena.emptied(); len(chunk) == 0 {
		return nil
	}
	found, err := s.lookUp(ctx, chunk)
	if err != nil {
		return err
	}
	for i := range chunk {
		s.add(&chunk[i], found)
	}
	if !s.twins.mayHaveAny(s.records) {
		return nil
	}
	return s.after(ctx, chunk[len(chunk)-1].time, func(ctx context.Context) (err error) {
		s.records, err = s.twins.mark(ctx, s.records, changes)
		return err
	})
}

func (s *sender) add(e *event, found map[string]map[string][]byte) {
	r := e.Record
	if e.lacksBody() {
		// A document that is gone, or has another spelling of its _id by now, has a later event that says so.
		if r.Body = found[r.Namespace][string(r.Key)]; r.Body == nil {
			return
		}
	}
	if e.kind == replaced {
		if id, _ := rawbson.Lookup(r.Body, "_id"); id.Type != r.Key.Value().Type || !bytes.Equal(id.Data, r.Key.Value().Data) {
			gone := r
			gone.Op, gone.Body = record.Delete, nil
			s.records, r.Key = append(s.records, gone), s.arena.key(id)
		}
	}
	if e.kind != arrived {
		s.records = append(s.records, r)
	}
	if r.Namespace = e.renamedTo; r.Namespace != "" {
		s.records = append(s.records, r)
	}
}

// lookUp returns the documents that updates lack, by namespace and key.
func (s *sender) lookUp(ctx context.Context, chunk []event) (found map[string]map[string][]byte, err error) {
	var wanted map[string][]record.Key
	for i := range chunk {
		if e := &chunk[i]; e.lacksBody() {
			if wanted == nil {
				wanted, found = map[string][]record.Key{}, map[string]map[string][]byte{}
			}
			wanted[e.Namespace] = append(wanted[e.Namespace], e.Key)
		}
	}
	if wanted == nil {
		return nil, nil
	}
	asked := 0
	err = s.after(ctx, chunk[len(chunk)-1].time, func(ctx context.Context) error {
		for namespace, keys := range wanted {
			s.warnOfMissingImages(namespace)
			documents := make(map[string][]byte, len(keys))
			found[namespace], asked = documents, asked+len(keys)
			err := findByKeys(ctx, s.collection(namespace), keys, func(id rawbson.Value, document []byte) error {
				if len(s.arena) > 8*lookupBytes && asked > 1 {
					return errTooMuch
				}
				documents[string(s.arena.key(id))] = s.arena.keep(document)
				return nil
			})
			if err != nil {
				return err
			}
		}
		return nil
	})
	if err == nil {
		s.chunk = min(max(fit(asked, len(s.arena), lookupBytes), min(s.chunk, lookupBytes*asked/(len(s.arena)+1))), eventsPerBatch)
	}
	return found, err
}

func (s *sender) warnOfMissingImages(namespace string) {
	if s.Images != "lookup" && !s.warned {
		s.warned = true
		s.log.Warn("an update has no post-image, so its document is looked up; turn on changeStreamPreAndPostImages for the collection with collMod", "namespace", namespace)
	}
}

// findByKeys lends visit each document that has one of the keys.
func findByKeys(ctx context.Context, c *mongo.Collection, keys []record.Key, visit func(id rawbson.Value, document []byte) error) error {
	start, list := bsoncore.AppendArrayStart(nil)
	for i, key := range keys {
		list = append(append(strconv.AppendInt(append(list, key[0]), int64(i), 10), 0), key[1:]...)
	}
	list, _ = bsoncore.AppendArrayEnd(list, start)
	filter := bson.D{{Key: "_id", Value: bson.D{{Key: "$in", Value: bson.RawValue{Type: bson.TypeArray, Value: list}}}}}
	cursor, err := c.Find(ctx, filter, options.Find().SetBatchSize(int32(len(keys)+1)))
	if err != nil {
		return err
	}
	defer cursor.Close(ctx)
	for cursor.Next(ctx) {
		id, _ := rawbson.Lookup(cursor.Current, "_id")
		if err := visit(id, cursor.Current); err != nil {
			return err
		}
	}
	return cursor.Err()
}

// emitInTurn sends the records when no page of a copy is under way, and moves the position past them.
func (s *sender) emitInTurn(ctx context.Context, chunk []event, changes positions) error {
	s.gate.Lock()
	defer s.gate.Unlock()
	if len(chunk) > 0 {
		last := &chunk[len(chunk)-1]
		if s.position = max(s.position, last.time); last.renamedTo != "" {
			s.log.Info("a collection was renamed, and is copied under its new name", "namespace", last.renamedTo)
			if err := s.copier.plan(ctx, task{Namespace: last.renamedTo, Repeated: true}, changes); err != nil {
				return err
			}
		}
	}
	for _, r := range slices.Backward(s.records) {
		if r.Op != record.Drop {
			break
		}
		s.twins.forget(r.Namespace, changes)
	}
	return s.emit(sdk.Batch{Records: s.records, Positions: changes})
}
