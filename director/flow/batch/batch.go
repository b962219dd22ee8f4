// Package batch is what moves through an engine. Package read makes a [Batch] of source records, route gives it a
// [Shipment] for each target, and deliver counts those off until it is done.
package batch

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/datastream-director/datastream/director/config"
	"github.com/datastream-director/datastream/director/flow/lookup"
	"github.com/datastream-director/datastream/director/state"
	pb "github.com/datastream-director/datastream/plugins/proto"
	"github.com/datastream-director/datastream/plugins/record"
)

// Batch is records of one input on their way, and what holds once they have all arrived. A drop is alone in its batch.
type Batch struct {
	// Life ends when the batch is abandoned, to be read again.
	Life    context.Context
	Input   string
	Records []record.Record
	// Processed says that the shipments come from no source records, but from a queue or a drop.
	Processed bool
	// originals are the records of a processed batch as they were read, if a queue has kept them.
	originals []record.Record
	// Logged says that some target of the input keeps every change.
	Logged bool
	// These are as in the protocol.
	Requested, Repeated bool
	Progress            *pb.Progress
	// Only names the targets that a requested batch is for.
	Only []string
	// Received holds the bodies of this batch, and of any before it that came in the same message.
	Received *pb.Batch

	// flight, if set, accounts for the records. Since is the time of the first change, in Unix milliseconds.
	flight *Flight
	Since  int64

	// Joined are the changes to joined documents that follow the records.
	Joined []record.Record
	// Uses are in the order of the records.
	Uses []lookup.Use

	Shipments []*Shipment
	// Filtered has the origins that no target took.
	Filtered []int32
	// Changes are stored once the batch and all before it are delivered. Its mark is then reported.
	Changes state.Changes
	Mark    uint64
	Size    int64
	// Stored, if set, is closed once the changes are durable.
	Stored chan struct{}

	pending atomic.Int64 // records in lanes, and one more until all are in
	Done    chan struct{}

	mu      sync.Mutex
	Letters []Failure
}

// Failure is the dead letter of one of a batch's sources.
type Failure struct {
	state.Letter
	Origin int32
}

// New returns an empty batch of an input.
func New(life context.Context, input string) *Batch {
	b := &Batch{Life: life, Input: input, Done: make(chan struct{})}
	b.pending.Store(1)
	return b
}

// NewProcessed returns a batch of records that have their addresses.
func NewProcessed(life context.Context, input string, l *config.Link, records []record.Record) *Batch {
	b := New(life, input)
	b.Processed, b.Shipments = true, []*Shipment{{Batch: b, Link: l, Records: records}}
	return b
}

// IsDrop reports whether its one record is a drop.
func (b *Batch) IsDrop() bool { return len(b.Records) == 1 && b.Records[0].Op == record.Drop }

// Finish counts records that need no more work.
func (b *Batch) Finish(records int) {
	if b.pending.Add(-int64(records)) == 0 {
		close(b.Done)
	}
}

// Sources returns the records that dead letters keep.
func (b *Batch) Sources() []record.Record {
	switch {
	case b.originals != nil:
		return b.originals
	case b.Processed:
		return b.Shipments[0].Records
	}
	return b.Records
}

// LacksOriginals reports whether the sources are the results of pipelines.
func (b *Batch) LacksOriginals() bool { return b.Processed && b.originals == nil }

// letter returns the dead letter of a source for a target or, if that is nil, for all of them.
func (b *Batch) letter(origin int32, t *config.Target, reason string) state.Letter {
	l := state.NewLetter(b.Input, "", reason, &b.Sources()[origin])
	if l.Queued = b.originals != nil; l.Queued {
		l.Address = record.Address{}
	}
	if l.Processed, l.Logged = b.LacksOriginals(), b.Logged; t != nil {
		l.Target, l.Logged = t.Name, !t.Mirrors()
	}
	return l
}

// Outdated returns the earlier letters for which a source makes up, unless it fails in turn.
func (b *Batch) Outdated(origin int32) (letters []state.Letter) {
	if !b.Processed && !b.Requested {
		letters = append(letters, b.letter(origin, nil, ""))
	}
	for _, s := range b.Shipments {
		if _, ok := slices.BinarySearchFunc(s.Decisions, origin, func(d Decision, i int32) int { return int(d.Origin - i) }); ok || b.Processed {
			letters = append(letters, b.letter(origin, s.Link.Target, ""))
		}
	}
	return letters
}

// Fail gives a source a dead letter for a target or, if that is nil, for all. Calls may be concurrent.
func (b *Batch) Fail(origin int32, t *config.Target, reason string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.Letters = append(b.Letters, Failure{b.letter(origin, t, reason), origin})
}

// Weigh estimates the memory that the batch holds. Bodies that no pipeline has changed count once.
func (b *Batch) Weigh() int64 {
	const batchOverhead = 1 << 10
	size := batchOverhead + record.SizeOf(b.Records)
	for _, s := range b.Shipments {
		for i := range s.Records {
			r := &s.Records[i]
			if size += r.Size(); len(r.Body) > 0 && !b.Processed && sameBytes(r.Body, s.Source(i).Body) {
				size -= len(r.Body)
			}
		}
	}
	return int64(size)
}

func sameBytes(a, b []byte) bool { return len(b) > 0 && &a[0] == &b[0] }

// NewMarker returns an empty batch, which is stored once all that was sent before it is.
func NewMarker(life context.Context, input string) *Batch {
	b := New(life, input)
	b.Stored = make(chan struct{})
	return b
}

// AwaitStored needs Stored to be set. It fails if ctx ends first.
func (b *Batch) AwaitStored(ctx context.Context) error {
	select {
	case <-b.Stored:
	case <-ctx.Done():
	}
	select {
	case <-b.Stored:
		return nil
	default:
		return ctx.Err()
	}
}

// SortedFailures returns the dead letters in the order of their sources.
func (b *Batch) SortedFailures() []Failure {
	slices.SortStableFunc(b.Letters, func(x, y Failure) int { return int(x.Origin - y.Origin) })
	return b.Letters
}

// Expect counts records that have gone into a lane.
func (b *Batch) Expect(records int) { b.pending.Add(int64(records)) }

// RemovalOf returns the delete of a source record, with no address.
func RemovalOf(source *record.Record) record.Record {
	removal := record.Record{Op: record.Delete, Namespace: source.Namespace, Key: source.Key, Version: source.Version, Time: source.Time}
	if source.Overrides() {
		removal.Extra = &record.Extra{Overrides: true}
	}
	return removal
}

// RouteID stands for a route's name in the store.
type RouteID uint32
