package mongodb

import (
	"fmt"
	"slices"
	"strings"

	"github.com/datastream-director/datastream/plugins/rawbson"
	"github.com/datastream-director/datastream/plugins/record"
	"github.com/datastream-director/datastream/plugins/sdk"
)

// action is what a record asks of the server.
type action uint8

const (
	insert  action = iota // never changes a document that is there
	create                // a replace that probably finds nothing, so it is first tried as the faster insert
	replace               // an upsert
	merge                 // an upsert that keeps the fields of others
	unmerge               // takes one namespace's fields out of a document that others share
	remove
)

// state is how far a write has come.
type state uint8

const (
	pending   state = iota
	stored          // durable, by this call or an earlier one
	duplicate       // an insert met a unique index, and it is not yet known what it met there
	refused         // may pass if tried again, within max_retries
	rejected        // becomes a dead letter
	postponed       // goes back to director, which retries without limit
)

// write is one record on its way to the server.
type write struct {
	group  *group
	action action
	state  state
	reason string
	id     rawbson.Value
	doc    []byte
	// hashedID says that the id was made from the record, so a document that has it is this record.
	hashedID bool
	// update says that the source changed a document that it had before.
	update bool

	namespace string // of a merge or unmerge
	patch     []byte // the update that carries it out

	time         int64 // the value of the time field, where there is one
	timeReplaced bool
}

func (w *write) end(s state, reason string) { w.state, w.reason = s, reason }

// group is the writes of a batch to one collection.
type group struct {
	database, name string
	collection
	writes []*write
}

func (g *group) String() string { return g.database + "." + g.name }

// having returns the writes in a state.
func (g *group) having(s state) []*write {
	return filter(g.writes, func(w *write) bool { return w.state == s })
}

// endPending gives one verdict to every write that has none.
func (g *group) endPending(s state, reason string) {
	for _, w := range g.having(pending) {
		w.end(s, reason)
	}
}

// postpone hands back writes after an error that is no fault of theirs.
func (g *group) postpone(writes []*write, doing string, err error) {
	reason := fmt.Sprintf("%s %s: %v", doing, g, err)
	for _, w := range writes {
		w.end(postponed, reason)
	}
}

// filter returns the writes that pass, which is the same slice when all do.
func filter(writes []*write, keep func(*write) bool) []*write {
	n := 0
	for n < len(writes) && keep(writes[n]) {
		n++
	}
	kept := writes[:n:n]
	for _, w := range writes[min(n+1, len(writes)):] {
		if keep(w) {
			kept = append(kept, w)
		}
	}
	return kept
}

// batch is the work of one call to Write. Its buffers serve many calls.
type batch struct {
	writes []write // by the index of their records
	groups []*group
	byName map[string]*group
	// documents holds those that had to be built. It only grows during a call, so slices of it stay valid.
	documents []byte
	converted []byte // the record at hand, if it came as JSON
}

func (b *batch) reset(records []record.Record) {
	// Each step of gradual growth would stay in memory, held by the documents built in it.
	size := 0
	for i := range records {
		if r := &records[i]; r.Format == record.JSON {
			size += len(r.Body) + len(r.Body)/8 + len(r.Key)
		}
	}
	clear(b.writes)
	b.writes = append(b.writes[:0], make([]write, len(records))...)
	b.groups, b.byName, b.documents = nil, map[string]*group{}, slices.Grow(b.documents[:0], size)
}

func (b *batch) groupFor(container string) *group {
	g := b.byName[container]
	if g == nil {
		g = new(group)
		g.database, g.name, _ = strings.Cut(container, ".")
		b.groups, b.byName[container] = append(b.groups, g), g
	}
	return g
}

func (b *batch) storedWithReplacedTime() (n uint64) {
	for i := range b.writes {
		if w := &b.writes[i]; w.state == stored && w.timeReplaced {
			n++
		}
	}
	return n
}

func (b *batch) failures() []sdk.Failure {
	var failures []sdk.Failure
	for i := range b.writes {
		switch w := &b.writes[i]; w.state {
		case stored:
		case rejected, refused:
			failures = append(failures, sdk.Reject(i, w.reason))
		default:
			failures = append(failures, sdk.Retry(i, w.reason))
		}
	}
	return failures
}
