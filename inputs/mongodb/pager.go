package mongodb

import (
	"bytes"
	"context"
	"errors"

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
	// read counts the keys that the page stands for, of which stages may have dropped some.
	read int
}

func (p *pager) empty() { p.records, p.arena, p.read = p.records[:0], p.arena.emptied(), 0 }

func (p *pager) copy(ctx context.Context, t *task) error {
	if p.basic {
		if err := p.demandOneKind(ctx, t.Namespace); err != nil {
			return err
		}
	}
	if t.Whole {
		if gone, err := p.split(ctx, t); gone || err != nil {
			return err
		}
	}
	for p.keysOf(t.Namespace) == "" {
		if finished, err := p.readOpaque(ctx, t); finished || err != nil {
			return err
		}
	}
	for size := firstPage; ; {
		size = min(size, p.limiter.Burst())
		finished, err := p.page(ctx, t, size)
		if errors.Is(err, errTooMuch) {
			size = max(min(size, p.read)/4, 1)
			continue
		} else if err != nil {
			return err
		} else if err := p.limiter.WaitN(ctx, min(p.read, size)); finished || err != nil {
			return nil
		}
		size = fit(p.read, len(p.arena)+64*p.read, pageBytes)
	}
}

// fit returns how many documents fill a number of bytes, going by some that were read.
func fit(documents, bytes, wanted int) int {
	return min(max(documents*wanted/max(bytes, 1), 1), 8*documents+1)
}

func (p *pager) page(ctx context.Context, t *task, size int) (finished bool, err error) {
	p.gate.RLock()
	defer p.gate.RUnlock()
	if p.empty(); t.withdrawn {
		return true, nil
	}
	changes, last := positions{}, t.From
	err = p.after(ctx, p.position, func(ctx context.Context) (err error) {
		if finished, err = p.scan(ctx, t, size); err != nil {
			return err
		}
		if p.read = len(p.records); p.read > 0 {
			last = idDocument(p.records[p.read-1].Key)
			if finished && t.From == nil && t.To == nil && p.share.isWhole() { // the page has both ends, which saves asking
				p.twins.learn(t.Namespace, []record.Key{p.records[0].Key, p.records[p.read-1].Key}, changes)
			}
		}
		if p.isDerived(t.Namespace, "") {
			err = p.derivePage(ctx, t, size)
		}
		if err == nil {
			p.records, err = p.twins.mark(ctx, p.records, changes)
		}
		return err
	})
	if err != nil {
		return false, err
	}
	return finished, p.send(t, sdk.Batch{Records: p.records, Positions: changes}, last, p.read, finished)
}

// scan fills the page with the next documents of a task, or with just their keys if they are derived. It reports
// whether they are the last.
func (p *pager) scan(ctx context.Context, t *task, size int) (finished bool, err error) {
	query := func() *options.FindOptionsBuilder {
		if p.isDerived(t.Namespace, "") {
			return options.Find().SetProjection(byID(1))
		}
		return options.Find()
	}
	find := query().SetHint(byID(1)).SetSort(byID(1))
	ours := p.share.conditions("$_id")
	within := append(p.bound(find, t), ours...)
	finished, err = p.find(ctx, t, within, find, size+1) // the first may have been sent already
	// Shards that all have that _id can fill the page with it.
	for ; err == nil && !finished && p.sharded && t.Copied > 0 && bytes.Equal(idDocument(p.records[len(p.records)-1].Key), t.From); size *= 2 {
		p.empty()
		finished, err = p.find(ctx, t, within, find, 2*size+1)
	}
	if err == nil && finished && t.From != nil && t.To == nil && !p.basic { // an open range stops short of this one value
		_, err = p.find(ctx, t, append(ours, bson.M{"_id": bson.MaxKey{}}), query(), 2)
	}
	return finished, err
}

// find adds documents to the page, and reports whether the query has no more.
func (p *pager) find(ctx context.Context, t *task, conditions []bson.M, find *options.FindOptionsBuilder, limit int) (bool, error) {
	cursor, err := p.collection(p.keysOf(t.Namespace)).Find(ctx, allOf(conditions), find.SetLimit(int64(limit)).SetBatchSize(int32(limit+1)))
	if err != nil {
		return false, err
	}
	defer cursor.Close(ctx)
	copied := p.copyOf(t.Namespace, p.position)
	var previous record.Key
	n := 0
	for ; cursor.Next(ctx); n, previous = n+1, copied.Key {
		id, _ := rawbson.Lookup(cursor.Current, "_id")
		if copied.Key = p.arena.key(id); n == 0 && t.Copied > 0 && bytes.Equal(idDocument(copied.Key), t.From) {
			continue
		}
		if p.sharded && bytes.Equal(copied.Key, previous) {
			p.records = append(p.records[:max(len(p.records)-1, 0)], document{id, cursor.Current, p.duplicateIn(t.Namespace)}.into(copied, &p.arena))
			continue
		}
		copied.Body = p.arena.keep(cursor.Current)
		if p.records = append(p.records, copied); len(p.arena) > 8*pageBytes && cursor.RemainingBatchLength() == 0 {
			return false, nil
		}
	}
	return n < limit, cursor.Err()
}

// derivePage replaces a page of keys by their documents. A copy that is repeated deletes those that have none, since
// they may have passed earlier stages.
func (p *pager) derivePage(ctx context.Context, t *task, size int) error {
	keys, copied := make([]record.Key, len(p.records)), p.copyOf(t.Namespace, p.position)
	for i := range p.records {
		keys[i] = p.records[i].Key
	}
	p.records = p.records[:0]
	err := p.fetch(ctx, t.Namespace, keys, func(doc document) error {
		if len(p.arena) > 8*lookupBytes && size > 1 {
			return errTooMuch
		}
		p.records = append(p.records, doc.into(copied, &p.arena))
		return nil
	})
	if err == nil && t.Repeated {
		p.records = appendDeletes(p.records, copied, keys)
	}
	return err
}

// appendDeletes adds one, made from a model, for each key that no record has.
func appendDeletes(records []record.Record, model record.Record, keys []record.Key) []record.Record {
	found := make(map[string]bool, len(records))
	for i := range records {
		found[string(records[i].Key)] = true
	}
	model.Op = record.Delete
	for _, model.Key = range keys {
		if !found[string(model.Key)] {
			records = append(records, model)
		}
	}
	return records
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
