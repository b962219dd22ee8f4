package lookup

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/datastream-director/datastream/director/config"
	"github.com/datastream-director/datastream/director/host"
	"github.com/datastream-director/datastream/pipelines/document"
	"github.com/datastream-director/datastream/pipelines/join"
	pb "github.com/datastream-director/datastream/plugins/proto"
	"github.com/datastream-director/datastream/plugins/record"
)

// patientPasses is how often a batch is routed again to gather its lookups, beyond once for each join. After that each
// is answered at once, so that a loop of lookups does not cost a pass for each round.
const patientPasses = 8

// Inquiry is the join.Source of one batch. A lookup that has no answer yet notes its value and
// drops the record.
// The values then go out together, and the batch is routed again.
type Inquiry struct {
	// Origin is the index of the record that is being routed, and uses lists what the records so far rest on.
	Origin int32
	Uses   []Use

	ctx    context.Context
	input  *config.Input
	finder *Finder
	// patience is how many more passes may gather their lookups.
	patience int
	orders   map[uint64]*order // by shape
	// queried keeps the results of queries from one pass to the next.
	queried      map[xxh3.Uint128]*Answer
	queriedBytes int
	// outage is why the batch cannot be routed now.
	outage error

	shelves  []*shelf // those that it has used, which spares the finder's lock
	spelling []byte
}

// Use says that one of a batch's records rests on an answer.
type Use struct {
	Origin int32
	*Answer
}

// NewInquiry takes the number of joins that the input declares.
func NewInquiry(ctx context.Context, in *config.Input, joins int, f *Finder) Inquiry {
	return Inquiry{ctx: ctx, input: in, finder: f, patience: patientPasses + joins}
}

// Answered reports whether the last pass had all that it asked for.
func (q *Inquiry) Answered() bool { return len(q.orders) == 0 && q.outage == nil }

// NextPass gets the answers that the last pass lacked.
func (q *Inquiry) NextPass() error {
	q.Uses, q.patience = q.Uses[:0], q.patience-1
	return q.fetch()
}

func (q *Inquiry) checkInput() error {
	if !q.input.Traits.Queries {
		return fmt.Errorf("a %s input cannot be queried; remove the query", q.input.Type)
	}
	return nil
}

// Find implements join.Source.
func (q *Inquiry) Find(j *join.Join, value record.Key) ([]document.Value, bool, error) {
	if err := q.checkInput(); err != nil {
		return nil, true, err
	} else if len(value) > soughtBytes {
		return nil, true, errors.New("the value to look for is longer than 64 KiB; look up a key instead")
	}
	at := slices.IndexFunc(q.shelves, func(s *shelf) bool { return s.namespace == j.Namespace })
	if at < 0 {
		at, q.shelves = len(q.shelves), append(q.shelves, q.finder.shelf(j.Namespace))
	}
	q.spelling = join.AppendSpelling(q.spelling[:0], value)
	shape := shapeOf(j)
	label := xxh3.Hash128Seed(q.spelling, shape)
	a := q.shelves[at].get(label)
	if a == nil {
		if q.note(j, shape, label, value); q.patience > 0 {
			return nil, false, nil
		} else if err := q.fetch(); err != nil {
			return nil, true, err
		}
		a = q.shelves[at].get(label)
	}
	q.Uses = append(q.Uses, Use{q.Origin, a})
	return a.documents, true, a.Err
}

func (q *Inquiry) note(j *join.Join, shape uint64, label xxh3.Uint128, value record.Key) {
	if q.orders == nil {
		q.orders = map[uint64]*order{}
	}
	o := q.orders[shape]
	if o == nil {
		o = &order{join.Join{Namespace: strings.Clone(j.Namespace), Field: j.Field, Fields: slices.Clone(j.Fields)}, shape, map[xxh3.Uint128]*Answer{}}
		q.orders[shape] = o
	}
	if o.answers[label] == nil {
		o.answers[label] = &Answer{Subject: SubjectOf(FieldID(j.Namespace, j.Field), q.spelling), Namespace: o.join.Namespace, Value: bytes.Clone(value)}
	}
}

// fetch gets the answers that have been noted.
func (q *Inquiry) fetch() error {
	for _, o := range q.orders {
		if q.outage == nil {
			q.outage = q.finder.fill(q.ctx, o)
		}
	}
	clear(q.orders)
	return q.outage
}

// Query implements join.Source.
func (q *Inquiry) Query(namespace string, query []byte) ([]document.Value, error) {
	if err := q.checkInput(); err != nil || q.outage != nil {
		return nil, errors.Join(err, q.outage)
	}
	label := xxh3.Hash128Seed(query, xxh3.HashString(namespace))
	if a := q.queried[label]; a != nil {
		return a.documents, a.Err
	}
	a := new(Answer)
	a.Err = q.finder.ask(q.ctx, &pb.QueryRequest{Namespace: pb.Text(namespace), Native: query}, func(page []record.Record) error {
		for i := range page {
			a.documents = append(a.documents, bodyOf(&page[i]))
		}
		if a.bytes += record.SizeOf(page); a.bytes > answerBytes {
			return errAnswerTooLarge
		}
		return nil
	})
	if _, refused := errors.AsType[host.Refusal](a.Err); a.Err != nil && !refused {
		q.outage = fmt.Errorf("query %s: %w", namespace, a.Err)
	}
	q.keep(label, a)
	return a.documents, a.Err
}

func (q *Inquiry) keep(label xxh3.Uint128, a *Answer) {
	if q.queriedBytes += a.bytes; q.queried == nil || q.queriedBytes > answerBytes {
		q.queried, q.queriedBytes = map[xxh3.Uint128]*Answer{}, a.bytes
	}
	q.queried[label] = a
}
