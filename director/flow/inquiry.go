package flow

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/datastream-director/datastream/pipelines/document"
	"github.com/datastream-director/datastream/pipelines/join"
	pb "github.com/datastream-director/datastream/plugins/proto"
	"github.com/datastream-director/datastream/plugins/record"
)

// patientPasses is how often a batch is routed again to gather its lookups, beyond once for each join. After that each
// is answered at once, so that a loop of lookups does not cost a pass for each round.
const patientPasses = 8

// soughtBytes bounds a value to look for.
const soughtBytes = 64 << 10

// inquiry is the join.Source of one batch. As in a consultation, a lookup that has no answer yet notes its value and
// drops the record.
type inquiry struct {
	ctx    context.Context
	router *router
	passes int
	orders map[uint64]*order // by shape
	// queried keeps the results of queries from one pass to the next.
	queried      map[xxh3.Uint128]*answer
	queriedBytes int
	// outage is why the batch cannot be routed now.
	outage error

	shelves  []*shelf // those that it has used, which spares the finder's lock
	spelling []byte
}

// use says that one of a batch's records rests on an answer.
type use struct {
	origin int32
	*answer
}

func (q *inquiry) finder() (*finder, error) {
	if in := q.router.plan.input; !in.Traits.Queries {
		return nil, fmt.Errorf("a %s input cannot be queried; remove the query", in.Type)
	}
	return q.router.batch.finder, nil
}

// Find implements join.Source.
func (q *inquiry) Find(j *join.Join, value record.Key) ([]document.Value, bool, error) {
	f, err := q.finder()
	if err != nil {
		return nil, true, err
	} else if len(value) > soughtBytes {
		return nil, true, errors.New("the value to look for is longer than 64 KiB; look up a key instead")
	}
	at := slices.IndexFunc(q.shelves, func(s *shelf) bool { return s.namespace == j.Namespace })
	if at < 0 {
		at, q.shelves = len(q.shelves), append(q.shelves, f.shelf(j.Namespace))
	}
	q.spelling = join.AppendSpelling(q.spelling[:0], value)
	shape := shapeOf(j)
	label := xxh3.Hash128Seed(q.spelling, shape)
	a := q.shelves[at].get(label)
	if a == nil {
		if q.note(j, shape, label, value); q.passes < patientPasses+len(q.router.plan.joins) {
			return nil, false, nil
		} else if err := q.fetch(); err != nil {
			return nil, true, err
		}
		a = q.shelves[at].get(label)
	}
	b := q.router.batch
	b.uses = append(b.uses, use{q.router.origin, a})
	return a.documents, true, a.err
}

func (q *inquiry) note(j *join.Join, shape uint64, label xxh3.Uint128, value record.Key) {
	if q.orders == nil {
		q.orders = map[uint64]*order{}
	}
	o := q.orders[shape]
	if o == nil {
		o = &order{join.Join{Namespace: strings.Clone(j.Namespace), Field: j.Field, Fields: slices.Clone(j.Fields)}, shape, map[xxh3.Uint128]*answer{}}
		q.orders[shape] = o
	}
	if o.answers[label] == nil {
		o.answers[label] = &answer{subject: subjectOf(topicOf(j.Namespace, j.Field), q.spelling), namespace: o.join.Namespace, value: bytes.Clone(value)}
	}
}

// fetch gets the answers that have been noted.
func (q *inquiry) fetch() error {
	for _, o := range q.orders {
		if q.outage == nil {
			q.outage = q.router.batch.finder.fill(q.ctx, o)
		}
	}
	clear(q.orders)
	return q.outage
}

// Query implements join.Source.
func (q *inquiry) Query(namespace string, query []byte) ([]document.Value, error) {
	f, err := q.finder()
	if err != nil || q.outage != nil {
		return nil, errors.Join(err, q.outage)
	}
	label := xxh3.Hash128Seed(query, xxh3.HashString(namespace))
	if a := q.queried[label]; a != nil {
		return a.documents, a.err
	}
	a := new(answer)
	a.err = f.ask(q.ctx, &pb.QueryRequest{Namespace: pb.Text(namespace), Native: query}, func(page []record.Record) error {
		for i := range page {
			a.documents = append(a.documents, bodyOf(&page[i]))
		}
		if a.bytes += sizeOf(page); a.bytes > answerBytes {
			return errAnswerTooLarge
		}
		return nil
	})
	if _, refused := errors.AsType[refusal](a.err); a.err != nil && !refused {
		q.outage = fmt.Errorf("query %s: %w", namespace, a.err)
	}
	q.keep(label, a)
	return a.documents, a.err
}

func (q *inquiry) keep(label xxh3.Uint128, a *answer) {
	if q.queriedBytes += a.bytes; q.queried == nil || q.queriedBytes > answerBytes {
		q.queried, q.queriedBytes = map[xxh3.Uint128]*answer{}, a.bytes
	}
	q.queried[label] = a
}
