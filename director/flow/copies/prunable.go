package copies

import (
	"slices"

	"github.com/datastream-director/datastream/director/config"
)

// Prunable reports whether what has gone from an input's source can be found, and is to be removed from a target.
func Prunable(in *config.Input, l *config.Link) bool {
	traits := l.Target.Traits
	return in.Traits.LooksUp && l.Target.Mirrors() && !traits.IgnoreDeletes && !traits.IgnoreDrops && !in.DryRun()
}

// FixedContainer is empty where the documents themselves name it.
func FixedContainer(in *config.Input, t *config.Target, namespace string) string {
	if !t.Address.Fixed() {
		return ""
	}
	return t.Address.Clean(t.Address.Pattern(in.Name, namespace))
}

// Reaches reports whether some route can take a namespace to a target.
func Reaches(in *config.Input, namespace string, t *config.Target) bool {
	return slices.ContainsFunc(in.RoutesOf(namespace), func(r config.Route) bool { return slices.Contains(r.Targets, t) })
}

// TellsOurs reports whether a list of a target's documents can show that some are the input's.
func TellsOurs(l *config.Link) bool {
	traits := l.Target.Traits
	return traits.Scans && (traits.Versioned || l.Target.Options.Exclusive) && !l.Shared() && !l.Target.Address.Steered
}
