package flow

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/datastream-director/datastream/director/state"
	"github.com/datastream-director/datastream/plugins/record"
	"github.com/datastream-director/datastream/plugins/settings"
)

// letterbox knows which documents have dead letters, so that a later good write can clear one without asking the store.
type letterbox struct {
	*shared
	noisy rate.Sometimes
	room  signal

	mu           sync.Mutex
	byDocument   map[uint64][]filedLetter
	bytes, limit settings.Size
}

type filedLetter struct {
	id   string
	size settings.Size
}

func openLetterbox(ctx context.Context, s *shared) (*letterbox, error) {
	box := &letterbox{shared: s, byDocument: map[uint64][]filedLetter{}, noisy: rate.Sometimes{First: 10, Interval: 10 * time.Second}}
	return box, state.Letters(ctx, s.store, "", func(l *state.Letter, size int) bool {
		box.file(l, size)
		return true
	})
}

func (box *letterbox) file(l *state.Letter, size int) {
	box.unfile(l)
	document := state.DocumentHash(l.Input, l.Namespace, l.Key)
	box.byDocument[document] = append(box.byDocument[document], filedLetter{l.ID(), settings.Size(size)})
	box.bytes += settings.Size(size)
}

// unfile reports whether there was such a letter.
func (box *letterbox) unfile(l *state.Letter) bool {
	document, id := state.DocumentHash(l.Input, l.Namespace, l.Key), l.ID()
	filed := box.byDocument[document]
	at := slices.IndexFunc(filed, func(f filedLetter) bool { return f.id == id })
	if at < 0 {
		return false
	}
	box.bytes -= filed[at].size
	if box.byDocument[document] = slices.Delete(filed, at, at+1); len(filed) == 1 {
		delete(box.byDocument, document)
	}
	box.room.notify()
	return true
}

// settle adds the changes that clear the letters for which a delivered batch makes up, and store its own.
func (box *letterbox) settle(b *batch, changes *state.Changes) {
	box.mu.Lock()
	defer box.mu.Unlock()
	if len(box.byDocument) > 0 {
		box.clearFor(b, changes)
	}
	for _, l := range b.letters {
		l.Reason = box.secrets.Redact(l.Reason)
		change := state.JSON(state.LetterKey(l.ID()), l)
		*changes = append(*changes, change)
		box.file(&l, len(change.Value))
		box.noisy.Do(func() {
			box.log.Warn("a record became a dead letter; see director dead-letters list", "id", l.ID(),
				"input", l.Input, "target", l.Target, "namespace", l.Namespace, "key", fmt.Sprintf("%.100s", l.Key), "reason", l.Reason)
		})
	}
	box.counts.deadLettered.Add(uint64(len(b.letters)))
}

func (box *letterbox) clearFor(b *batch, changes *state.Changes) {
	filed := func(r *record.Record) bool {
		return box.byDocument[state.DocumentHash(b.input, r.Namespace, r.Key)] != nil
	}
	remove := func(l state.Letter) {
		if box.unfile(&l) {
			changes.Remove(state.LetterKey(l.ID()))
		}
	}
	if b.processed {
		s := b.shipments[0]
		for i := range s.records {
			if filed(&s.records[i]) {
				remove(s.letter(&s.records[i], ""))
			}
		}
		return
	}
	for i := range b.records {
		if !filed(&b.records[i]) {
			continue
		}
		if !b.requested {
			remove(state.NewLetter(b.input, "", "", &b.records[i]))
		}
		for _, s := range b.shipments {
			if _, ok := slices.BinarySearchFunc(s.decisions, int32(i), func(d decision, i int32) int { return int(d.origin - i) }); ok {
				remove(s.letter(&b.records[i], ""))
			}
		}
	}
}

func (box *letterbox) setLimit(limit settings.Size) {
	box.mu.Lock()
	defer box.mu.Unlock()
	box.limit = limit
	box.room.notify()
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
func (box *letterbox) purge(ctx context.Context, matches func(*state.Letter) bool) (int, error) {
	box.mu.Lock()
	defer box.mu.Unlock()
	var changes state.Changes
	err := state.Letters(ctx, box.store, "", func(l *state.Letter, _ int) bool {
		if matches(l) {
			box.unfile(l)
			changes.Remove(state.LetterKey(l.ID()))
		}
		return true
	})
	if err != nil {
		return 0, err
	}
	return len(changes), box.store.Apply(ctx, changes)
}
