package mongodb

import (
	"context"
	"slices"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/datastream-director/datastream/plugins/sdk"
	"github.com/datastream-director/datastream/plugins/wait"
)

// readOpaque copies a stretch of an opaque view, and reports whether that was the last. Each query may make the
// server work out the whole view, so one serves many pages, and the stream waits for several times as long as the
// query took to start.
func (p *pager) readOpaque(ctx context.Context, t *task) (finished bool, err error) {
	if err := p.awaitStream(ctx); err != nil && ctx.Err() == nil { // a withdrawn task may outlive the read
		return false, err
	}
	p.gate.RLock()
	defer p.gate.RUnlock()
	if t.withdrawn {
		return true, nil
	}
	rest := p.share.conditions("$_id")
	if t.Copied > 0 {
		rest = append(rest, bson.M{"$expr": bson.M{"$gt": bson.A{"$_id", bson.M{"$literal": t.From.Lookup("_id")}}}})
	}
	stages := slices.Concat([]stage{newStage("$match", allOf(rest))}, p.recipeFor(t.Namespace).stagesFor(t.Namespace, ""), []stage{newStage("$sort", byID(1))})
	err = p.atOrAfter(ctx, p.position, func(ctx context.Context) error {
		began := time.Now()
		cursor, err := p.aggregate(ctx, t.Namespace, p.limiter.Burst(), stages)
		if err != nil {
			return err
		}
		defer cursor.Close(ctx)
		until, copied := time.Now().Add(time.Second+4*time.Since(began)), p.copyOf(t.Namespace, p.position)
		for p.empty(); cursor.Next(ctx); {
			doc := documentOf(cursor.Current)
			if doc.id.Type == 0 {
				return sdk.Fatalf("the view %s gives documents that have no _id, and so no key; give them one in its stages", t.Namespace)
			}
			if n := len(p.records); n > 0 && isKey(p.records[n-1].Key, doc.id) {
				p.records[n-1] = document{doc.id, doc.body, p.duplicateIn(t.Namespace)}.into(copied, &p.arena)
				continue
			}
			if len(p.arena) > pageBytes || len(p.records) >= p.limiter.Burst() {
				if err := p.sendStretch(ctx, t, false); err != nil || time.Now().After(until) {
					return err
				}
			}
			p.records = append(p.records, doc.into(copied, &p.arena))
		}
		if finished = cursor.Err() == nil; !finished {
			return cursor.Err()
		}
		return p.sendStretch(ctx, t, true)
	})
	return finished, err
}

// awaitStream lets the stream read all that has been written by now. With just one batch between stretches it would
// fall behind for as long as the copy takes, which the oplog may not outlast.
func (r *reader) awaitStream(ctx context.Context) error {
	if r.reached == nil {
		return nil
	}
	present, err := r.connect(ctx)
	for err == nil && clusterTime(r.reached.Load()) < present.now {
		err = wait.For(ctx, 20*time.Millisecond)
	}
	return err
}

func (p *pager) sendStretch(ctx context.Context, t *task, finished bool) (err error) {
	changes, last, read := positions{}, t.From, len(p.records)
	if read > 0 {
		last = idDocument(p.records[read-1].Key)
	}
	if p.records, err = p.twins.mark(ctx, p.records, changes); err == nil {
		err = p.send(t, sdk.Batch{Records: p.records, Positions: changes}, last, read, finished)
	}
	if p.empty(); err == nil && !finished {
		err = p.limiter.WaitN(ctx, read)
	}
	return err
}
