package elasticsearch

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/datastream-director/datastream/plugins/record"
	"github.com/datastream-director/datastream/plugins/sdk"
)

// Compare reads documents by id, which sees every write at once, without a refresh.
func (t *target) Compare(ctx context.Context, records []record.Record) (c sdk.Comparison, err error) {
	b := t.batchOf(records)
	defer b.release()
	clear(b.containers)
	treatments := map[string]treatment{}
	b.operations = b.operations[:0]
	for i := range records {
		r := &records[i]
		if b.containers[r.Container] == nil {
			if err := b.study(ctx, r.Container, treatments); err != nil {
				return c, err
			}
			if caveat := treatments[r.Container].caveat(r.Container); caveat != "" {
				c.Caveats = append(c.Caveats, caveat)
			}
		}
		op := operation{record: i, index: r.Container, id: r.ID, routing: r.Routing, wanted: true}
		own := treatment{}
		if name := pipelineOf(r); name != "" {
			if own.pipelines = []string{name}; !slices.Contains(c.Caveats, own.caveat(r.Container)) {
				c.Caveats = append(c.Caveats, own.caveat(r.Container))
			}
		}
		if op.compared = r.Op.HasBody() && treatments[r.Container].isNone() && own.isNone(); len(b.containers[r.Container].members) > 1 {
			op.members = b.containers[r.Container].members
		}
		b.operations = append(b.operations, op)
	}
	copies, _, err := b.find(ctx)
	if err != nil {
		return c, err
	}
	if len(b.failures) > 0 {
		return c, errors.New(b.failures[0].Reason)
	}
	for i := range b.operations {
		if d, differs := b.compare(&b.operations[i], copies[i], treatments[b.operations[i].index].vectors); differs {
			c.Differences = append(c.Differences, d)
		}
	}
	c.Differences, err = b.withoutDiverted(ctx, c.Differences, treatments)
	return c, err
}

func (b *batch) study(ctx context.Context, name string, treatments map[string]treatment) error {
	found, err := b.catalog.prepare(ctx, name, false, false)
	if b.containers[name] = (&use{container: found}); err == nil {
		treatments[name], err = b.treatmentOf(ctx, name)
	}
	return err
}

func (b *batch) compare(op *operation, copies []*stored, vectors []string) (d sdk.Difference, differs bool) {
	r := &b.records[op.record]
	for _, c := range copies {
		// Another routing can lead to the same shard.
		if (len(op.routing) == 0 || c.routing == "" || c.routing == string(op.routing)) && (op.stored == nil || c.version >= op.stored.version) {
			op.stored = c
		}
	}
	if d.Index = op.record; op.stored == nil {
		d.Missing = true
		return d, r.Op.HasBody()
	}
	source := op.stored.source
	var owners ledger
	if b.Mode == modeMerge {
		owners = ledgerOf(source)
	}
	if !r.Op.HasBody() {
		_, known := owners[r.Namespace]
		return d, known || len(owners) == 0
	}
	if !op.compared {
		return d, false
	}
	var err error
	if b.body, err = b.appendDocument(b.body[:0], r); err != nil || string(b.body) == source.Raw {
		return d, err != nil
	}
	wanted := gjson.ParseBytes(b.body)
	if b.Mode == modeMerge || b.Patches {
		source = gjson.ParseBytes(b.withoutBookkeeping(source))
	}
	if owners != nil {
		wanted = gjson.ParseBytes(owners.merge(r, source, wanted))
		delete(owners, r.Namespace)
	}
	if vectors != nil {
		wanted, source = gjson.ParseBytes(appendWithout(nil, "", wanted, vectors)), gjson.ParseBytes(appendWithout(nil, "", source, vectors))
	}
	d.Fields = slices.DeleteFunc(record.DifferingFields(wanted, source), owners.holds)
	return d, len(d.Fields) > 0
}

// holds reports whether a namespace has written a path. Of two that write it, either may have come last.
func (l ledger) holds(path string) bool {
	var shapes []gjson.Result
	for _, s := range l {
		shapes = append(shapes, gjson.ParseBytes(s.Fields))
	}
	for name := range strings.SplitSeq(path, ".") {
		shapes = within(shapes, name)
	}
	return shapes != nil
}
