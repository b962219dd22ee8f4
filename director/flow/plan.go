package flow

import (
	"context"
	"slices"
	"sync"

	"github.com/zeebo/xxh3"

	"github.com/datastream-director/datastream/director/config"
	"github.com/datastream-director/datastream/pipelines/join"
)

// plan is the ways that an input's records take under one config.
type plan struct {
	input *config.Input
	links []*link
	joins []join.Join
	// These are all that run.
	outlets    map[string]*outlet
	processors map[string]*processor
	claims     *claims
	records    *recordPool

	ways    sync.Map // of *way, by namespace
	routers sync.Pool
}

// link joins an input to a running target.
type link struct {
	*config.Link
	outlet *outlet
	index  int // among the plan's links
	// readsAgain says that the key of what is written will do to have the input read it again.
	readsAgain bool
}

// routeID stands for a route's name in the store.
type routeID uint32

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
	route routeID
	stop  *stop
	index int // among the way's legs
}

// stop is a target, as one namespace meets it.
type stop struct {
	*link
	legs []leg
	// container is set if it is the same for every record.
	container string
	// idPrefix keeps default ids apart in a container that another namespace came to first.
	idPrefix string
	// idLead is the start that the id's template gives to all of the namespace's ids.
	idLead string
}

func newPlan(in *config.Input, t *topology, claims *claims, records *recordPool) *plan {
	p := &plan{input: in, joins: in.Joins(), outlets: t.outlets, processors: t.processors, claims: claims, records: records}
	for i, l := range in.Links {
		if !l.Remembers && in.Traits.Changes && l.Target.Mirrors() && !l.Target.Options.Debug.DontSendLogs && hasPlaces(claims.store, in.Name, l.Target.Name) {
			l = new(*l) // what an earlier config has written must still be found
			l.Remembers = true
		}
		readsAgain := in.Traits.Changes && in.Traits.LooksUp && l.Target.Mirrors() && !l.Splits()
		p.links = append(p.links, &link{Link: l, outlet: t.outlets[l.Target.Name], index: i, readsAgain: readsAgain})
	}
	return p
}

// blocked reports whether a plugin on the way is failing.
func (p *plan) blocked() bool {
	return slices.ContainsFunc(p.links, func(l *link) bool { return l.outlet.health.failing() }) ||
		slices.ContainsFunc(p.input.Processors, func(c *config.Component) bool { return p.processors[c.Fingerprint].health.failing() })
}

func (p *plan) way(ctx context.Context, namespace string) (*way, error) {
	if known, ok := p.ways.Load(namespace); ok {
		return known.(*way), nil
	}
	w := &way{namespace: namespace}
	for _, r := range p.input.RoutesOf(namespace) {
		b := branch{Route: r, index: slices.IndexFunc(p.input.Routes, func(other *config.Route) bool { return other.Name == r.Name })}
		for _, t := range r.Targets {
			at := slices.IndexFunc(w.stops, func(s *stop) bool { return s.Target == t })
			if at < 0 {
				s, err := p.stop(ctx, t, namespace)
				if err != nil {
					return nil, err
				}
				at, w.stops = len(w.stops), append(w.stops, s)
			}
			l := leg{route: routeID(xxh3.HashString(r.Name)), stop: w.stops[at], index: w.legs}
			b.legs, l.stop.legs, w.legs = append(b.legs, l), append(l.stop.legs, l), w.legs+1
		}
		w.branches = append(w.branches, b)
	}
	p.ways.Store(namespace, w)
	return w, nil
}

func (p *plan) stop(ctx context.Context, t *config.Target, namespace string) (*stop, error) {
	s := &stop{link: p.links[slices.IndexFunc(p.links, func(l *link) bool { return l.Target == t })]}
	pattern := t.Address.Pattern(p.input.Name, namespace)
	s.idLead = t.Address.IDLead(p.input.Name, namespace)
	if t.Address.Fixed() {
		s.container = t.Address.Clean(pattern)
	}
	var err error
	if p.input.Traits.Changes && t.Mirrors() && !t.Options.Debug.DontSendLogs {
		s.idPrefix, err = p.claims.claim(ctx, s.Link, pattern, namespace, s.idLead, func(target string) bool { return p.outlets[target] != nil || p.input.Beside(target) })
	}
	return s, err
}
