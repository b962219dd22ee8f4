package mongodb

import (
	"bytes"
	"context"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/datastream-director/datastream/plugins/rawbson"
	"github.com/datastream-director/datastream/plugins/record"
	"github.com/datastream-director/datastream/plugins/sdk"
)

const (
	// pageBytes is the size at which reads aim. The stream waits for at most one such read.
	pageBytes         = 480 << 10
	mostPageDocuments = 8000
	firstPage         = 100
)

// pager reads tasks a page at a time, each by a query of its own: a cursor that lived on would hold documents
// older than the stream's position. It pages by index bounds, since $gt and $lt see only one type of _id.
type pager struct {
	*copier
	records []record.Record
	arena   arena
}

func (p *pager) copy(ctx context.Context, t *task) error {
	if t.Whole {
		if gone, err := p.split(ctx, t); gone || err != nil {
			return err
		}
	}
	for size := firstPage; ; {
		size = min(size, p.limiter.Burst())
		if finished, err := p.page(ctx, t, size); err != nil {
			return err
		} else if err := p.limiter.WaitN(ctx, min(len(p.records), size)); finished || err != nil {
			return nil
		}
		size = fit(len(p.records), len(p.arena)+64*len(p.records), pageBytes)
	}
}

// fit returns how many documents fill a number of bytes, going by some that were read.
func fit(documents, bytes, wanted int) int {
	return min(max(documents*wanted/max(bytes, 1), 1), 8*documents+1)
}

func (p *pager) page(ctx context.Context, t *task, size int) (finished bool, err error) {
	p.gate.RLock()
	defer p.gate.RUnlock()
	if p.records, p.arena = p.records[:0], p.arena.emptied(); t.withdrawn {
		return true, nil
	}
	changes := positions{}
	err = p.after(ctx, p.position, func(ctx context.Context) (err error) {
		find := options.Find().SetHint(byID(1)).SetSort(byID(1))
		if t.From != nil {
			find.SetMin(t.From)
		}
		if t.To != nil {
			find.SetMax(t.To)
		}
		finished, err = p.read(ctx, t, bson.D{}, find, size)
		if err == nil && finished && t.From != nil && t.To == nil { // an open range stops short of this one value
			_, err = p.read(ctx, t, bson.D{{Key: "_id", Value: bson.MaxKey{}}}, options.Find(), 1)
		}
		if err == nil {
			p.records, err = p.twins.mark(ctx, p.records, changes)
		}
		return err
	})
	if err != nil {
		return false, err
	}
	last := t.From
	if len(p.records) > 0 {
		last = idDocument(p.records[len(p.records)-1].Key)
	}
	return finished, p.send(t, sdk.Batch{Records: p.records, Positions: changes}, last, finished)
}

// read adds up to about size documents to the page, and reports whether the query has no more.
func (p *pager) read(ctx context.Context, t *task, filter bson.D, find *options.FindOptionsBuilder, size int) (bool, error) {
	limit := size + 1 // the first may have been sent already
	cursor, err := p.collection(t.Namespace).Find(ctx, filter, find.SetLimit(int64(limit)).SetBatchSize(int32(limit+1)))
	if err != nil {
		return false, err
	}
	defer cursor.Close(ctx)
	copied := record.Record{Op: record.Copy, Format: record.BSON, Namespace: t.Namespace, Version: p.position.version(copyOrdinal), Time: time.Now().UnixMilli()}
	n := 0
	for ; cursor.Next(ctx); n++ {
		id, _ := rawbson.Lookup(cursor.Current, "_id")
		if copied.Key = p.arena.key(id); n == 0 && t.Copied > 0 && bytes.Equal(idDocument(copied.Key), t.From) {
			continue
		}
		copied.Body = p.arena.keep(cursor.Current)
		if p.records = append(p.records, copied); len(p.arena) > 8*pageBytes && cursor.RemainingBatchLength() == 0 {
			return false, nil
		}
	}
	return n < limit, cursor.Err()
}

func byID(direction int) bson.D { return bson.D{{Key: "_id", Value: direction}} }

func idDocument(key record.Key) bson.Raw {
	id := key.Value()
	return bsoncore.BuildDocument(nil, append(bsoncore.AppendHeader(nil, bsoncore.Type(id.Type), "_id"), id.Data...))
}

// arena holds copies of what the driver lends only until its next call.
type arena []byte

func (a *arena) keep(data []byte) []byte {
	*a = append(*a, data...)
	return (*a)[len(*a)-len(data) : len(*a) : len(*a)]
}

func (a *arena) key(id rawbson.Value) record.Key {
	start := len(*a)
	*a = arena(record.AppendKey(*a, id))
	return record.Key((*a)[start:len(*a):len(*a)])
}

// emptied returns the arena for reuse, unless a few large documents have blown it up.
func (a arena) emptied() arena {
	if cap(a) > 8*pageBytes {
		return nil
	}
	return a[:0]
}
