package fieldformat

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/datastream-director/datastream/pipelines/document"
	"github.com/datastream-director/datastream/plugins/rawbson"
)

// conversion says how a value differs between ECS and another schema. The zero one is text, in both.
type conversion uint8

const (
	asText conversion = iota
	asTexts
	asInteger
	asDigits    // text in ECS, and an integer in the other
	asTime      // epoch milliseconds in the other
	asSeconds   // epoch seconds in the other
	asDuration  // nanoseconds in ECS, and milliseconds in the other
	asOutcome   // a word in ECS, and its number in the other
	asDirection // likewise
	asAnswers   // objects with data in ECS, and rdata in the other
)

func (c *conversion) UnmarshalText(name []byte) error {
	i := slices.Index(strings.Fields("text texts integer digits time seconds duration outcome direction answers"), string(name))
	if i < 0 {
		return fmt.Errorf("unknown conversion %q", name)
	}
	*c = conversion(i)
	return nil
}

// words returns the ECS words of an enumeration, by their numbers in OCSF.
func (c conversion) words() []string {
	if c == asOutcome {
		return []string{"unknown", "success", "failure"}
	}
	return []string{"unknown", "inbound", "outbound", "internal"}
}

// fromECS returns Missing for a value that does not fit, and reports whether nothing is lost.
func (c conversion) fromECS(arena *document.Arena, v value) (converted value, whole bool) {
	const nanosPerMilli = int64(time.Millisecond)
	switch c {
	case asDigits:
		return integer(v), true
	case asTime:
		if t, ok := instant(v, 1); ok {
			return document.Long(t.UnixMilli()), int64(t.Nanosecond())%nanosPerMilli == 0
		}
	case asDuration:
		if nanos, ok := v.Int(); ok {
			return document.Long(nanos / nanosPerMilli), nanos%nanosPerMilli == 0
		}
	case asOutcome, asDirection:
		if i := slices.Index(c.words(), v.Text()); i >= 0 {
			return document.Int(int64(i)), true
		}
	case asAnswers:
		return renameInEach(arena, v, "data", "rdata"), true
	default:
		return c.same(arena, v), true
	}
	return value{}, false
}

// toECS returns Missing for a value that does not fit.
func (c conversion) toECS(arena *document.Arena, v value) value {
	n, isInteger := v.Int()
	switch c {
	case asDigits:
		if isInteger {
			return document.Text(v.Text())
		}
	case asTime, asSeconds:
		if _, isTime := v.Time(); isTime {
			return v
		}
		if t, ok := instant(v, c.millisPerUnit()); ok {
			return document.Instant(t)
		}
	case asDuration:
		if isInteger && max(n, -n) < math.MaxInt64/int64(time.Millisecond) {
			return document.Long(n * int64(time.Millisecond))
		}
	case asOutcome, asDirection:
		if isInteger && n >= 0 && n < int64(len(c.words())) {
			return document.Text(c.words()[n])
		}
	case asAnswers:
		return renameInEach(arena, v, "rdata", "data")
	default:
		return c.same(arena, v)
	}
	return value{}
}

func (c conversion) millisPerUnit() float64 {
	if c == asSeconds {
		return 1000
	}
	return 1
}

// same checks a value that both schemas write alike.
func (c conversion) same(arena *document.Arena, v value) value {
	switch {
	case c == asInteger:
		return integer(v)
	case c == asText && v.Kind() == document.String:
		return v
	case c == asTexts && v.Kind() == document.String:
		list := arena.Array()
		list.Add(v)
		return list
	case c == asTexts && v.Kind() == document.Array:
		for _, word := range v.Members {
			if word.Kind() != document.String {
				return value{}
			}
		}
		return v
	}
	return value{}
}

// integer also reads digits in text, which is how parsers of log lines leave them.
func integer(v value) value {
	if _, ok := v.Int(); ok {
		return v
	}
	if v.Kind() == document.String {
		if n, err := strconv.ParseInt(v.Text(), 10, 64); err == nil {
			return document.Int(n)
		}
	}
	return value{}
}

// instant reads a date, RFC 3339 text, or a count since 1970.
func instant(v value, millisPerUnit float64) (time.Time, bool) {
	t, ok := v.Time()
	if !ok && (v.Kind() == document.Number || v.Kind() == document.String) {
		count, err := strconv.ParseFloat(v.Text(), 64)
		millis := math.Round(count * millisPerUnit)
		t, ok = time.UnixMilli(int64(millis)), err == nil && math.Abs(millis) < 1<<53
	}
	return t, ok && rawbson.DateHasText(t.UnixMilli())
}

// renameInEach returns Missing unless every item of an array is an object with the one name and not the other.
func renameInEach(arena *document.Arena, array value, from, to string) value {
	if array.Kind() != document.Array {
		return value{}
	}
	renamed := arena.Array()
	for _, object := range array.Members {
		if object.Kind() != document.Object || !object.Field(from).Exists() || object.Field(to).Exists() {
			return value{}
		}
		object = arena.Open(arena.Clone(object))
		object.Put(to, object.Take(from))
		renamed.Add(object)
	}
	return renamed
}
