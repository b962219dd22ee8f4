package mongodb

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/datastream-director/datastream/plugins/record"
	"github.com/datastream-director/datastream/plugins/sdk"
	"github.com/datastream-director/datastream/plugins/wait"
)

// parallelCollections bounds the commands that one call has under way.
const parallelCollections = 8

// Write implements sdk.Target.
func (t *target) Write(ctx context.Context, records []record.Record) ([]sdk.Failure, error) {
	b := t.batches.Get().(*batch)
	defer t.batches.Put(b)
	t.prepare(b, records)
	if err := t.server.awaitStragglers(ctx); err != nil {
		return nil, err
	}
	if err := t.catalog.provide(ctx, b.groups); err != nil {
		return nil, err
	}
	t.applyTimeRules(b)
	inParallel(b.groups, func(g *group) {
		if g.timeField != "" {
			t.skipStoredMeasurements(ctx, g, g.awaiting(insert, create, replace))
		}
	})
	if err := t.deliver(ctx, b.groups); err != nil {
		return nil, err
	}
	t.timesReplaced.Add(b.storedWithReplacedTime())
	failures := b.failures()
	if len(failures) > 0 && len(failures) == len(records) && !slices.ContainsFunc(failures, func(f sdk.Failure) bool { return f.Rejected }) {
		return nil, errors.New(failures[0].Reason)
	}
	return failures, nil
}

// prepare encodes the records and sorts them by collection.
func (t *target) prepare(b *batch, records []record.Record) {
	b.reset(records)
	var g *group
	var container string
	for i := range records {
		r, w := &records[i], &b.writes[i]
		if err := t.encode(b, w, r); err != nil {
			w.end(rejected, err.Error())
			continue
		}
		if g == nil || r.Container != container {
			g, container = b.groupFor(r.Container), r.Container
		}
		w.group, g.writes = g, append(g.writes, w)
	}
	for _, g := range b.groups {
		if fault := t.settings.nameFault(g.database, g.name); fault != "" {
			g.endPending(rejected, fault)
		}
	}
}

// deliver sends the pending writes, and again those whose refusal may pass, up to max_retries times.
func (t *target) deliver(ctx context.Context, groups []*group) error {
	for retry := 0; ; retry++ {
		t.send(ctx, groups)
		if retry == t.settings.retries() || !reviveRefused(groups) {
			return nil
		}
		if err := wait.For(ctx, rand.N(t.settings.longestWait(retry)+1)); err != nil {
			return err
		}
	}
}

// reviveRefused leaves only the refused writes in each group, in reverse. When each waits for the next to give up
// a unique value, they then all pass in one round.
func reviveRefused(groups []*group) (some bool) {
	for _, g := range groups {
		g.writes = g.having(refused)
		slices.Reverse(g.writes)
		for _, w := range g.writes {
			w.state, some = pending, true
		}
	}
	return some
}

// send gives each pending write one try. Deletes go first, since they free values in unique indexes.
func (t *target) send(ctx context.Context, groups []*group) {
	inParallel(groups, func(g *group) {
		t.planMerges(ctx, g)
		t.run(ctx, g, deleteCommand, g.awaiting(remove))
	})
	t.insertTogether(ctx, groups)
	inParallel(groups, func(g *group) {
		t.run(ctx, g, insertCommand, g.awaiting(insert, create))
		t.settleDuplicates(ctx, g)
		t.run(ctx, g, updateCommand, g.awaiting(replace, merge, unmerge))
	})
}

// awaiting returns the pending writes with any of the actions.
func (g *group) awaiting(actions ...action) []*write {
	return filter(g.writes, func(w *write) bool { return w.state == pending && slices.Contains(actions, w.action) })
}

func inParallel(groups []*group, work func(*group)) {
	if len(groups) == 1 {
		work(groups[0])
		return
	}
	var next atomic.Int64
	var workers sync.WaitGroup
	for range min(len(groups), parallelCollections) {
		workers.Go(func() {
			for i := next.Add(1); i <= int64(len(groups)); i = next.Add(1) {
				work(groups[i-1])
			}
		})
	}
	workers.Wait()
}
