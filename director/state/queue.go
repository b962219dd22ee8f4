package state

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"

	"google.golang.org/protobuf/proto"

	pb "github.com/datastream-director/datastream/plugins/proto"
)

// QueueEntry describes a batch in a target's queue. Entries are stored apart from their batches, so that a
// queue can be measured without reading it.
type QueueEntry struct {
	Target  string `json:"-"`
	Number  uint64 `json:"-"`
	Input   string `json:"input"`
	Records int    `json:"records"`
	Bytes   int    `json:"bytes"`
	// Since is the time of its first change, in Unix milliseconds.
	Since int64 `json:"since,omitempty"`

	// Unaltered says that the records are as they were read. Otherwise so many Originals may follow them in the batch.
	Unaltered bool `json:"unaltered,omitempty"`
	Originals int  `json:"originals,omitempty"`
	// Origins has the index of each record's original, unless they are one for one.
	Origins []int32 `json:"origins,omitempty"`
}

// Put returns the changes that store the entry with its batch, and sets its size.
func (e *QueueEntry) Put(batch *pb.Batch) (Changes, error) {
	data, err := proto.Marshal(batch)
	e.Records, e.Bytes = len(batch.Ops)-e.Originals, len(data)
	return Changes{{e.key(queueTable), data}, JSON(e.key(queueIndex), e)}, err
}

// Remove returns the changes that take the entry from its queue.
func (e *QueueEntry) Remove() Changes {
	return Changes{{Key: e.key(queueTable)}, {Key: e.key(queueIndex)}}
}

// ErrNotQueued reports an entry that is not in its queue.
var ErrNotQueued = errors.New("a queued batch is missing")

// ReadQueue returns one entry of a target's queue, with its batch.
func ReadQueue(ctx context.Context, s Store, target string, number uint64) (QueueEntry, *pb.Batch, error) {
	e, batch, damaged := QueueEntry{Target: target, Number: number}, new(pb.Batch), ErrNotQueued
	_, err := GetJSON(ctx, s, e.key(queueIndex), &e)
	if err == nil {
		err = s.Get(ctx, [][]byte{e.key(queueTable)}, func(_ int, value []byte) { damaged = proto.Unmarshal(value, batch) })
	}
	return e, batch, cmp.Or(err, damaged)
}

func (e *QueueEntry) key(table Table) []byte { return table.Key(e.Target, Number(e.Number)) }

// QueueEntries visits the entries of every queue, in order.
func QueueEntries(ctx context.Context, s Store, visit func(QueueEntry)) error {
	var damaged error
	err := s.Scan(ctx, queueIndex.Key(), nil, func(key, value []byte) bool {
		parts := bytes.Split(key, []byte{0})
		e := QueueEntry{Target: string(parts[1])}
		if e.Number, damaged = strconv.ParseUint(string(parts[2]), 16, 64); damaged == nil {
			damaged = json.Unmarshal(value, &e)
		}
		if damaged == nil {
			visit(e)
		}
		return damaged == nil
	})
	if damaged != nil {
		return fmt.Errorf("read a queue: %w", damaged)
	}
	return err
}

// HasQueue reports whether anything is queued for a target.
func HasQueue(ctx context.Context, s Store, target string) (bool, error) {
	return HasAny(ctx, s, queueIndex.Key(target))
}
