package mongodb

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"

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
		if events[i].needsLookup() {
			lookups++
		}
		if lookups == s.chunk || events[i].Op == record.Drop {
			return i + 1
		}
	}
	return len(events)
}

func (e *event) needsLookup() bool { return e.Body == nil && e.Op.HasBody() || e.hasShardKey }

// origin is what decides how the documents of events are read.
type origin struct{ namespace, operation string }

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

func (s *sender) add(e *event, found map[origin]map[string]document) {
	if !e.needsLookup() {
		s.records = append(s.records, e.Record)
		return
	}
	r := e.Record
	switch doc, exists := found[origin{r.Namespace, e.operation}][string(r.Key)]; {
	case exists:
		// A change of shard key is a delete and an insert, in either order.
		if r.Op == record.Delete {
			r.Op = record.Update
		}
		if r.Body == nil {
			r.Body = doc.body
		}
		if doc.fault != "" {
			r.Extra = &record.Extra{Unreadable: doc.fault}
		}
	case e.operation != "" && r.Op == record.Update: // it may have left a filter
		r.Op = record.Delete
	case r.Body == nil && r.Op != record.Delete:
		// A document that is gone, or has another spelling of its _id by now, has a later event that says so.
		return
	}
	s.records = append(s.records, r)
}

// lookUp returns the documents that events need, by key.
func (s *sender) lookUp(ctx context.Context, chunk []event) (found map[origin]map[string]document, err error) {
	var wanted map[origin][]record.Key
	for i := range chunk {
		if e := &chunk[i]; e.needsLookup() {
			if wanted == nil {
				wanted, found = map[origin][]record.Key{}, map[origin]map[string]document{}
			}
			if e.Op == record.Update && e.Body == nil && e.operation == "" {
				s.warnOfMissingImages(e.Namespace)
			}
			from := origin{e.Namespace, e.operation}
			wanted[from] = append(wanted[from], e.Key)
		}
	}
	if wanted == nil {
		return nil, nil
	}
	asked, origins := 0, slices.Collect(maps.Keys(wanted))
	for from, keys := range wanted {
		found[from], asked = make(map[string]document, len(keys)), asked+len(keys)
	}
	var keeping sync.Mutex
	err = s.after(ctx, chunk[len(chunk)-1].time, func(ctx context.Context) error {
		return s.overlap(ctx, len(origins), func(ctx context.Context, i int) error {
			from, documents := origins[i], found[origins[i]]
			return s.fetchChanged(ctx, from.namespace, cmp.Or(from.operation, "update"), wanted[from], func(doc document) error {
				keeping.Lock()
				defer keeping.Unlock()
				if len(s.arena) > 8*lookupBytes && asked > 1 {
					return errTooMuch
				}
				documents[string(s.arena.key(doc.id))] = document{body: s.arena.keep(doc.body), fault: doc.fault}
				return nil
			})
		})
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

// emitInTurn sends the records when no page of a copy is under way, and moves the position past them.
func (s *sender) emitInTurn(ctx context.Context, chunk []event, changes positions) error {
	s.gate.Lock()
	defer s.gate.Unlock()
	if len(chunk) > 0 {
		last := &chunk[len(chunk)-1]
		if s.position = max(s.position, last.time); last.kind == arrived {
			s.log.Info("a collection was renamed, and is copied under its new name", "namespace", last.Namespace)
			if err := s.copier.plan(ctx, changes, task{Namespace: last.Namespace, Repeated: true}); err != nil {
				return err
			}
		}
	}
	for _, r := range slices.Backward(s.records) {
		if r.Op != record.Drop {
			break
		}
		s.twins.forget(r.Namespace, changes)
		s.dropped.Store(true)
	}
	return s.emit(sdk.Batch{Records: s.records, Positions: changes})
}
