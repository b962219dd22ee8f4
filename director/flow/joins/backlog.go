package joins

import (
	"bytes"
	"context"
	"encoding/binary"
	"slices"
	"sync/atomic"

	"github.com/datastream-director/datastream/director/config"
	"github.com/datastream-director/datastream/director/flow/lookup"
	"github.com/datastream-director/datastream/director/flow/task"
	"github.com/datastream-director/datastream/director/state"
	"github.com/datastream-director/datastream/plugins/record"
)

// Backlog sends documents again when what they join has changed. It works in rounds: it turns the changed values into
// stale documents, each once, and then sends those. What changes meanwhile belongs to the next round, so no entry is
// removed that has been renewed.
type Backlog struct {
	*Dependencies
	ask lookup.Asker
	// reads reports whether the input reads a namespace.
	reads func(namespace string) bool
	// rounds counts those that are finished.
	rounds *atomic.Uint64
	stale  []byte // the input's prefix in that table
	// round is that of the values that change now. It is guarded by mu.
	round uint64

	// size counts the changed values and the stale documents. The values are among it until their documents are.
	size   *atomic.Int64
	values atomic.Int64
	moved  task.Signal
}

// Resender starts to send documents again, and has changes stored once they are delivered. Outcome has room for its
// one value.
type Resender func(documents []record.Record, changes state.Changes) (outcome <-chan error, err error)

// OpenBacklog returns the backlog for one read, which keeps size and rounds up to date.
func (d *Dependencies) OpenBacklog(ctx context.Context, in *config.Input, ask lookup.Asker, size *atomic.Int64, rounds *atomic.Uint64) (*Backlog, error) {
	b := &Backlog{Dependencies: d, ask: ask, reads: in.Watches, stale: state.Stale.Key(in.Name), size: size, rounds: rounds}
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
	d.backlog = b
	return b, err
}

func (b *Backlog) countStale(ctx context.Context) (n int64, err error) {
	err = b.store.Scan(ctx, b.stale, nil, func(_, _ []byte) bool {
		n++
		return true
	})
	return n, err
}

// key returns that of a changed value.
func (b *Backlog) key(t *joinedField, value record.Key) []byte {
	return append(binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(slices.Clip(b.changed), b.round), t.id), value...)
}

func (b *Backlog) grow(values int64) {
	b.size.Add(values)
	b.values.Add(values)
	b.moved.Notify()
}

// AwaitEmpty needs work to be running.
func (b *Backlog) AwaitEmpty(ctx context.Context) error {
	return b.moved.Until(ctx, func() bool { return b.size.Load() == 0 })
}

// Work returns only when it fails, or running ends.
func (b *Backlog) Work(running context.Context, send Resender) error {
	for {
		if err := b.sendStale(running, send); err != nil {
			return err
		}
		b.rounds.Add(1)
		b.moved.Notify()
		if err := b.moved.Until(running, func() bool { return b.values.Load() > 0 }); err != nil {
			return err
		}
		if err := b.findStale(running); err != nil {
			return err
		}
	}
}

// findStale ends a round of changes.
func (b *Backlog) findStale(ctx context.Context) error {
	b.mu.Lock()
	ended, values := b.round, b.values.Swap(0)
	b.round++
	b.mu.Unlock()
	if err := newStaleSearch(b).run(ctx, ended); err != nil {
		return err
	}
	documents, err := b.countStale(ctx)
	b.size.Add(documents - values)
	return err
}

func (b *Backlog) sendStale(running context.Context, send Resender) error {
	// A page waits for the ledger to store it, so many must be under way.
	const mostPages = 32
	type sent struct {
		outcome <-chan error
		entries int64
	}
	var underWay []sent
	await := func(left int) error {
		for ; len(underWay) > 0 && (len(underWay) > left || len(underWay[0].outcome) > 0); underWay = underWay[1:] {
			select {
			case err := <-underWay[0].outcome:
				if err != nil {
					return err
				}
				b.size.Add(-underWay[0].entries)
			case <-running.Done():
				return running.Err()
			}
		}
		return running.Err()
	}
	err := state.EachPage(running, b.store, b.stale, func(page state.Changes) error {
		documents, err := b.documentsOf(page)
		if err != nil {
			return err
		}
		outcome, err := send(documents, removalsOf(page))
		if err != nil {
			return err
		}
		underWay = append(underWay, sent{outcome, int64(len(page))})
		return await(mostPages)
	})
	if err != nil {
		return err
	}
	return await(0)
}

// documentsOf returns those of a page, but for those that the input no longer reads.
func (b *Backlog) documentsOf(page state.Changes) ([]record.Record, error) {
	documents, namespace, read := make([]record.Record, 0, len(page)), "", false
	for _, entry := range page {
		name, key, _ := bytes.Cut(entry.Key[len(b.stale):], []byte{0})
		if !record.Key(key).Valid() {
			return nil, errDamagedDependencies
		}
		if string(name) != namespace {
			namespace, read = string(name), b.reads(string(name))
		}
		if read {
			documents = append(documents, record.Record{Namespace: namespace, Key: key})
		}
	}
	return documents, nil
}
