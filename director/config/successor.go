package config

import (
	"slices"

	"github.com/datastream-director/datastream/director/schedule"
)

// SuccessorName returns the name of the target that fills another's new containers.
func SuccessorName(target string) string { return target + "/rebuild" }

// Target returns the target of a name, or nil.
func (c *Config) Target(name string) *Target {
	if at := slices.IndexFunc(c.Targets, func(t *Target) bool { return t.Name == name }); at >= 0 {
		return c.Targets[at]
	}
	return nil
}

// Feeding returns the inputs that have a route to a target.
func (c *Config) Feeding(target string) []*Input {
	return slices.DeleteFunc(slices.Clone(c.Inputs), func(in *Input) bool {
		return !slices.ContainsFunc(in.Links, func(l *Link) bool { return l.Target.Name == target })
	})
}

// WithSuccessor returns a config in which all that goes to a target also goes, with no schedule, to containers whose
// names have a suffix. To the engine that is one more target, with its own copy, addresses and dead letters.
func (c *Config) WithSuccessor(t *Target, suffix string) *Config {
	next, successor := *c, *t
	successor.Name, successor.Fingerprint, successor.Address.suffix = SuccessorName(t.Name), t.Fingerprint+suffix, suffix
	successor.Schedule, successor.Options.Settings, successor.Options.Buffer = nil, schedule.Settings{}, "memory"
	successor.VerifySchedule = nil
	next.Targets, next.Inputs = append(slices.Clip(c.Targets), &successor), slices.Clone(c.Inputs)
	for i, in := range c.Inputs {
		at := slices.IndexFunc(in.Links, func(l *Link) bool { return l.Target == t })
		if at < 0 {
			continue
		}
		both, link := *in, *in.Links[at]
		link.Target = &successor
		both.Links, both.Routes = append(slices.Clip(in.Links), &link), slices.Clone(in.Routes)
		for j, r := range in.Routes {
			if slices.Contains(r.Targets, t) {
				both.Routes[j] = new(*r)
				both.Routes[j].Targets = append(slices.Clip(r.Targets), &successor)
			}
		}
		next.Inputs[i] = &both
	}
	return &next
}

// IsSuccessor reports whether WithSuccessor has made the target.
func (t *Target) IsSuccessor() bool { return t.Address.suffix != "" }
