package document

import (
	"cmp"
	"math"
	"strings"
	"time"
)

// Compare orders two numbers, two times, two durations or two texts, and reports false for any other pair. Texts
// that are both RFC 3339 compare as times, so that a date and its JSON form behave alike.
func Compare(a, b Value) (order int, ok bool) {
	switch {
	case a.kind == Number && b.kind == Number:
		return compareNumbers(a, b)
	case a.kind == Native:
		x, isDuration := a.Duration()
		y, ok := b.Duration()
		return cmp.Compare(x, y), ok && isDuration
	}
	if x, ok := a.timeBeside(b); ok {
		if y, ok := b.timeBeside(a); ok {
			return x.Compare(y), true
		}
	}
	if a.kind == String && b.kind == String {
		return strings.Compare(a.Text(), b.Text()), true
	}
	return 0, false
}

// timeBeside is Time, and also reads a day alone when the other value can be nothing but a time.
func (v Value) timeBeside(other Value) (time.Time, bool) {
	t, ok := v.Time()
	if ok || v.kind != String || other.kind != Time {
		return t, ok
	}
	t, err := time.Parse(time.DateOnly, v.Text())
	return t, err == nil
}

func compareNumbers(a, b Value) (order int, ok bool) {
	i, aWhole := a.Int()
	j, bWhole := b.Int()
	if aWhole && bWhole {
		return cmp.Compare(i, j), true
	}
	x, y := a.Float(), b.Float()
	switch {
	case x != y:
		return cmp.Compare(x, y), !math.IsNaN(x) && !math.IsNaN(y)
	case aWhole: // it may have been rounded to equal the other
		return compareRounded(i, y), true
	case bWhole:
		return -compareRounded(j, x), true
	}
	return 0, true
}

func compareRounded(n int64, rounded float64) int {
	if rounded >= math.MaxInt64 {
		return -1
	}
	return cmp.Compare(n, int64(rounded))
}

// Equal reports whether two values are the same, whatever their formats and the order of their members. A missing
// value equals null. Values nested beyond MaxDepth are never equal.
func Equal(a, b Value) bool { return equal(a, b, 0) }

func equal(a, b Value, depth int) bool {
	switch {
	case a.IsNil() || b.IsNil():
		return a.IsNil() && b.IsNil()
	case a.kind == Bool && b.kind == Bool:
		return a.IsTrue() == b.IsTrue()
	case !a.IsContainer():
		order, ok := Compare(a, b)
		return ok && order == 0
	case a.kind != b.kind || depth > MaxDepth || a.Len() != b.Len():
		return false
	}
	// Listing b's members once keeps the comparison of large containers linear.
	listed := Value{kind: b.kind, form: formOpen, ref: new(container)}
	for name, m := range b.Members {
		if b.kind == Array {
			listed.Add(m)
		} else {
			listed.Put(name, m)
		}
	}
	i := 0
	for name, m := range a.Members {
		other := listed.Index(i)
		if i++; a.kind == Object {
			other = listed.Field(name)
		}
		if !other.Exists() || !equal(m, other, depth+1) {
			return false
		}
	}
	return true
}
