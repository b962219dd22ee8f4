package flow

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
	"github.com/datastream-director/datastream/director/state"
	"github.com/datastream-director/datastream/plugins/record"
	"github.com/datastream-director/datastream/plugins/settings"
)

// letterbox knows which documents have dead letters, so that a later good write can clear one without asking the store.
type letterbox struct {
	store        state.Store
	log          *slog.Logger
	secrets      *config.Redactor
	shard        int
	noisy        rate.Sometimes
	room         signal
	fresh        atomic.Int64
	mu           sync.Mutex
	byDocument   map[uint64][]filedLetter
	count        int64
	bytes, limit settings.Size
}

type filedLetter struct {
	id, target string
	size       settings.Size
	made       time.Time
	// fresh letters are of this run, and are counted.
	fresh bool
}

// newLetterbox returns a box that has yet to be loaded. Its letters bear the index of the engine's shard.
func newLetterbox(store state.Store, log *slog.Logger, secrets *config.Redactor, shard int) *letterbox {
	return &letterbox{store: store, log: log, secrets: secrets, shard: shard, noisy: rate.Sometimes{First: 10, Interval: 10 * time.Second}}
}

// made counts the letters of this run that are still there.
func (box *letterbox) made() uint64 { return uint64(box.fresh.Load()) }

// load files the letters in the store, in place of any others.
func (box *letterbox) load(ctx context.Context) error {
	box.mu.Lock()
	defer box.mu.Unlock()
	box.byDocument, box.count, box.bytes = map[uint64][]filedLetter{}, 0, 0
	box.fresh.Store(0)
	return state.Letters(ctx, box.store, "", func(l *state.Letter, size int) bool {
		box.file(l, size, false)
		return true
	})
}

func (box *letterbox) file(l *state.Letter, size int, fresh bool) {
	box.unfile(l)
	document := state.DocumentHash(l.Input, l.Namespace, l.Key)
	box.byDocument[document] = append(box.byDocument[document], filedLetter{l.ID(), l.Target, settings.Size(size), l.Time, fresh})
	box.count++
	if box.bytes += settings.Size(size); fresh {
		box.fresh.Add(1)
	}
}

// unfile reports whether there was such a letter.
func (box *letterbox) unfile(l *state.Letter) bool {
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
	box.room.notify()
	return true
}

// settle adds the changes that store a delivered batch's letters, and that clear those for which it makes up.
func (box *letterbox) settle(b *batch, changes *state.Changes) {
	box.mu.Lock()
	defer box.mu.Unlock()
	if len(box.byDocument)+len(b.letters) == 0 {
		return
	}
	failures := b.sortedFailures()
	for i := range b.sources() {
		if source := &b.sources()[i]; box.byDocument[state.DocumentHash(b.input, source.Namespace, source.Key)] != nil {
			for _, l := range b.outdated(int32(i)) {
				if box.unfile(&l) {
					changes.Remove(state.LetterKey(l.ID()))
				}
			}
		}
		for ; len(failures) > 0 && int(failures[0].origin) == i; failures = failures[1:] {
			*changes = append(*changes, box.add(failures[0].Letter))
		}
	}
}

func (box *letterbox) add(l state.Letter) state.Change {
	l.Reason, l.Shard = box.secrets.Redact(l.Reason), box.shard
	change := state.JSON(state.LetterKey(l.ID()), l)
	box.file(&l, len(change.Value), true)
	box.noisy.Do(func() {
		box.log.Warn("a record became a dead letter; see director dead-letters list", "id", l.ID(),
			"input", l.Input, "target", l.Target, "namespace", l.Namespace, "key", fmt.Sprintf("%.100s", l.Key), "reason", l.Reason)
	})
	return change
}

func (box *letterbox) setLimit(limit settings.Size) {
	box.mu.Lock()
	defer box.mu.Unlock()
	box.limit = limit
	box.room.notify()
}

// concerns reports whether a source document has any letter.
func (box *letterbox) concerns(input, namespace string, key record.Key) bool {
	box.mu.Lock()
	defer box.mu.Unlock()
	return box.byDocument[state.DocumentHash(input, namespace, key)] != nil
}

func (box *letterbox) full() bool {
	box.mu.Lock()
	defer box.mu.Unlock()
	return box.bytes >= box.limit
}

const lettersFull = "the dead letters have reached dead_letter_limit, so inputs wait; mend their cause, then raise the limit or run director dead-letters purge"

func (box *letterbox) awaitRoom(ctx context.Context) error {
	box.log.Error(lettersFull)
	return box.room.until(ctx, func() bool { return !box.full() })
}

// purge removes the letters that match, and counts them.
func (box *letterbox) purge(ctx context.Context, matches func(*state.Letter) bool) (removed int, err error) {
	err = box.revise(ctx, func(l *state.Letter, changes *state.Changes) {
		if matches(l) {
			box.unfile(l)
			changes.Remove(state.LetterKey(l.ID()))
			removed++
		}
	})
	return removed, err
}

func (box *letterbox) revise(ctx context.Context, revise func(*state.Letter, *state.Changes)) error {
	box.mu.Lock()
	defer box.mu.Unlock()
	return state.ReviseLetters(ctx, box.store, revise)
}

// passOn replaces one target's letters by copies of another's.
func (box *letterbox) passOn(ctx context.Context, from, to string) error {
	if _, err := box.purge(ctx, func(l *state.Letter) bool { return l.Target == to }); err != nil {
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

// has reports whether the document of a letter has one for a target.
func (box *letterbox) has(l *state.Letter, target string) bool {
	box.mu.Lock()
	defer box.mu.Unlock()
	return slices.ContainsFunc(box.byDocument[state.DocumentHash(l.Input, l.Namespace, l.Key)], func(f filedLetter) bool { return f.target == target })
}

// discharge removes the letters whose records have been sent again since some time, unless they have been made anew.
// It counts those whose documents have failed again.
func (box *letterbox) discharge(ctx context.Context, letters []*state.Letter, since time.Time) (failed int, err error) {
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
