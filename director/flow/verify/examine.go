package verify

import (
	"bytes"
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/datastream-director/datastream/director/flow/address"
	"github.com/datastream-director/datastream/director/flow/batch"
	"github.com/datastream-director/datastream/director/flow/copies"
	"github.com/datastream-director/datastream/director/flow/lookup"
	"github.com/datastream-director/datastream/director/flow/route"
	pb "github.com/datastream-director/datastream/plugins/proto"
	"github.com/datastream-director/datastream/plugins/record"
)

// yield is what the routes make of one source document for the audit's target.
type yield struct {
	source  *record.Record
	records []record.Record
	// decided says that the routes have had a say, and held lists those that have not.
	decided, failed bool
	held            []batch.RouteID
}

// rehearse routes records to the audit's target, and sends nothing.
func (a *audit) rehearse(ctx context.Context, records []record.Record) ([]yield, error) {
	return a.rehearseWith(ctx, records, lookup.NewFinder(a.reader.Query), 0)
}

// rehearseWith takes the joined documents from a finder, and moves the pipelines' clock by skew.
func (a *audit) rehearseWith(ctx context.Context, records []record.Record, joined *lookup.Finder, skew time.Duration) ([]yield, error) {
	b := batch.New(ctx, a.Config.Name)
	b.Records, b.Requested, b.Only = records, true, []string{a.link.Target.Name}
	if err := a.routes.Route(ctx, b, route.Options{Finder: joined, Skew: skew}); err != nil {
		return nil, err
	}
	yields := make([]yield, len(records))
	for i := range yields {
		yields[i].source = &records[i]
	}
	for _, letter := range b.Letters {
		yields[letter.Origin].failed = true
	}
	for _, s := range b.Shipments {
		var last batch.Decision
		for _, d := range s.Decisions {
			y := &yields[d.Origin]
			y.decided, y.records, y.held, last = true, s.Records[last.RecordsEnd:d.RecordsEnd], s.Held[last.HeldEnd:d.HeldEnd], d
		}
	}
	return yields, nil
}

func (a *audit) samples(key record.Key) bool {
	return float64(xxh3.HashSeed(key, a.seed)) < a.Sample*math.MaxUint64
}

// examine files the findings about some source documents.
func (a *audit) examine(ctx context.Context, documents []record.Record) error {
	joined := lookup.NewFinder(a.reader.Query)
	yields, err := a.rehearseWith(ctx, documents, joined, 0)
	if err == nil && a.round == 0 {
		err = a.register(ctx, yields)
	}
	if err == nil && a.round == 0 && !a.prunes {
		yields, err = a.adopt(ctx, documents, yields)
	}
	if err != nil || a.prunes {
		return err
	}
	suspects, err := a.suspects(ctx, yields)
	if err != nil || suspects == nil {
		return err
	}
	if suspects, err = a.withoutVolatile(ctx, suspects, joined); err != nil {
		return err
	}
	findings := make([]finding, len(suspects))
	for i, s := range suspects {
		findings[i] = finding{
			Kind: s.kind, Namespace: s.source.Namespace, Address: s.wanted.Address, Fields: s.fields[:min(len(s.fields), mostFields)],
			Expected: s.expectation(), Source: s.source.Key, Places: a.placesKey(s.source.Namespace, s.source.Key),
		}
	}
	return a.file(ctx, findings)
}

// register notes what the source accounts for. Where the routes have failed or kept silent, that is whatever the
// target may have from earlier.
func (a *audit) register(ctx context.Context, yields []yield) error {
	prints, addresses := make([]fingerprint, 0, len(yields)), 0
	feeds := map[copies.Feed]int{}
	for _, y := range yields {
		namespace := y.source.Namespace
		for i := range y.records {
			prints, addresses = append(prints, a.printOfAddress(namespace, &y.records[i].Address)), addresses+1
			written := 0
			if y.records[i].Op.HasBody() {
				written = 1
			}
			feeds[copies.Feed{Namespace: namespace, Container: y.records[i].Container}] += written
		}
		if a.link.Remembers {
			prints = append(prints, a.printOfDocument(y.source))
		}
		if y.decided && !y.failed && len(y.held) == 0 {
			continue
		}
		earlier, err := a.routes.PresumedAddress(ctx, a.link, y.source)
		if err != nil {
			return err
		}
		if earlier != nil {
			prints = append(prints, a.printOfAddress(namespace, earlier))
		}
	}
	a.mu.Lock()
	for f, written := range feeds {
		a.feeds[f] += written
	}
	a.documents, a.addresses = a.documents+int64(len(yields)), a.addresses+int64(addresses)
	a.mu.Unlock()
	return a.sheet.mark(ctx, inSource, 0, prints)
}

// adopt counts and returns the yields that are this shard's to compare.
func (a *audit) adopt(ctx context.Context, documents []record.Record, yields []yield) ([]yield, error) {
	held, err := a.Scope.Holds(ctx, documents)
	own, counted := yields[:0], Report{}
	for i := range held {
		if y := yields[i]; held[i] && y.failed {
			counted.Unchecked++
		} else if held[i] {
			own, counted.Compared = append(own, y), counted.Compared+int64(len(y.records))
		}
	}
	if a.Progress != nil {
		a.Progress(counted.Compared)
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.report.Add(counted)
	return own, err
}

// suspect is a write or a delete that the target has not had.
type suspect struct {
	*yield
	wanted *record.Record
	kind   findingKind
	fields []string
}

func (a *audit) suspects(ctx context.Context, yields []yield) (suspects []suspect, err error) {
	places := make([][]byte, len(yields))
	if a.link.Remembers {
		keys := make([][]byte, len(yields))
		for i, y := range yields {
			keys[i] = a.placesKey(y.source.Namespace, y.source.Key)
		}
		if err := a.Store.Get(ctx, keys, func(i int, value []byte) { places[i] = bytes.Clone(value) }); err != nil {
			return nil, err
		}
	}
	asked, wanted := make([]suspect, 0, len(yields)), make([]record.Record, 0, len(yields))
	for i := range yields {
		y := &yields[i]
		if !y.decided || y.failed {
			continue
		}
		var kind findingKind // of a document that is as it should be
		if a.Repair && a.link.Remembers && places[i] == nil {
			kind = unremembered
		}
		for _, r := range y.records {
			if r.Op.HasBody() {
				asked, wanted = append(asked, suspect{yield: y, kind: kind}), append(wanted, r)
			}
		}
		if places[i] == nil {
			continue
		}
		_, gone, err := address.Reconcile(places[i], y.records, y.held)
		if err != nil {
			return nil, err
		}
		for _, p := range gone {
			removal := record.Record{Op: record.Delete, Namespace: y.source.Namespace, Key: p.Key, Address: p.Address}
			asked, wanted = append(asked, suspect{yield: y}), append(wanted, removal)
		}
	}
	differences, err := a.compare(ctx, wanted)
	for _, d := range differences {
		s := &asked[d.Index]
		if s.kind, s.fields = stale, d.Fields; d.Missing {
			s.kind = missing
		} else if !wanted[d.Index].Op.HasBody() {
			s.kind = extra
		}
	}
	for i, s := range asked {
		if s.wanted = &wanted[i]; s.kind != "" {
			suspects = append(suspects, s)
		}
	}
	return suspects, err
}

func (a *audit) compare(ctx context.Context, records []record.Record) ([]*pb.Difference, error) {
	response, err := a.askToCompare(ctx, records)
	return response.GetDifferences(), err
}

func (a *audit) askToCompare(ctx context.Context, records []record.Record) (*pb.CompareResponse, error) {
	if len(records) == 0 {
		return new(pb.CompareResponse), nil
	}
	var response *pb.CompareResponse
	packed := new(pb.Packer).Pack(records)
	err := persist(ctx, func() error {
		p, err := a.target.Supervisor.Process(ctx)
		if err != nil {
			return err
		}
		response, err = p.Compare(ctx, packed)
		return p.Explain(err)
	})
	if slices.ContainsFunc(response.GetDifferences(), func(d *pb.Difference) bool { return int(d.Index) >= len(records) }) {
		return nil, errors.New("the plugin reported a difference for a record that it was not sent; ask its author")
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.report.Add(Report{Notes: response.GetCaveats()})
	return response, err
}
