// Package sorted treats lists of names as sets.
package sorted

import "slices"

// Union returns the names of both in order, each once.
func Union(a, b []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}
