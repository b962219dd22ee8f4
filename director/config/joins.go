package config

import (
	"slices"

	"github.com/datastream-director/datastream/pipelines/join"
)

// Joins returns the lookups that the input's records can meet, without their fields.
func (in *Input) Joins() []join.Join {
	all := in.Chain.Joins()
	for _, r := range in.Routes {
		all = slices.Concat(all, r.Chain.Joins())
	}
	for _, link := range in.Links {
		all = slices.Concat(all, link.Target.Chain.Joins())
	}
	var joins []join.Join
	for _, j := range all {
		if !slices.ContainsFunc(joins, func(other join.Join) bool { return other.Namespace == j.Namespace && other.Field == j.Field }) {
			joins = append(joins, join.Join{Namespace: j.Namespace, Field: j.Field})
		}
	}
	return joins
}

// checkJoins refuses lookups that the input cannot serve.
func (l *loader) checkJoins(in *Input) {
	joins := in.Joins()
	if len(joins) == 0 || in.entry.broken() || in.unstartable {
		return
	}
	if !in.Traits.Queries {
		l.fault(in.entry, "type", "the records of input %q meet a lookup in %s, but a %s input cannot be queried; remove the lookup from their pipelines",
			in.Name, joins[0].Namespace, in.Type)
	}
}

// refuseJoinLoop refuses a target that writes to a collection whose changes send its records again.
func (l *loader) refuseJoinLoop(f feed) {
	t, in := f.link.Target, f.input
	if !in.Traits.Follows || !SameDeployment(t.Traits.Servers, in.Traits.Servers) {
		return
	}
	container := t.Address.Clean(t.Address.Pattern(in.Name, f.namespace))
	joined := slices.ContainsFunc(in.Joins(), func(j join.Join) bool { return j.Namespace == container })
	for _, r := range in.Traits.Relations {
		joined = joined || r.From == container
	}
	if joined {
		l.fault(t.entry, "name", "target %q writes to %s, which its own input %q joins, so records would go round for ever; write somewhere else", t.Name, container, in.Name)
	}
}
