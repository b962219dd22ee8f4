package route

import (
	"context"
	"slices"
	"time"

	"github.com/datastream-director/datastream/director/config"
	"github.com/datastream-director/datastream/director/flow/batch"
	"github.com/datastream-director/datastream/director/flow/lookup"
	"github.com/datastream-director/datastream/director/flow/monitor"
	"github.com/datastream-director/datastream/director/flow/tap"
	"github.com/datastream-director/datastream/pipelines"
	"github.com/datastream-director/datastream/plugins/record"
)

// Options say how one batch is routed.
type Options struct {
	// Finder answers its lookups.
	Finder *lookup.Finder
	// Meters, if set, count what each route takes.
	Meters *monitor.Meters
	// Taps and tracer are shown the records as they go.
	Taps   []*tap.Tap
	Tracer *Tracer
	// Skew moves the clock of the pipelines.
	Skew time.Duration
}

// Route fills a batch's shipments. It makes another pass for as long as steps have asked for joined documents, or for
// a processor's answers, that were not there yet. Calls may be concurrent.
func (p *Plan) Route(ctx context.Context, b *batch.Batch, o Options) error {
	r := p.router()
	r.batch, r.options, r.inquiry, r.workspace.Skew = b, o, lookup.NewInquiry(ctx, p.Input, len(p.joins), o.Finder), o.Skew
	b.Logged = slices.ContainsFunc(p.Links, func(l *config.Link) bool { return !l.Target.Mirrors() })
	for {
		r.beginPass()
		if err := r.routeBatch(ctx); err != nil {
			return err
		}
		if len(r.open) == 0 && r.inquiry.Answered() {
			break
		}
		if err := r.inquiry.NextPass(); err != nil {
			return err
		}
		if err := r.consult(ctx, p.Processors); err != nil {
			return err
		}
		for _, s := range b.Shipments {
			p.Records.Put(s.Records)
		}
		b.Shipments, b.Letters, b.Filtered = nil, nil, nil
	}
	r.report()
	b.Size, b.Uses = b.Weigh(), r.inquiry.Uses
	p.release(r)
	return nil
}

// PresumedAddress returns where a target would put a record as it is, or nil if it would not or no route leads there.
func (p *Plan) PresumedAddress(ctx context.Context, l *config.Link, source *record.Record) (*record.Address, error) {
	w, err := p.way(ctx, source.Namespace)
	if err != nil {
		return nil, err
	}
	at := slices.IndexFunc(w.stops, func(s *stop) bool { return s.Link == l })
	if at < 0 {
		return nil, nil
	}
	r, out := p.router(), new(record.Record)
	defer p.release(r)
	if r.address(out, w.stops[at], r.workspace.Begin(source)) != nil {
		return nil, nil
	}
	return &out.Address, nil
}

func (p *Plan) router() *router {
	r, ok := p.routers.Get().(*router)
	if !ok {
		r = &router{plan: p, workspace: pipelines.NewWorkspace(p.Input.Name), loads: make([]load, len(p.Links))}
		r.workspace.Log, r.workspace.Ask, r.workspace.Source = p.Log.With("input", p.Input.Name), r.ask, &r.inquiry
	}
	return r
}

func (p *Plan) release(r *router) {
	r.batch, r.source, r.options, r.consultation, r.inquiry, r.workspace.Skew = nil, nil, Options{}, consultation{}, lookup.Inquiry{}, 0
	clear(r.loads)
	p.routers.Put(r)
}

func (r *router) routeBatch(ctx context.Context) (err error) {
	for i, l := range r.plan.Links {
		r.loads[i] = load{muted: r.batch.Requested && !slices.Contains(r.batch.Only, l.Target.Name)}
	}
	for i := range r.batch.Records {
		if r.source, r.origin = &r.batch.Records[i], int32(i); r.way == nil || r.way.namespace != r.source.Namespace {
			if r.way, err = r.plan.way(ctx, r.source.Namespace); err != nil {
				return err
			}
			r.says = slices.Grow(r.says[:0], r.way.legs)[:r.way.legs]
		}
		r.inquiry.Origin = r.origin
		r.routeRecord()
	}
	return nil
}
