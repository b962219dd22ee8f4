package route

import (
	"errors"
	"fmt"

	"github.com/datastream-director/datastream/director/config"
	"github.com/datastream-director/datastream/director/flow/batch"
	"github.com/datastream-director/datastream/director/flow/lookup"
	"github.com/datastream-director/datastream/pipelines"
	"github.com/datastream-director/datastream/pipelines/expression"
	"github.com/datastream-director/datastream/plugins/record"
)

// router is the working memory of one goroutine that routes.
type router struct {
	plan      *Plan
	workspace *pipelines.Workspace
	addresser
	consultation
	observation
	inquiry lookup.Inquiry

	batch   *batch.Batch
	options Options
	loads   []load // by link

	source *record.Record
	repair bool // the source is a drop that stands for deletes
	origin int32
	way    *way
	says   []say // by leg
	taken  bool  // something came of the source record

	fromInput, fromRoute, fromTarget []*pipelines.Item
}

type load struct {
	muted    bool
	shipment *batch.Shipment
}

// say is what a leg makes of a record. Of several, the greatest stands.
type say uint8

const (
	silent  say = iota // its metadata ruled the record out
	decided            // what it yields now, if anything, replaces what it yielded before
	failed
)

func (r *router) routeRecord() {
	if x := r.source.Extra; x != nil && x.Unreadable != "" {
		r.batch.Fail(r.origin, nil, x.Unreadable)
		return
	}
	share, err := r.source.Share()
	if err != nil {
		r.batch.Fail(r.origin, nil, err.Error())
		return
	}
	r.repair = share != nil && share.Repair
	clear(r.says)
	r.taken, r.stage = false, stage{origin: r.origin}
	it := r.workspace.Begin(r.source)
	var verdict pipelines.Verdict
	if r.fromInput, verdict, err = run(r.plan.Input.Chain, it, true, r.fromInput); err != nil {
		r.batch.Fail(r.origin, nil, err.Error())
		return
	}
	if verdict == pipelines.Excluded {
		r.excludeFrom(0, it)
	}
	for _, it := range r.fromInput {
		r.offer(it)
	}
	for _, s := range r.way.stops {
		r.conclude(s, it)
	}
	if !r.taken {
		r.batch.Filtered = append(r.batch.Filtered, r.origin)
	}
}

// run puts an item through a chain, and leaves the item as it is unless it may be used up.
func run(chain *pipelines.Chain, it *pipelines.Item, useUp bool, out []*pipelines.Item) ([]*pipelines.Item, pipelines.Verdict, error) {
	if chain.Empty() {
		return append(out[:0], it), pipelines.Passed, nil
	}
	if !useUp {
		it = it.Fork()
	}
	return chain.Run(it, out[:0])
}

// offer shows an item to each route in turn.
func (r *router) offer(it *pipelines.Item) {
	for i := range r.way.branches {
		b := &r.way.branches[i]
		answer, byMetadata, err := expression.Yes, true, error(nil)
		if b.If != nil {
			it.Arena().Renew()
			answer, byMetadata, err = b.If.Decide(it)
		}
		switch {
		case err != nil:
			r.fail(b.legs, fmt.Errorf("route %s: %w", b.Name, err))
			if b.Final { // it is not known whether the others may have the record
				return
			}
		case answer == expression.No && !byMetadata:
			r.decide(b.legs)
		case answer != expression.No:
			if b.Final && answer == expression.Yes {
				if !byMetadata {
					r.excludeFrom(i+1, it)
				}
				r.take(b, it, true)
				return
			}
			r.take(b, it, i == len(r.way.branches)-1)
		}
	}
}

// excludeFrom notes that a record's body keeps it from the routes from first on, which may have had it before.
func (r *router) excludeFrom(first int, it *pipelines.Item) {
	for _, b := range r.way.branches[first:] {
		verdict := pipelines.Passed
		if b.If != nil {
			verdict, _ = b.If.Test(it) // a condition that fails rules nothing out
		}
		if verdict != pipelines.Skipped {
			r.decide(b.legs)
		}
	}
}

func (r *router) take(b *branch, it *pipelines.Item, useUp bool) {
	var verdict pipelines.Verdict
	var err error
	r.stage.route, r.stage.target = b.Name, ""
	if r.fromRoute, verdict, err = run(b.Chain, it, useUp, r.fromRoute); err != nil {
		r.fail(b.legs, err)
	} else if verdict == pipelines.Excluded {
		r.decide(b.legs)
	}
	r.took(b, len(r.fromRoute), err)
	useUp = useUp || !b.Chain.Empty()
	for _, it := range r.fromRoute {
		for i := range b.legs {
			if !r.loads[b.legs[i].stop.index].muted {
				r.carry(b.legs[i:i+1], it, useUp && i == len(b.legs)-1)
			}
		}
	}
}

// carry takes an item along one leg.
func (r *router) carry(legs []leg, it *pipelines.Item, useUp bool) {
	t, op := legs[0].stop.Target, r.source.Op
	if op == record.Delete && t.Traits.IgnoreDeletes || op == record.Drop && t.Traits.IgnoreDrops || r.repair && (t.Traits.IgnoreDeletes || !t.Mirrors()) {
		return
	}
	var verdict pipelines.Verdict
	var err error
	r.stage.target = t.Name
	if r.fromTarget, verdict, err = run(t.Chain, it, useUp, r.fromTarget); err == nil && verdict != pipelines.Skipped {
		r.decide(legs)
	}
	for _, it := range r.fromTarget {
		if op.HasBody() || !t.Mirrors() {
			err = errors.Join(err, r.write(legs[0], it))
		} else {
			r.taken = true
		}
	}
	if err != nil {
		r.fail(legs, err)
	}
}

var errShadowed = errors.New(`another key of this namespace is spelled the same, as 7 and "7" are, and would be overwritten; set id: "{$typed_key}" on the target`)

func (r *router) write(l leg, it *pipelines.Item) error {
	if r.shadowed(l.stop) {
		return errShadowed
	}
	s := r.shipment(l.stop)
	out := s.Extend(r.origin, l.route)
	err := it.Finish(out)
	if err == nil {
		err = r.address(out, l.stop, it)
	}
	if err != nil {
		s.Retract()
	}
	if errors.Is(err, config.ErrUnwanted) {
		return nil
	}
	r.taken = true
	return err
}

func (r *router) shadowed(s *stop) bool {
	return r.source.Extra != nil && r.source.Extra.Shadowed && s.Target.Mirrors() && s.Target.Address.MergesKeys()
}

func (r *router) decide(legs []leg) {
	for _, l := range legs {
		r.says[l.index] = max(r.says[l.index], decided)
	}
}

func (r *router) fail(legs []leg, err error) {
	for _, l := range legs {
		if r.says[l.index] != failed && !r.loads[l.stop.index].muted {
			r.says[l.index], r.taken = failed, true
			r.batch.Fail(r.origin, l.stop.Target, err.Error())
		}
	}
}

// conclude records what the routes, taken together, have made of the source record for one target.
func (r *router) conclude(at *stop, it *pipelines.Item) {
	greatest := silent
	for _, l := range at.legs {
		greatest = max(greatest, r.says[l.index])
	}
	if greatest == silent || r.loads[at.index].muted {
		return
	}
	s, op := r.shipment(at), r.source.Op
	yielded := len(s.Origins) > 0 && s.Origins[len(s.Origins)-1] == r.origin
	mayBeThere := op >= record.Update || op == record.Copy && r.batch.Repeated
	if at.Presumes && greatest == decided && !yielded && mayBeThere && !r.shadowed(at) && (op != record.Drop || !at.Remembers) {
		out := s.Extend(r.origin, 0)
		*out = batch.RemovalOf(r.source)
		if op == record.Drop {
			out.Op, out.Container, out.Meta = record.Drop, at.container, r.source.Meta
		} else if r.address(out, at, it) != nil { // then nothing can have been written
			s.Retract()
		}
	}
	for _, l := range at.legs {
		if at.Remembers && r.says[l.index] != decided {
			s.Held = append(s.Held, l.route)
		}
	}
	s.Decisions = append(s.Decisions, batch.Decision{Origin: r.origin, RecordsEnd: int32(len(s.Records)), HeldEnd: int32(len(s.Held))})
}

func (r *router) shipment(at *stop) *batch.Shipment {
	l := &r.loads[at.index]
	if l.shipment == nil {
		share := (len(r.batch.Records) - int(r.origin)) / len(r.way.stops)
		l.shipment = &batch.Shipment{
			Batch: r.batch, Link: at.Link, ReadsAgain: at.readsAgain,
			Records: r.plan.Records.Get(share), Origins: make([]int32, 0, share), Decisions: make([]batch.Decision, 0, share),
		}
		r.batch.Shipments = append(r.batch.Shipments, l.shipment)
	}
	return l.shipment
}
