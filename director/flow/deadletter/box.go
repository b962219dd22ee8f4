// Package deadletter keeps the records that could not be delivered, and clears each when a later write makes up for it.
package deadletter

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/datastream-director/datastream/director/config"
	"github.com/datastream-director/datastream/director/flow/batch"
	"github.com/datastream-director/datastream/director/flow/monitor"
	"github.com/datastream-director/datastream/director/flow/task"
	"github.com/datastream-director/datastream/director/state"
	"github.com/datastream-director/datastream/plugins/record"
	"github.com/datastream-director/datastream/plugins/settings"
)

// Box knows which documents have dead letters, so that a later good write can clear one without asking the store.
type Box struct {
	store        state.Store
	log          *slog.Logger
	secrets      *config.Redactor
	shard        int
	noisy        rate.Sometimes
	room         task.Signal
	fresh        atomic.Int64
	mu           sync.Mutex
	byDocument   map[uint64][]filedLetter
	count        int64
	bytes, limit settings.Size
}

type filedLetter struct {
	id, target       string
	input, namespace string
	key              record.Key
	size             settings.Size
	made             time.Time
	// fresh letters are of this run, and are counted.
	fresh bool
}

// NewBox returns a box that has yet to be loaded. Its letters bear the index of the engine's shard.
func NewBox(store state.Store, log *slog.Logger, secrets *config.Redactor, shard int) *Box {
	return &Box{store: store, log: log, secrets: secrets, shard: shard, noisy: rate.Sometimes{First: 10, Interval: 10 * time.Second}}
}

// Made counts the letters of this run that are still there.
func (box *Box) Made() uint64 { return uint64(box.fresh.Load()) }

// Load files the letters in the store, in place of any others.
func (box *Box) Load(ctx context.Context) error {
	box.mu.Lock()
	defer box.mu.Unlock()
	box.byDocument, box.count, box.bytes = map[uint64][]filedLetter{}, 0, 0
	box.fresh.Store(0)
	return state.Letters(ctx, box.store, "", func(l *state.Letter, size int) bool {
		box.file(l, size, false)
		return true
	})
}

func (box *Box) file(l *state.Letter, size int, fresh bool) {
	box.unfile(l)
	document := state.DocumentHash(l.Input, l.Namespace, l.Key)
	box.byDocument[document] = append(box.byDocument[document], filedLetter{l.ID(), l.Target, l.Input, l.Namespace, slices.Clone(l.Key), settings.Size(size), l.Time, fresh})
	box.count++
	if box.bytes += settings.Size(size); fresh {
		box.fresh.Add(1)
	}
}

// unfile reports whether there was such a letter.
func (box *Box) unfile(l *state.Letter) bool {
	document, id := state.DocumentHash(l.Input, l.Namespace, l.Key), l.ID()
	filed := box.byDocument[document]
	at := slices.IndexFunc(filed, func(f filedLetter) bool { return f.id == id })
	if at < 0 {
		return false
	}
	box.count--
	if box.bytes -= filed[at].size; filed[at].fresh {
		box.fresh.Add(-1)
	}
	if box.byDocument[document] = slices.Delete(filed, at, at+1); len(filed) == 1 {
		delete(box.byDocument, document)
	}
	box.room.Notify()
	return true
}

// Settle adds the changes that store a delivered batch's letters, and that clear those for which it makes up.
func (box *Box) Settle(b *batch.Batch, changes *state.Changes) {
	box.mu.Lock()
	defer box.mu.Unlock()
	if len(box.byDocument)+len(b.Letters) == 0 {
		return
	}
	failures := b.SortedFailures()
	for i := range b.Sources() {
		source := &b.Sources()[i]
		if box.byDocument[state.DocumentHash(b.Input, source.Namespace, source.Key)] != nil {
			box.clear(b.Outdated(int32(i)), source.Key, changes)
		}
		if source.Op == record.Drop {
			outdated := b.Outdated(int32(i))
			for _, key := range box.dropped(b.Input, source) {
				box.clear(outdated, key, changes)
			}
		}
		for ; len(failures) > 0 && int(failures[0].Origin) == i; failures = failures[1:] {
			*changes = append(*changes, box.add(failures[0].Letter))
		}
	}
}

// clear removes those of the letters that the document with a key has.
func (box *Box) clear(letters []state.Letter, key record.Key, changes *state.Changes) {
	for _, l := range letters {
		if l.Key = key; box.unfile(&l) {
			changes.Remove(state.LetterKey(l.ID()))
		}
	}
}

// dropped returns the keys of the documents that have letters, and that a drop deletes.
func (box *Box) dropped(input string, drop *record.Record) (keys []record.Key) {
	share, err := drop.Share()
	if err != nil { // then it has deleted none
		return nil
	}
	for _, filed := range box.byDocument {
		if f := &filed[0]; f.input == input && f.namespace == drop.Namespace && len(f.key) > 0 && (share == nil || share.Removes(f.key.AppendText(nil))) {
			keys = append(keys, f.key)
		}
	}
	return keys
}

func (box *Box) add(l state.Letter) state.Change {
	l.Reason, l.Shard = box.secrets.Redact(l.Reason), box.shard
	change := state.JSON(state.LetterKey(l.ID()), l)
	box.file(&l, len(change.Value), true)
	box.noisy.Do(func() {
		box.log.Warn("a record became a dead letter; see director dead-letters list", "id", l.ID(),
			"input", l.Input, "target", l.Target, "namespace", l.Namespace, "key", fmt.Sprintf("%.100s", l.Key), "reason", l.Reason)
	})
	return change
}

// SetLimit sets the size at which the box is full.
func (box *Box) SetLimit(limit settings.Size) {
	box.mu.Lock()
	defer box.mu.Unlock()
	box.limit = limit
	box.room.Notify()
}

// Concerns reports whether a source document has any letter.
func (box *Box) Concerns(input, namespace string, key record.Key) bool {
	box.mu.Lock()
	defer box.mu.Unlock()
	return box.byDocument[state.DocumentHash(input, namespace, key)] != nil
}

// Full reports whether a batch with letters must wait.
func (box *Box) Full() bool {
	box.mu.Lock()
	defer box.mu.Unlock()
	return box.bytes >= box.limit
}

// FullAdvice is what a user is told while the box is full.
const FullAdvice = "the dead letters have reached dead_letter_limit, so inputs wait; mend their cause, then raise the limit or run director dead-letters purge"

// AwaitRoom returns once the box is no longer full.
func (box *Box) AwaitRoom(ctx context.Context) error {
	box.log.Error(FullAdvice)
	return box.room.Until(ctx, func() bool { return !box.Full() })
}

// Purge removes the letters that match, and counts them.
func (box *Box) Purge(ctx context.Context, matches func(*state.Letter) bool) (removed int, err error) {
	err = box.revise(ctx, func(l *state.Letter, changes *state.Changes) {
		if matches(l) {
			box.unfile(l)
			changes.Remove(state.LetterKey(l.ID()))
			removed++
		}
	})
	return removed, err
}

func (box *Box) revise(ctx context.Context, revise func(*state.Letter, *state.Changes)) error {
	box.mu.Lock()
	defer box.mu.Unlock()
	return state.ReviseLetters(ctx, box.store, revise)
}

// PassOn replaces one target's letters by copies of another's.
func (box *Box) PassOn(ctx context.Context, from, to string) error {
	if _, err := box.Purge(ctx, func(l *state.Letter) bool { return l.Target == to }); err != nil {
		return err
	}
	return box.revise(ctx, func(l *state.Letter, changes *state.Changes) {
		if l.Target == from && !l.Processed { // which would be a removal that the target has refused
			l.Target = to
			change := state.JSON(state.LetterKey(l.ID()), l)
			box.file(l, len(change.Value), false)
			*changes = append(*changes, change)
		}
	})
}

// Has reports whether the document of a letter has one for a target.
func (box *Box) Has(l *state.Letter, target string) bool {
	box.mu.Lock()
	defer box.mu.Unlock()
	return slices.ContainsFunc(box.byDocument[state.DocumentHash(l.Input, l.Namespace, l.Key)], func(f filedLetter) bool { return f.target == target })
}

// Discharge removes the letters whose records have been sent again since some time, unless they have been made anew.
// It counts those whose documents have failed again.
func (box *Box) Discharge(ctx context.Context, letters []*state.Letter, since time.Time) (failed int, err error) {
	box.mu.Lock()
	defer box.mu.Unlock()
	var changes state.Changes
	for _, l := range letters {
		filed, id := box.byDocument[state.DocumentHash(l.Input, l.Namespace, l.Key)], l.ID()
		if slices.ContainsFunc(filed, func(f filedLetter) bool { return !f.made.Before(since) && (l.Target == "" || l.Target == f.target) }) {
			failed++
		}
		if slices.ContainsFunc(filed, func(f filedLetter) bool { return f.id == id && f.made.Equal(l.Time) }) {
			box.unfile(l)
			changes.Remove(state.LetterKey(id))
		}
	}
	return failed, box.store.Apply(ctx, changes)
}

// Stock returns how much it holds.
func (box *Box) Stock() monitor.Stock {
	box.mu.Lock()
	defer box.mu.Unlock()
	return monitor.Stock{Records: box.count, Bytes: int64(box.bytes), Limit: int64(box.limit)}
}
