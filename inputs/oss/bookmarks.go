package oss

import (
	"context"
	"encoding/json"
	"maps"
	"sync"

	"github.com/datastream-director/datastream/plugins/codec"
	"github.com/datastream-director/datastream/plugins/sdk"
)

// A bookmark says how much of an object is emitted. Only appendable objects and half-read ones have one.
type bookmark struct {
	codec.Mark
	// ETag is empty for an appendable object, whose tag changes with each append.
	ETag string `json:"etag,omitempty"`
	checksum
}

// bookmarks holds the positions as they are once all that was emitted is delivered.
type bookmarks struct {
	shard *sdk.Shard

	mu     sync.Mutex
	stored map[string][]byte
	busy   map[string]chan struct{}
	// finished holds the latest objects that this run has emitted whole, to spare repeated notifications the work.
	finished map[string]version
}

func newBookmarks(positions map[string][]byte, shard *sdk.Shard) *bookmarks {
	b := &bookmarks{shard: shard, stored: map[string][]byte{}, busy: map[string]chan struct{}{}, finished: map[string]version{}}
	maps.Copy(b.stored, positions)
	return b
}

// lock lets one reader at a time at an object, so that appended lines go out once and in order.
func (b *bookmarks) lock(ctx context.Context, address string) (unlock func(), err error) {
	for {
		b.mu.Lock()
		released, busy := b.busy[address]
		if !busy {
			released = make(chan struct{})
			b.busy[address] = released
		}
		if b.mu.Unlock(); !busy {
			return func() {
				b.mu.Lock()
				defer b.mu.Unlock()
				delete(b.busy, address)
				close(released)
			}, nil
		}
		select {
		case <-released:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func (b *bookmarks) finish(v version) {
	const remembered = 4 * heldMessages
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.finished) >= remembered {
		clear(b.finished)
	}
	b.finished[v.key] = v
}

// recall returns what finish was given for the same version, if that is remembered.
func (b *bookmarks) recall(v version) (version, bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	known, ok := b.finished[v.key]
	v.keep = known.keep
	return known, ok && known == v
}

func (b *bookmarks) has(address string) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.stored[address] != nil
}

// get takes what it cannot read for the start, since reading again is harmless.
func (b *bookmarks) get(address string) (at bookmark) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if stored := b.stored[address]; stored == nil || json.Unmarshal(stored, &at) != nil {
		return bookmark{}
	}
	return at
}

// set returns the change to the positions, which the caller emits. There is none for another shard's object, since
// its message may go to any shard after a crash.
func (b *bookmarks) set(address string, at bookmark) map[string][]byte {
	stored, _ := json.Marshal(at) // cannot fail for these types
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.stored[address] = stored; !owns(b.shard, address) {
		return nil
	}
	return map[string][]byte{address: stored}
}

// remove returns the change to the positions, if there is one.
func (b *bookmarks) remove(address string) map[string][]byte {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.stored[address] == nil {
		return nil
	}
	delete(b.stored, address)
	return map[string][]byte{address: nil}
}
