package flow

import (
	"context"
	"log/slog"
	"slices"
	"sync"

	"github.com/zeebo/xxh3"

	"github.com/datastream-director/datastream/director/config"
	"github.com/datastream-director/datastream/director/state"
	"github.com/datastream-director/datastream/pipelines/join"
)

// plan is the ways that an input's records take under one config.
type plan struct {
	routeEnv
	input *config.Input
	links []*config.Link
	joins []join.Join

	ways    sync.Map // of *way, by namespace
	routers sync.Pool
}

// routeEnv is what a plan needs of its engine.
type routeEnv struct {
	store   state.Store
	log     *slog.Logger
	claims  *claims
	records *recordPool
	// processors are all that run, by fingerprint.
	processors map[string]*processor
	// targets names all that run.
	targets []string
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

// newPlan returns the plan of an input.
func newPlan(env routeEnv, in *config.Input) *plan {
	p := &plan{routeEnv: env, input: in, joins: in.Joins()}
	for _, l := range in.Links {
		if !l.Remembers && in.Traits.Changes && l.Target.Mirrors() && !l.Target.Options.Debug.DontSendLogs && hasPlaces(env.store, in.Name, l.Target.Name) {
			l = new(*l) // what an earlier config has written must still be found
			l.Remembers = true
		}
		p.links = append(p.links, l)
	}
	return p
}

// blocked reports whether a processor on the way is failing.
func (p *plan) blocked() bool {
	return slices.ContainsFunc(p.input.Processors, func(c *config.Component) bool { return p.processors[c.Fingerprint].health.failing() })
}

// hasJoins reports whether any step declares a join.
func (p *plan) hasJoins() bool { return len(p.joins) > 0 }

// linkTo returns nil if the input does not feed the target.
func (p *plan) linkTo(target string) *config.Link {
	if at := slices.IndexFunc(p.links, func(l *config.Link) bool { return l.Target.Name == target }); at >= 0 {
		return p.links[at]
	}
	return nil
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
	at := slices.IndexFunc(p.links, func(l *config.Link) bool { return l.Target == t })
	s := &stop{Link: p.links[at], index: at}
	s.readsAgain = p.input.Traits.Changes && p.input.Traits.LooksUp && t.Mirrors() && !s.Splits()
	pattern := t.Address.Pattern(p.input.Name, namespace)
	s.idLead = t.Address.IDLead(p.input.Name, namespace)
	if t.Address.Fixed() {
		s.container = t.Address.Clean(pattern)
	}
	var err error
	if p.input.Traits.Changes && t.Mirrors() && !t.Options.Debug.DontSendLogs {
		s.idPrefix, err = p.claims.claim(ctx, s.Link, pattern, namespace, s.idLead, func(target string) bool { return slices.Contains(p.targets, target) || p.input.Beside(target) })
	}
	return s, err
}
