// Package joins sends source documents again when what they have joined changes. [Dependencies] stores which document
// rests on which value, and notes the values that change. The [Backlog] turns those into documents, and has the input
// send them.
package joins

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"log/slog"
	"slices"
	"sync"

	"github.com/datastream-director/datastream/director/config"
	"github.com/datastream-director/datastream/director/flow/batch"
	"github.com/datastream-director/datastream/director/flow/lookup"
	"github.com/datastream-director/datastream/director/state"
	"github.com/datastream-director/datastream/pipelines/join"
	pb "github.com/datastream-director/datastream/plugins/proto"
	"github.com/datastream-director/datastream/plugins/record"
)

// Dependencies keeps, in the store, which source documents rest on which values of joined ones, and notes the values
// that change.
//
// It takes batches in order, before they are sent, and that makes it exact. A document that was joined before a change
// is stored as a dependent by the time the change is noted. One that comes after the change has been joined afresh.
type Dependencies struct {
	store  state.Store
	log    *slog.Logger
	input  string
	fields []*joinedField
	// These are the input's prefixes in the tables of the same names.
	dependents, subjects, members, changed []byte

	// mu is held from the reads of a draft until it is stored, and guards the rest.
	mu       sync.Mutex
	standing progress
	// backlog is set while the input is read.
	backlog *Backlog
}

// progress is what the store knows of an input's joins, beside the config.
type progress struct {
	// Learned are the namespaces in which a step has looked keys up without declaring it, as a script does.
	Learned []string `json:"learned,omitempty"`
	// Primed are the relations whose members are stored.
	Primed []uint64 `json:"primed,omitempty"`

	stored bool
}

// ErrReadAgain ends a read that must start afresh from its stored positions.
var ErrReadAgain = errors.New("the input's joins have changed")

// Open returns nil for an input in which nothing can go stale.
func Open(ctx context.Context, store state.Store, log *slog.Logger, in *config.Input) (d *Dependencies, err error) {
	if !in.Traits.Queries || !in.Traits.Follows || in.DryRun() {
		return nil, nil
	}
	d = &Dependencies{
		store: store, log: log, input: in.Name, fields: fieldsOf(in),
		dependents: state.Dependents.Key(in.Name), subjects: state.Subjects.Key(in.Name), members: state.Members.Key(in.Name), changed: state.Changed.Key(in.Name),
	}
	d.standing.stored, err = state.GetJSON(ctx, store, state.Joins.Key(in.Name), &d.standing)
	for _, namespace := range d.standing.Learned {
		if t := lookupField(namespace, join.KeyField); d.field(t.id) == nil {
			d.fields = append(d.fields, t)
		}
	}
	return d, err
}

func (d *Dependencies) field(id uint64) *joinedField {
	if at := slices.IndexFunc(d.fields, func(t *joinedField) bool { return t.id == id }); at >= 0 {
		return d.fields[at]
	}
	return nil
}

func (d *Dependencies) storeStanding(ctx context.Context) error {
	return d.store.Apply(ctx, state.Changes{state.JSON(state.Joins.Key(d.input), d.standing)})
}

// Watched returns the namespaces whose changes the input must report.
func (d *Dependencies) Watched() (all []*pb.Joined) {
	for _, t := range d.fields {
		at := slices.IndexFunc(all, func(j *pb.Joined) bool { return j.Namespace == t.namespace })
		if at < 0 {
			at, all = len(all), append(all, &pb.Joined{Namespace: t.namespace})
		}
		if !t.byKey() {
			all[at].Fields = append(all[at].Fields, t.path)
		}
	}
	return all
}

// Record stores what the batches depend on, and what they change.
func (d *Dependencies) Record(ctx context.Context, batches []*batch.Batch) error {
	if d == nil || len(d.fields) == 0 && !slices.ContainsFunc(batches, func(b *batch.Batch) bool { return len(b.Uses) > 0 }) {
		return nil
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	w, noted := newDraft(d.store), 0
	for _, b := range batches {
		if b.Processed {
			continue
		}
		err := d.learn(ctx, b.Uses)
		if err == nil {
			err = d.recordDocuments(ctx, w, b)
		}
		if err == nil {
			err = d.recordMembers(ctx, w, b.Uses)
		}
		if err == nil {
			err = d.recordChanges(ctx, w, b.Joined, &noted)
		}
		// Dependencies that are stored early do no harm, since the batches are sent again if the rest is not.
		if err = errors.Join(err, w.spill(ctx)); err != nil {
			return err
		}
		b.Uses = nil // they would keep their answers in memory
	}
	err := w.apply(ctx)
	if err == nil && noted > 0 {
		d.backlog.grow(int64(noted))
	}
	return err
}

// learn adds the namespaces that are not yet watched. A read under way has missed their changes, so it starts again.
func (d *Dependencies) learn(ctx context.Context, uses []lookup.Use) error {
	const mostLearned = 1000
	before := len(d.standing.Learned)
	for _, u := range uses {
		t := u.Subject.FieldID()
		if u.Err != nil || d.field(t) != nil || t != lookup.FieldID(u.Namespace, join.KeyField) || slices.Contains(d.standing.Learned, u.Namespace) {
			continue
		}
		if len(d.standing.Learned) == mostLearned {
			return errors.New("steps have looked documents up in more than 1,000 collections, which are too many to watch; query them with findOne instead")
		}
		d.log.Info("a step has looked a document up, so its collection is watched from now on", "namespace", u.Namespace)
		d.standing.Learned = append(d.standing.Learned, u.Namespace)
	}
	if len(d.standing.Learned) == before {
		return nil
	}
	err := d.storeStanding(ctx)
	if err == nil && d.backlog != nil {
		err = ErrReadAgain
	}
	return err
}

// appendDocument appends what names a source document in the store.
func appendDocument(dst []byte, namespace string, key record.Key) []byte {
	return append(append(append(dst, namespace...), 0), key...)
}

func (d *Dependencies) recordDocuments(ctx context.Context, w *draft, b *batch.Batch) error {
	if b.IsDrop() {
		return d.forget(ctx, w, &b.Records[0])
	}
	keys, subjects, uses := make([][]byte, len(b.Records)), make([][]lookup.Subject, len(b.Records)), b.Uses
	all := make([]lookup.Subject, 0, len(uses))
	for i := range b.Records {
		r, start := &b.Records[i], len(all)
		for ; len(uses) > 0 && int(uses[0].Origin) == i; uses = uses[1:] {
			all = append(all, uses[0].Subject)
		}
		all = d.appendRelated(all, r)
		if subjects[i] = slices.Clip(all[start:]); len(all) > start || b.Repeated || r.Op >= record.Update {
			keys[i] = appendDocument(append(make([]byte, 0, len(d.subjects)+len(r.Namespace)+1+len(r.Key)), d.subjects...), r.Namespace, r.Key)
		}
	}
	if err := w.load(ctx, keys); err != nil {
		return err
	}
	for i, key := range keys {
		if key != nil {
			d.depend(w, key, &b.Records[i], subjects[i], b.Requested)
		}
	}
	return nil
}

// reliance is what is stored of a source document: its subjects, in order, and the version that has given them.
type reliance struct {
	version  int64
	subjects []lookup.Subject
}

const versionBytes = 8

func parseReliance(stored []byte) (r reliance) {
	if len(stored) < versionBytes {
		return r
	}
	r.version = int64(binary.BigEndian.Uint64(stored))
	for stored = stored[versionBytes:]; len(stored) >= len(lookup.Subject{}); stored = stored[len(lookup.Subject{}):] {
		r.subjects = append(r.subjects, lookup.Subject(stored))
	}
	return r
}

func (r reliance) encode() []byte {
	if len(r.subjects) == 0 {
		return nil
	}
	stored := binary.BigEndian.AppendUint64(make([]byte, 0, versionBytes+len(r.subjects)*len(lookup.Subject{})), uint64(r.version))
	for _, s := range r.subjects {
		stored = append(stored, s[:]...)
	}
	return stored
}

// depend replaces a document's subjects with those of its record. It adds to them where a target may keep what it has:
// if only some targets' pipelines have had their say, or if the record is older than one that went ahead of the stream.
func (d *Dependencies) depend(w *draft, key []byte, r *record.Record, now []lookup.Subject, partial bool) {
	before := parseReliance(w.get(key))
	if partial || r.Version != 0 && r.Version < before.version {
		now = append(now, before.subjects...)
	}
	compare := func(a, b lookup.Subject) int { return bytes.Compare(a[:], b[:]) }
	slices.SortFunc(now, compare)
	// An event's version is not worth a write, since a replay of older events ends with it.
	if now = slices.Compact(now); r.Op != record.Copy && slices.Equal(before.subjects, now) {
		return
	}
	document := key[len(d.subjects):]
	for _, s := range before.subjects {
		if _, kept := slices.BinarySearchFunc(now, s, compare); !kept {
			w.changes.Remove(slices.Concat(d.dependents, s[:], document))
		}
	}
	for _, s := range now {
		if _, had := slices.BinarySearchFunc(before.subjects, s, compare); !had {
			w.add(slices.Concat(d.dependents, s[:], document))
		}
	}
	w.update(key, reliance{max(r.Version, before.version), now}.encode())
}

// forget removes the dependencies of a namespace that has been dropped.
func (d *Dependencies) forget(ctx context.Context, w *draft, drop *record.Record) error {
	return state.EachPage(ctx, d.store, appendDocument(slices.Clip(d.subjects), drop.Namespace, nil), func(page state.Changes) error {
		for _, entry := range page {
			w.loaded[string(entry.Key)] = entry.Value
			d.depend(w, entry.Key, drop, nil, false)
		}
		return w.spill(ctx)
	})
}

// Any reports whether anything is watched. D may be nil.
func (d *Dependencies) Any() bool { return d != nil && len(d.fields) > 0 }

// Tidy forgets the joins that the input no longer has.
func (d *Dependencies) Tidy(ctx context.Context) error {
	if d.Any() {
		d.standing.Primed = slices.DeleteFunc(d.standing.Primed, func(id uint64) bool { return d.field(id) == nil })
		return d.storeStanding(ctx)
	}
	if !d.standing.stored {
		return nil
	}
	for _, table := range state.JoinTables() {
		if err := state.RemoveAll(ctx, d.store, table.Key(d.input)); err != nil {
			return err
		}
	}
	return nil
}
