package oss

import (
	"encoding/json"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/datastream-director/datastream/plugins/sdk"
)

// Shards share the queue, so any of them reads an ordinary object. An appendable one must always be read by the shard
// that has its bookmark, and the others put its messages back.

func ownerOf(address string, shards int) int { return int(xxh3.HashString(address) % uint64(shards)) }

func owns(shard *sdk.Shard, address string) bool {
	return shard == nil || ownerOf(address, int(shard.Count)) == int(shard.Index)
}

func (r *run) owns(key string) bool { return r.shard == nil || owns(r.shard, r.address(key)) }

// isForAnotherShard takes the objects of a message, in which OSS puts one.
func (r *run) isForAnotherShard(objects []event) bool {
	if len(objects) != 1 || r.owns(objects[0].key) {
		return false
	}
	e := objects[0]
	return e.removes() || strings.HasSuffix(e.name, ":AppendObject") || strings.HasPrefix(e.name, "ObjectReplication:")
}

// passes counts how often a single run has put each message back.
type passes struct {
	mu     sync.Mutex
	counts map[string]int
}

func (p *passes) add(id string) int {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.counts == nil {
		p.counts = map[string]int{}
	}
	p.counts[id]++
	return p.counts[id]
}

// passOn puts a message back into the queue. In a single run its shard may have ended already.
func (r *run) passOn(m message, handle string) error {
	const mostPasses = 20
	if handle != "" {
		_, _ = r.queue.hide(r.closing, handle, time.Second) // failing that, it comes back later
	}
	if r.once && r.passes.add(m.ID) > mostPasses {
		return sdk.Fatalf("the queue still holds appends for a shard that has ended; run director again, or remove shards")
	}
	return nil
}

// Reshard implements sdk.Sharder. Each bookmark goes to its new shard, and each listing goes on from the earliest place.
func (in *input) Reshard(old []map[string][]byte, count int) ([]map[string][]byte, error) {
	shards := make([]map[string][]byte, count)
	for i := range shards {
		shards[i] = map[string][]byte{}
	}
	for _, positions := range old {
		for name, value := range positions {
			if !strings.HasPrefix(name, backfillPrefix) {
				shards[ownerOf(name, count)][name] = value
				continue
			}
			earliest := earliestListing(old, name)
			for i := range shards {
				shards[i][name] = earliest
			}
		}
	}
	return shards, nil
}

func earliestListing(shards []map[string][]byte, name string) []byte {
	var unfinished []string
	for _, positions := range shards {
		var at listPosition
		if _ = json.Unmarshal(positions[name], &at); !at.Done { // without one, the listing starts
			unfinished = append(unfinished, at.After)
		}
	}
	earliest := listPosition{Done: unfinished == nil}
	if !earliest.Done {
		earliest.After = slices.Min(unfinished)
	}
	stored, _ := json.Marshal(earliest) // cannot fail for these types
	return stored
}
