// Package sorted treats lists of names as sets.
package sorted

import "slices"

func Union(a, b []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}
