package flow

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/datastream-director/datastream/director/config"
	"github.com/datastream-director/datastream/director/state"
	pb "github.com/datastream-director/datastream/plugins/proto"
	"github.com/datastream-director/datastream/plugins/record"
)

// batch is records of one input on their way, and what holds once they have all arrived. A drop is alone in its batch.
type batch struct {
	// life ends when the batch is abandoned, to be read again.
	life    context.Context
	input   string
	records []record.Record
	// processed says that the shipments come from no source records, but from a queue or a drop.
	processed bool
	// originals are the records of a processed batch as they were read, if a queue has kept them.
	originals []record.Record
	// logged says that some target of the input keeps every change.
	logged bool
	// These are as in the protocol.
	requested, repeated bool
	progress            *pb.Progress
	// only names the targets that a requested batch is for.
	only []string
	// received holds the bodies of this batch, and of any before it that came in the same message.
	received *pb.Batch

	// flight, if set, accounts for the records. Since is the time of the first change, in Unix milliseconds.
	flight *flight
	since  int64

	// joined are the changes to joined documents that follow the records.
	joined []record.Record
	// uses are in the order of the records.
	uses []use

	shipments []*shipment
	// filtered has the origins that no target took.
	filtered []int32
	// changes are stored once the batch and all before it are delivered. Its mark is then reported.
	changes state.Changes
	mark    uint64
	size    int64
	// stored, if set, is closed once the changes are durable.
	stored chan struct{}

	pending atomic.Int64 // records in lanes, and one more until all are in
	done    chan struct{}

	mu      sync.Mutex
	letters []failure
}

// failure is the dead letter of one of a batch's sources.
type failure struct {
	state.Letter
	origin int32
}

func newBatch(life context.Context, input string) *batch {
	b := &batch{life: life, input: input, done: make(chan struct{})}
	b.pending.Store(1)
	return b
}

// newProcessedBatch returns a batch of records that have their addresses.
func newProcessedBatch(life context.Context, input string, l *config.Link, records []record.Record) *batch {
	b := newBatch(life, input)
	b.processed, b.shipments = true, []*shipment{{batch: b, link: l, records: records}}
	return b
}

func (b *batch) isDrop() bool { return len(b.records) == 1 && b.records[0].Op == record.Drop }

// finish counts records that need no more work.
func (b *batch) finish(records int) {
	if b.pending.Add(-int64(records)) == 0 {
		close(b.done)
	}
}

// sources returns the records that dead letters keep.
func (b *batch) sources() []record.Record {
	switch {
	case b.originals != nil:
		return b.originals
	case b.processed:
		return b.shipments[0].records
	}
	return b.records
}

// lacksOriginals reports whether the sources are the results of pipelines.
func (b *batch) lacksOriginals() bool { return b.processed && b.originals == nil }

// letter returns the dead letter of a source for a target or, if that is nil, for all of them.
func (b *batch) letter(origin int32, t *config.Target, reason string) state.Letter {
	l := state.NewLetter(b.input, "", reason, &b.sources()[origin])
	if l.Queued = b.originals != nil; l.Queued {
		l.Address = record.Address{}
	}
	if l.Processed, l.Logged = b.lacksOriginals(), b.logged; t != nil {
		l.Target, l.Logged = t.Name, !t.Mirrors()
	}
	return l
}

// outdated returns the earlier letters for which a source makes up, unless it fails in turn.
func (b *batch) outdated(origin int32) (letters []state.Letter) {
	if !b.processed && !b.requested {
		letters = append(letters, b.letter(origin, nil, ""))
	}
	for _, s := range b.shipments {
		if _, ok := slices.BinarySearchFunc(s.decisions, origin, func(d decision, i int32) int { return int(d.origin - i) }); ok || b.processed {
			letters = append(letters, b.letter(origin, s.link.Target, ""))
		}
	}
	return letters
}

func (b *batch) fail(origin int32, t *config.Target, reason string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.letters = append(b.letters, failure{b.letter(origin, t, reason), origin})
}

// weigh estimates the memory that the batch holds. Bodies that no pipeline has changed count once.
func (b *batch) weigh() int64 {
	const batchOverhead = 1 << 10
	size := batchOverhead + record.SizeOf(b.records)
	for _, s := range b.shipments {
		for i := range s.records {
			r := &s.records[i]
			if size += r.Size(); len(r.Body) > 0 && !b.processed && sameBytes(r.Body, s.source(i).Body) {
				size -= len(r.Body)
			}
		}
	}
	return int64(size)
}

func sameBytes(a, b []byte) bool { return len(b) > 0 && &a[0] == &b[0] }

// shipment is what one batch holds for one target.
type shipment struct {
	batch   *batch
	link    *config.Link
	records []record.Record
	// origins has, for each record, the index of its source among the batch's records.
	origins []int32
	// decisions has an entry for each source record that concerns the target, even if it yields nothing.
	decisions []decision
	// readsAgain says that the key of what is written will do to have the input read it again.
	readsAgain bool
	// The rest serves remembered addresses.
	routes []routeID // of each record
	held   []routeID
	// keys are those of the decisions in the store, when they cannot be told from the source records.
	keys [][]byte
}

// decision says what a source record yields: the records and the held routes from the last decision's ends to its own.
// A held route has had no say, so what it wrote earlier stays.
type decision struct{ origin, recordsEnd, heldEnd int32 }

// origin returns the index, among the batch's sources, of the one from which a record comes.
func (s *shipment) origin(i int) int32 {
	if s.origins == nil { // a processed batch may have a source for each record
		return int32(i)
	}
	return s.origins[i]
}

func (s *shipment) source(i int) *record.Record { return &s.batch.sources()[s.origin(i)] }

// recordPool reuses slices of records, which are the most of what the collector would have to scan.
type recordPool struct{ pool sync.Pool }

// Smaller slices are cheap to make, and a small batch must not pin a large one.
const leastPooled = 64

func (p *recordPool) get(size int) []record.Record {
	if size >= leastPooled {
		if records, ok := p.pool.Get().(*[]record.Record); ok && cap(*records) >= size && cap(*records) <= 4*size {
			return (*records)[:0]
		}
		size += size / 4
	}
	return make([]record.Record, 0, size)
}

func (p *recordPool) put(records []record.Record) {
	if cap(records) >= leastPooled {
		clear(records)
		p.pool.Put(&records)
	}
}

// newMarker returns an empty batch, which is stored once all that was sent before it is.
func newMarker(life context.Context, input string) *batch {
	b := newBatch(life, input)
	b.stored = make(chan struct{})
	return b
}

// awaitStored needs stored to be set. It fails if ctx ends first.
func (b *batch) awaitStored(ctx context.Context) error {
	select {
	case <-b.stored:
	case <-ctx.Done():
	}
	select {
	case <-b.stored:
		return nil
	default:
		return ctx.Err()
	}
}

// sortedFailures returns the dead letters in the order of their sources.
func (b *batch) sortedFailures() []failure {
	slices.SortStableFunc(b.letters, func(x, y failure) int { return int(x.origin - y.origin) })
	return b.letters
}

// expect counts records that have gone into a lane.
func (b *batch) expect(records int) { b.pending.Add(int64(records)) }

// removalOf returns the delete of a source record, with no address.
func removalOf(source *record.Record) record.Record {
	removal := record.Record{Op: record.Delete, Namespace: source.Namespace, Key: source.Key, Version: source.Version, Time: source.Time}
	if source.Overrides() {
		removal.Extra = &record.Extra{Overrides: true}
	}
	return removal
}
