// Package route takes records through pipelines, conditions and templates, and so decides what each target gets. It
// writes nothing. Start at [Plan.Route], which hands each record to a router.
package route

import (
	"context"
	"log/slog"
	"slices"
	"sync"

	"github.com/zeebo/xxh3"

	"github.com/datastream-director/datastream/director/config"
	"github.com/datastream-director/datastream/director/flow/address"
	"github.com/datastream-director/datastream/director/flow/batch"
	"github.com/datastream-director/datastream/director/state"
	"github.com/datastream-director/datastream/pipelines/join"
)

// Plan is the ways that an input's records take under one config.
type Plan struct {
	Env
	Input *config.Input
	Links []*config.Link
	joins []join.Join

	ways    sync.Map // of *way, by namespace
	routers sync.Pool
}

// Env is what a plan needs of its engine.
type Env struct {
	Store   state.Store
	Log     *slog.Logger
	Claims  *address.Claims
	Records *batch.Pool
	// Processors are all that run, by fingerprint.
	Processors map[string]*Processor
	// Targets names all that run.
	Targets []string
}

// way is the part of a plan that one namespace can take.
type way struct {
	namespace string
	branches  []branch
	stops     []*stop
	legs      int
}

type branch struct {
	config.Route
	legs  []leg
	index int // among the input's routes
}

// leg is one route to one target.
type leg struct {
	route batch.RouteID
	stop  *stop
	index int // among the way's legs
}

// stop is a target, as one namespace meets it.
type stop struct {
	*config.Link
	index int // among the plan's links
	legs  []leg
	// container is set if it is the same for every record.
	container string
	// idPrefix keeps default ids apart in a container that another namespace came to first.
	idPrefix string
	// idLead is the start that the id's template gives to all of the namespace's ids.
	idLead string
	// readsAgain is as in a shipment.
	readsAgain bool
}

// NewPlan returns the plan of an input.
func NewPlan(env Env, in *config.Input) *Plan {
	p := &Plan{Env: env, Input: in, joins: in.Joins()}
	for _, l := range in.Links {
		if !l.Remembers && in.Traits.Changes && l.Target.Mirrors() && !l.Target.Options.Debug.DontSendLogs && address.HasPlaces(env.Store, in.Name, l.Target.Name) {
			l = new(*l) // what an earlier config has written must still be found
			l.Remembers = true
		}
		p.Links = append(p.Links, l)
	}
	return p
}

// Blocked reports whether a processor on the way is failing.
func (p *Plan) Blocked() bool {
	return slices.ContainsFunc(p.Input.Processors, func(c *config.Component) bool { return p.Processors[c.Fingerprint].Health.Failing() })
}

// HasJoins reports whether any step declares a join.
func (p *Plan) HasJoins() bool { return len(p.joins) > 0 }

// LinkTo returns nil if the input does not feed the target.
func (p *Plan) LinkTo(target string) *config.Link {
	if at := slices.IndexFunc(p.Links, func(l *config.Link) bool { return l.Target.Name == target }); at >= 0 {
		return p.Links[at]
	}
	return nil
}

func (p *Plan) way(ctx context.Context, namespace string) (*way, error) {
	if known, ok := p.ways.Load(namespace); ok {
		return known.(*way), nil
	}
	w := &way{namespace: namespace}
	for _, r := range p.Input.RoutesOf(namespace) {
		b := branch{Route: r, index: slices.IndexFunc(p.Input.Routes, func(other *config.Route) bool { return other.Name == r.Name })}
		for _, t := range r.Targets {
			at := slices.IndexFunc(w.stops, func(s *stop) bool { return s.Target == t })
			if at < 0 {
				s, err := p.stop(ctx, t, namespace)
				if err != nil {
					return nil, err
				}
				at, w.stops = len(w.stops), append(w.stops, s)
			}
			l := leg{route: batch.RouteID(xxh3.HashString(r.Name)), stop: w.stops[at], index: w.legs}
			b.legs, l.stop.legs, w.legs = append(b.legs, l), append(l.stop.legs, l), w.legs+1
		}
		w.branches = append(w.branches, b)
	}
	p.ways.Store(namespace, w)
	return w, nil
}

func (p *Plan) stop(ctx context.Context, t *config.Target, namespace string) (*stop, error) {
	at := slices.IndexFunc(p.Links, func(l *config.Link) bool { return l.Target == t })
	s := &stop{Link: p.Links[at], index: at}
	s.readsAgain = p.Input.Traits.Changes && p.Input.Traits.LooksUp && t.Mirrors() && !s.Splits()
	pattern := t.Address.Pattern(p.Input.Name, namespace)
	s.idLead = t.Address.IDLead(p.Input.Name, namespace)
	if t.Address.Fixed() {
		s.container = t.Address.Clean(pattern)
	}
	var err error
	if p.Input.Traits.Changes && t.Mirrors() && !t.Options.Debug.DontSendLogs {
		s.idPrefix, err = p.Claims.Claim(ctx, s.Link, pattern, namespace, s.idLead, func(target string) bool { return slices.Contains(p.Targets, target) || p.Input.Beside(target) })
	}
	return s, err
}
