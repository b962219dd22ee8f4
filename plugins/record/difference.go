package record

import (
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// DifferingFields returns the dotted paths at which two JSON objects differ. A path ends at an array. The order of
// fields and the spelling of a value, as 1e3 for 1000, make no difference.
func DifferingFields(a, b gjson.Result) []string { return appendDiffering(nil, "", a, b, 0) }

// deepestCompared bounds the work, since each level reads its value again. Below it the text must be the same.
const deepestCompared = 50

func appendDiffering(paths []string, prefix string, a, b gjson.Result, depth int) []string {
	inA, inB := a.Map(), b.Map()
	for name, value := range a.ForEach {
		switch other := inB[name.Str]; {
		case value.IsObject() && other.IsObject() && value.Raw != other.Raw && depth < deepestCompared:
			paths = appendDiffering(paths, prefix+name.Str+".", value, other, depth+1)
		case !sameValue(value, other, depth):
			paths = append(paths, prefix+name.Str)
		}
	}
	for name := range b.ForEach {
		if !inA[name.Str].Exists() {
			paths = append(paths, prefix+name.Str)
		}
	}
	return paths
}

func sameValue(a, b gjson.Result, depth int) bool {
	switch {
	case a.Raw == b.Raw:
		return true
	case a.Type != b.Type || a.IsArray() != b.IsArray() || depth >= deepestCompared:
		return false
	case a.Type == gjson.String:
		return a.Str == b.Str
	case a.Type == gjson.Number: // whole numbers can differ beyond a float's precision
		return a.Num == b.Num && strings.ContainsAny(a.Raw+b.Raw, ".eE")
	case a.IsArray():
		return slices.EqualFunc(a.Array(), b.Array(), func(x, y gjson.Result) bool { return sameValue(x, y, depth+1) })
	}
	return a.IsObject() && appendDiffering(nil, "", a, b, depth+1) == nil
}
