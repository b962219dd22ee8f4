// Package lookup fetches the documents that pipelines join. An [Inquiry] gathers the lookups of one batch, and a
// [Finder] asks the input for them together and keeps the answers. Package joins keeps the results up to date.
package lookup

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/zeebo/xxh3"

	"github.com/datastream-director/datastream/director/host"
	"github.com/datastream-director/datastream/pipelines/document"
	"github.com/datastream-director/datastream/pipelines/join"
	pb "github.com/datastream-director/datastream/plugins/proto"
	"github.com/datastream-director/datastream/plugins/record"
)

const (
	// shelfBytes bounds the answers about one namespace that are kept for later batches.
	shelfBytes = 8 << 20
	// answerBytes bounds the documents of one answer.
	answerBytes = 32 << 20
)

var errAnswerTooLarge = host.Refusal("the joined documents take more than 32 MiB; name fewer in fields, or join fewer")

// Asker visits, in pages, the documents that a query finds. They are the visitor's to keep.
type Asker func(ctx context.Context, q *pb.QueryRequest, visit func([]record.Record) error) error

// Finder answers the lookups of some batches, and keeps the answers. None is ever taken back: batches that come after
// a change get another finder, which lacks the changed namespace's shelf.
type Finder struct {
	ask     Asker
	mu      sync.Mutex
	shelves map[string]*shelf // by namespace
}

type shelf struct {
	namespace string
	mu        sync.RWMutex
	answers   map[xxh3.Uint128]*Answer
	bytes     int
}

// Answer is the documents that one value joins.
type Answer struct {
	Subject   Subject
	Namespace string
	Value     record.Key
	documents []document.Value
	// Members are the documents' keys, unless they are the value itself.
	Members []record.Key
	bytes   int
	Err     error
}

// NewFinder returns a finder that knows no answers yet.
func NewFinder(ask Asker) *Finder { return &Finder{ask: ask, shelves: map[string]*shelf{}} }

// After returns the finder for the batches that follow these changes to joined documents.
func (f *Finder) After(changes []record.Record) *Finder {
	f.mu.Lock()
	defer f.mu.Unlock()
	next := f
	for namespace, s := range f.shelves {
		s.mu.RLock()
		full := s.bytes > shelfBytes
		s.mu.RUnlock()
		if full || slices.ContainsFunc(changes, func(r record.Record) bool { return r.Namespace == namespace }) {
			next = next.forked(f)
			delete(next.shelves, namespace)
		}
	}
	if len(changes) > 0 { // an earlier batch may yet make a shelf in f, and fill it from before the changes
		next = next.forked(f)
	}
	return next
}

func (f *Finder) forked(original *Finder) *Finder {
	if f != original {
		return f
	}
	return &Finder{ask: f.ask, shelves: maps.Clone(f.shelves)}
}

func (f *Finder) shelf(namespace string) *shelf {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.shelves[namespace] == nil {
		namespace = strings.Clone(namespace)
		f.shelves[namespace] = &shelf{namespace: namespace, answers: map[xxh3.Uint128]*Answer{}}
	}
	return f.shelves[namespace]
}

func (s *shelf) get(label xxh3.Uint128) *Answer {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.answers[label]
}

// order is the values of one join that a batch waits for.
type order struct {
	join    join.Join
	shape   uint64
	answers map[xxh3.Uint128]*Answer
}

// shapeOf tells apart the joins that give different answers.
func shapeOf(j *join.Join) uint64 {
	shape := FieldID(j.Namespace, j.Field)
	for _, name := range j.Fields {
		shape = xxh3.HashStringSeed(name, shape)
	}
	return shape
}

// fill completes the answers of an order, and shelves them.
func (f *Finder) fill(ctx context.Context, o *order) error {
	var values []record.Key
	for _, a := range o.answers {
		values = append(values, a.Value)
	}
	for run := range RunsOf(values) {
		if err := f.fillSome(ctx, o, run); err != nil {
			return err
		}
	}
	s := f.shelf(o.join.Namespace)
	s.mu.Lock()
	defer s.mu.Unlock()
	for label, a := range o.answers {
		const overhead = 200
		s.answers[label], s.bytes = a, s.bytes+overhead+len(a.Value)+a.bytes
	}
	return nil
}

func (f *Finder) fillSome(ctx context.Context, o *order, values []record.Key) error {
	var spelling, held []byte
	labelOf := func(value record.Key) xxh3.Uint128 {
		spelling = join.AppendSpelling(spelling[:0], value)
		return xxh3.Hash128Seed(spelling, o.shape)
	}
	found := make(map[xxh3.Uint128][]*record.Record, len(values))
	for _, value := range values {
		found[labelOf(value)] = nil
	}
	q := &pb.QueryRequest{Namespace: o.join.Namespace, Field: o.join.Field, Values: PackValues(values), Fields: o.join.Fields}
	err := f.ask(ctx, q, func(page []record.Record) error {
		for i := range page {
			join.Values(bodyOf(&page[i]), o.join.Field, func(v document.Value) {
				held, _ = v.AppendTyped(held[:0]) // what cannot be written joins nothing
				label := labelOf(held)
				if list, asked := found[label]; asked {
					if a := o.answers[label]; a.bytes <= answerBytes {
						found[label], a.bytes = append(list, &page[i]), a.bytes+page[i].Size()
					}
				}
			})
		}
		return nil
	})
	if _, refused := errors.AsType[host.Refusal](err); err != nil && !refused {
		return fmt.Errorf("look up in %s: %w", o.join.Namespace, err)
	}
	for label, list := range found {
		o.answers[label].complete(list, o.join.Field, err)
	}
	return nil
}

func (a *Answer) complete(found []*record.Record, field string, refused error) {
	slices.SortFunc(found, func(x, y *record.Record) int { return compareKeys(x.Key, y.Key) })
	for _, r := range slices.CompactFunc(found, func(x, y *record.Record) bool { return bytes.Equal(x.Key, y.Key) }) {
		if a.documents = append(a.documents, bodyOf(r)); field != join.KeyField {
			a.Members = append(a.Members, r.Key)
		}
	}
	if a.Err = refused; a.bytes > answerBytes {
		a.documents, a.Err = nil, errAnswerTooLarge
	}
}
