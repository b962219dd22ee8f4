package joins

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/datastream-director/datastream/director/flow/lookup"
	"github.com/datastream-director/datastream/director/state"
	"github.com/datastream-director/datastream/pipelines/join"
	pb "github.com/datastream-director/datastream/plugins/proto"
	"github.com/datastream-director/datastream/plugins/record"
)

// appendRelated appends the subjects that relations give a source document. A query finds the documents that have a
// value now; these find the ones that the change has taken out of a view.
func (d *Dependencies) appendRelated(subjects []lookup.Subject, r *record.Record) []lookup.Subject {
	for _, t := range d.fields {
		if t.relation != nil && t.relation.Namespace == r.Namespace && r.Op.HasBody() {
			for _, value := range lookup.ValuesAt(r, t.relation.LocalField) {
				subjects = append(subjects, t.subject(value))
			}
		}
	}
	return subjects
}

// onward returns the relations that take a change further, once one has found documents for it at a depth.
func (d *Dependencies) onward(from *pb.Relation, depth uint32) (fields []*joinedField) {
	for _, t := range d.fields {
		if t.relation != nil && t.namespace == from.Namespace && (t.relation.MaxDepth == 0 || t.relation.MaxDepth > depth) {
			fields = append(fields, t)
		}
	}
	return fields
}

// relate asks the input for the documents that have a lead's values, and passes the change on from them.
func (s *staleSearch) relate(ctx context.Context, l *lead) error {
	r, fields := l.relation, []string{join.KeyField}
	onward := s.onward(r, l.depth)
	for _, t := range onward {
		fields = append(fields, topField(t.path))
	}
	delivered, found := s.reads(r.Namespace), map[lookup.Subject]bool{}
	// Where keys stand for keys, a document that has gone is known too.
	sameKeys := l.byKey() && r.LocalField == join.KeyField && !l.all
	take := func(document *record.Record) {
		if delivered {
			s.draft.add(appendDocument(slices.Clip(s.stale), r.Namespace, document.Key))
		}
		for _, t := range onward {
			values := []record.Key{document.Key}
			if !t.byKey() {
				values = lookup.ValuesAt(document, t.path)
			}
			for _, value := range values {
				s.passOn(t, value, l.depth+1)
			}
		}
	}
	visit := func(page []record.Record) error {
		for i := range page {
			if len(page[i].Key) > 0 {
				if take(&page[i]); sameKeys {
					found[l.subject(page[i].Key)] = true
				}
			}
		}
		return s.draft.spill(ctx)
	}
	var err error
	if l.all {
		err = s.ask(ctx, &pb.QueryRequest{Namespace: r.Namespace, Fields: fields}, visit)
	}
	for values := range lookup.RunsOf(l.values) {
		if err == nil {
			err = s.ask(ctx, &pb.QueryRequest{Namespace: r.Namespace, Field: r.LocalField, Values: lookup.PackValues(values), Loose: true, Fields: fields}, visit)
		}
	}
	if err != nil {
		return fmt.Errorf("find what relates to %s in %s: %w", r.From, r.Namespace, err)
	}
	for _, value := range l.values {
		if sameKeys && !found[l.subject(value)] {
			take(&record.Record{Key: value})
		}
	}
	return nil
}

func topField(path string) string {
	top, _, _ := strings.Cut(path, ".")
	return top
}

// unprimed returns the relations whose members must be read before any of their dependents is.
func (d *Dependencies) unprimed() []*joinedField {
	return slices.DeleteFunc(slices.Clone(d.fields), func(t *joinedField) bool {
		return t.relation == nil || t.byKey() || slices.Contains(d.standing.Primed, t.id)
	})
}

// renewMembers forgets a joined field's members. A lookup notes its own again; those of a relation are read from the source.
func (d *Dependencies) renewMembers(ctx context.Context, t *joinedField, ask lookup.Asker) error {
	d.mu.Lock()
	err := state.RemoveAll(ctx, d.store, d.membersPrefix(t.id))
	if d.mu.Unlock(); err != nil || t.relation == nil || t.byKey() {
		return err
	}
	q := &pb.QueryRequest{Namespace: t.namespace, Fields: []string{join.KeyField, topField(t.path)}}
	return ask(ctx, q, func(page []record.Record) error {
		var keys [][]byte
		var values []record.Key
		for i := range page {
			for _, value := range lookup.ValuesAt(&page[i], t.path) {
				keys, values = append(keys, d.memberKey(t.id, page[i].Key)), append(values, value)
			}
		}
		d.mu.Lock()
		defer d.mu.Unlock()
		w := newDraft(d.store)
		if err := addMembers(ctx, w, keys, values); err != nil {
			return err
		}
		return w.apply(ctx)
	})
}

// Unprime has the members of every relation read again, as they must be after the input has been reset.
func (d *Dependencies) Unprime(ctx context.Context) error {
	if len(d.standing.Primed) == 0 {
		return nil
	}
	d.standing.Primed = nil
	return d.storeStanding(ctx)
}

// Primed reports whether prime has nothing to do.
func (d *Dependencies) Primed() bool { return len(d.unprimed()) == 0 }

// Prime reads the members of the relations that lack them.
func (d *Dependencies) Prime(ctx context.Context, ask lookup.Asker) error {
	for _, t := range d.unprimed() {
		d.log.Info("reading the values of a relation, so that a delete can be traced", "namespace", t.namespace, "field", t.path)
		if err := d.renewMembers(ctx, t, ask); err != nil {
			return err
		}
		d.standing.Primed = append(d.standing.Primed, t.id)
		if err := d.storeStanding(ctx); err != nil {
			return err
		}
	}
	return nil
}
