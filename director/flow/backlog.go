package flow

import (
	"bytes"
	"context"
	"encoding/binary"
	"slices"
	"sync/atomic"
	"time"

	"github.com/datastream-director/datastream/director/state"
	"github.com/datastream-director/datastream/plugins/record"
	"github.com/datastream-director/datastream/plugins/wait"
)

// backlog sends documents again when what they join has changed. It works in rounds: it turns the changed values into
// stale documents, each once, and then sends those. What changes meanwhile belongs to the next round, so no entry is
// removed that has been renewed.
type backlog struct {
	*dependencies
	conveyor *conveyor
	stale    []byte // the input's prefix in that table
	// round is that of the values that change now. It is guarded by mu.
	round uint64

	// size counts the changed values and the stale documents. The values are among it until their documents are.
	size   *atomic.Int64
	values atomic.Int64
	moved  signal
}

func openBacklog(ctx context.Context, c *conveyor) (*backlog, error) {
	b := &backlog{dependencies: c.dependencies, conveyor: c, stale: state.Stale.Key(c.input.Name), size: &c.health.meter.backlog}
	var values int64
	err := b.store.Scan(ctx, b.changed, nil, func(key, _ []byte) bool {
		values, b.round = values+1, binary.BigEndian.Uint64(key[len(b.changed):])
		return true
	})
	if err != nil {
		return nil, err
	}
	documents, err := b.countStale(ctx)
	b.values.Store(values)
	b.size.Store(values + documents)
	c.dependencies.backlog = b
	return b, err
}

func (b *backlog) countStale(ctx context.Context) (n int64, err error) {
	err = b.store.Scan(ctx, b.stale, nil, func(_, _ []byte) bool {
		n++
		return true
	})
	return n, err
}

// key returns that of a changed value.
func (b *backlog) key(t *topic, value record.Key) []byte {
	return append(binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(slices.Clip(b.changed), b.round), t.id), value...)
}

func (b *backlog) grow(values int64) {
	b.size.Add(values)
	b.values.Add(values)
	b.moved.notify()
}

func (b *backlog) empty() bool { return b.size.Load() == 0 }

// work returns only when it fails, or running ends. What it has sent lives as long as conveying.
func (b *backlog) work(running, conveying context.Context) error {
	for {
		if err := b.sendStale(running, conveying); err != nil {
			return err
		}
		b.conveyor.joinRounds.Add(1)
		b.moved.notify()
		if err := b.moved.until(running, func() bool { return b.values.Load() > 0 }); err != nil {
			return err
		}
		if err := b.findStale(running); err != nil {
			return err
		}
	}
}

// findStale ends a round of changes.
func (b *backlog) findStale(ctx context.Context) error {
	b.mu.Lock()
	ended, values := b.round, b.values.Swap(0)
	b.round++
	b.mu.Unlock()
	s := &staleSearch{backlog: b, draft: newDraft(b.store)}
	if err := s.run(ctx, ended); err != nil {
		return err
	}
	documents, err := b.countStale(ctx)
	b.size.Add(documents - values)
	return err
}

func (b *backlog) sendStale(running, conveying context.Context) error {
	// A page waits for the ledger to store it, so many must be under way.
	const mostPages = 32
	var underWay []*resend
	await := func(left int) error {
		for ; len(underWay) > 0 && (len(underWay) > left || len(underWay[0].outcome) > 0); underWay = underWay[1:] {
			select {
			case err := <-underWay[0].outcome:
				if err != nil {
					return err
				}
				b.size.Add(-int64(len(underWay[0].changes)))
			case <-running.Done():
				return running.Err()
			}
		}
		return running.Err()
	}
	err := eachStoredPage(running, b.store, b.stale, func(page state.Changes) error {
		r := &resend{changes: removalsOf(page), outcome: make(chan error, 1)}
		if err := b.name(running, r, page); err != nil {
			return err
		}
		b.conveyor.streaming.Store(false)
		began := time.Now()
		b.conveyor.serve(conveying, r)
		if underWay = append(underWay, r); b.conveyor.streaming.Load() { // the stream has had to wait, and gets as long
			_ = wait.For(running, min(time.Since(began), time.Second)) // await tells of an end
		}
		return await(mostPages)
	})
	if err != nil {
		return err
	}
	return await(0)
}

// name gives a resend the documents of a page, but for those that the input no longer reads, or that a relation has
// found in another shard.
func (b *backlog) name(ctx context.Context, r *resend, page state.Changes) (err error) {
	namespace, read := "", false
	r.documents = make([]record.Record, 0, len(page))
	for _, entry := range page {
		name, key, _ := bytes.Cut(entry.Key[len(b.stale):], []byte{0})
		if !record.Key(key).Valid() {
			return errDamagedDependencies
		}
		if string(name) != namespace {
			namespace, read = string(name), b.conveyor.input.Watches(string(name))
		}
		if read {
			r.documents = append(r.documents, record.Record{Namespace: namespace, Key: key})
		}
	}
	r.documents, err = b.conveyor.ownOf(ctx, r.documents)
	return err
}
