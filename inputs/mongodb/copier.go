package mongodb

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"

	"go.mongodb.org/mongo-driver/v2/bson"
	"golang.org/x/sync/errgroup"
	"golang.org/x/time/rate"

	"github.com/datastream-director/datastream/plugins/sdk"
)

// copier shares the tasks of a copy among workers. Its lock is taken after the reader's gate.
type copier struct {
	*reader
	limiter *rate.Limiter

	mu          sync.Mutex
	changed     *sync.Cond
	unfinished  map[string][]*task // by namespace
	waiting     []*task
	lastNumber  uint64
	done, total int64
}

func newCopier(r *reader) *copier {
	c := &copier{reader: r, limiter: rate.NewLimiter(rate.Inf, mostPageDocuments), unfinished: map[string][]*task{}}
	if c.changed = sync.NewCond(&c.mu); r.CopyRate > 0 {
		const pagesPerSecond = 10
		c.limiter = rate.NewLimiter(rate.Limit(r.CopyRate), min(r.CopyRate/pagesPerSecond+1, mostPageDocuments))
	}
	return c
}

// restore takes up the stored tasks that are still wanted.
func (c *copier) restore(changes positions) error {
	for _, key := range positions(c.start.Positions).keysWith(taskPrefix) {
		t, err := get[task](c.start.Positions, key)
		if err != nil {
			return err
		}
		c.lastNumber, _ = strconv.ParseUint(strings.TrimPrefix(key, taskPrefix), 16, 64)
		if t.key = key; c.selection.matches(t.Namespace) {
			c.queue(t)
		} else {
			changes[key] = nil
		}
	}
	return nil
}

// plan has collections copied from their start, in place of any copies of them that are under way. Workers must be
// kept out by the gate.
func (c *copier) plan(ctx context.Context, changes positions, tasks ...task) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(overlapped)
	for i := range tasks {
		if keys := c.keysOf(tasks[i].Namespace); keys != "" {
			group.Go(func() error {
				all, err := c.collection(keys).EstimatedDocumentCount(ctx)
				tasks[i].Estimate = all / max(c.share.count, 1)
				return err
			})
		}
	}
	if err := group.Wait(); err != nil {
		return err
	}
	for _, t := range tasks {
		c.restart(t, changes)
	}
	return nil
}

func (c *copier) restart(t task, changes positions) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, earlier := range slices.Clone(c.unfinished[t.Namespace]) {
		t.Requested = t.Requested && earlier.Requested
		c.done, c.total = c.done-earlier.Copied, c.total-max(earlier.Estimate, earlier.Copied)
		c.retire(earlier, changes)
	}
	t.Whole = true
	c.add(t, changes)
}

func (c *copier) add(t task, changes positions) {
	c.lastNumber++
	t.key = fmt.Sprintf("%s%016x", taskPrefix, c.lastNumber)
	put(changes, t.key, t)
	c.queue(&t)
}

func (c *copier) queue(t *task) {
	c.unfinished[t.Namespace], c.waiting = append(c.unfinished[t.Namespace], t), append(c.waiting, t)
	c.done, c.total = c.done+t.Copied, c.total+max(t.Estimate, t.Copied)
	c.changed.Broadcast()
}

func (c *copier) retire(t *task, changes positions) {
	t.withdrawn, changes[t.key] = true, nil
	if c.unfinished[t.Namespace] = slices.DeleteFunc(c.unfinished[t.Namespace], func(other *task) bool { return other == t }); len(c.unfinished[t.Namespace]) == 0 {
		delete(c.unfinished, t.Namespace)
	}
	c.changed.Broadcast()
}

func (c *copier) idle() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.unfinished) == 0
}

// progress returns nil if nothing has been planned.
func (c *copier) progress() *sdk.Progress {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.total == 0 {
		return nil
	}
	return &sdk.Progress{Done: c.done, Total: c.total}
}

// work copies until ctx ends or, if no more tasks can come, until none is left.
func (c *copier) work(ctx context.Context, finite bool) error {
	defer context.AfterFunc(ctx, func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.changed.Broadcast()
	})()
	p := &pager{copier: c}
	for t := c.next(ctx, finite); t != nil; t = c.next(ctx, finite) {
		if err := p.copy(ctx, t); err != nil {
			return fmt.Errorf("copy %s: %w", t.Namespace, err)
		}
	}
	return nil
}

func (c *copier) next(ctx context.Context, finite bool) (t *task) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for len(c.waiting) == 0 {
		if ctx.Err() != nil || finite && len(c.unfinished) == 0 {
			return nil
		}
		c.changed.Wait()
	}
	t, c.waiting = c.waiting[0], c.waiting[1:]
	return t
}

// split replaces a whole collection's task by ranges of about equal size, and reports whether it is gone.
func (c *copier) split(ctx context.Context, t *task) (bool, error) {
	const leastRange, samplesPerRange = 10_000, 32
	ranges := min(int64(c.CopyConcurrency), t.Estimate/leastRange)
	if ranges < 2 || c.keysOf(t.Namespace) == "" {
		return false, nil
	}
	var samples []bson.Raw
	cursor, err := c.collection(c.keysOf(t.Namespace)).Aggregate(ctx, []bson.M{
		{"$sample": bson.M{"size": ranges * samplesPerRange}}, {"$project": bson.M{"_id": 1}}, {"$sort": bson.M{"_id": 1}},
	})
	if err == nil {
		err = cursor.All(ctx, &samples)
	}
	if samples = slices.CompactFunc(samples, func(a, b bson.Raw) bool { return bytes.Equal(a, b) }); err != nil || int64(len(samples)) < ranges {
		return false, err
	}
	// The gate is held alone, so that no worker can report on a range before the range is stored.
	c.gate.Lock()
	defer c.gate.Unlock()
	if t.withdrawn {
		return true, nil
	}
	changes, part := positions{}, *t
	part.Whole, part.Estimate = false, t.Estimate/ranges
	c.mu.Lock()
	for i := range ranges {
		if part.From, part.To = part.To, nil; i+1 < ranges {
			part.To = samples[(i+1)*int64(len(samples))/ranges]
		}
		c.add(part, changes)
	}
	c.total -= t.Estimate
	c.retire(t, changes)
	c.mu.Unlock()
	return true, c.emit(sdk.Batch{Positions: changes})
}

// send emits what came of reading some keys of a task, with the task's new position. The caller has the gate.
func (c *copier) send(t *task, b sdk.Batch, last bson.Raw, read int, finished bool) error {
	c.mu.Lock()
	defer c.mu.Unlock() // held while emitting, so that the batch that ends the round is the last
	counted := max(t.Estimate, t.Copied)
	t.From, t.Whole, t.Copied = last, false, t.Copied+int64(read)
	if finished {
		t.Estimate = t.Copied
		c.retire(t, b.Positions)
	} else {
		put(b.Positions, t.key, t)
	}
	c.done, c.total = c.done+int64(read), c.total+max(t.Estimate, t.Copied)-counted
	b.Requested, b.Repeated, b.RoundDone = t.Requested, t.Repeated, len(c.unfinished) == 0
	b.Progress = &sdk.Progress{Done: c.done, Total: c.total}
	if b.RoundDone {
		c.log.Info("the copy has been read", "documents", c.done)
		c.done, c.total = 0, 0
	}
	return c.emit(b)
}
