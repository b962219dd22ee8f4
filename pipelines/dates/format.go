// Package dates reads and writes times in the formats that Elasticsearch's users know, which are Java's.
package dates

import (
	"bytes"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
)

// Format reads and writes times. It is safe for concurrent use.
type Format interface {
	// Parse reports false unless all of the text is a time in this format.
	Parse(text string, defaults Defaults) (time.Time, bool)
	Append(dst []byte, t time.Time) []byte
}

// Defaults stand in for what a text leaves out.
type Defaults struct {
	Zone *time.Location
	Year int
}

// Compile returns a named format or a pattern. After an error the format is usable, and matches nothing useful.
func Compile(source string, zones *Zones) (Format, error) {
	switch source {
	case "ISO8601", "iso8601", "date_optional_time", "strict_date_optional_time":
		return newISO("SSS", zones), nil
	case "strict_date_optional_time_nanos":
		return newISO("SSSSSSSSS", zones), nil
	case "UNIX", "epoch_second":
		return epochSeconds{}, nil
	case "UNIX_MS", "epoch_millis":
		return epochMillis{}, nil
	case "TAI64N":
		return tai64n{}, nil
	}
	return compilePattern(source, zones)
}

// iso reads a time that may stop after any part, and writes a whole one.
type iso struct{ reader, writer pattern }

func newISO(fraction string, zones *Zones) iso {
	date, _ := compilePattern("yyyy[-MM[-dd]]", zones)
	clock, _ := compilePattern("'T'HH[:mm[:ss]]", zones)
	writer, _ := compilePattern("yyyy-MM-dd'T'HH:mm:ss."+fraction+"XXX", zones)
	clock.elements = append(clock.elements, element{optional: []element{{letter: anyFraction}}}, element{optional: []element{{letter: 'V'}}})
	date.elements = append(date.elements, element{optional: clock.elements})
	return iso{date, writer}
}

func (f iso) Parse(text string, defaults Defaults) (time.Time, bool) {
	return f.reader.Parse(text, defaults)
}

func (f iso) Append(dst []byte, t time.Time) []byte { return f.writer.Append(dst, t) }

type epochSeconds struct{}

func (epochSeconds) Parse(text string, _ Defaults) (time.Time, bool) {
	seconds, err := strconv.ParseFloat(text, 64)
	millis := math.Round(seconds * 1000) // the product can fall just short of a whole number
	if millis/1000 > seconds {
		millis--
	}
	return time.UnixMilli(int64(millis)), err == nil && math.Abs(seconds) < 1e12
}

func (epochSeconds) Append(dst []byte, t time.Time) []byte {
	return strconv.AppendFloat(dst, float64(t.UnixMilli())/1000, 'f', -1, 64)
}

type epochMillis struct{}

func (epochMillis) Parse(text string, _ Defaults) (time.Time, bool) {
	millis, err := strconv.ParseInt(text, 10, 64)
	return time.UnixMilli(millis), err == nil
}

func (epochMillis) Append(dst []byte, t time.Time) []byte {
	dst = strconv.AppendInt(dst, t.UnixMilli(), 10)
	if nanos := t.Nanosecond() % 1e6; nanos != 0 && t.Unix() >= 0 {
		dst = bytes.TrimRight(appendPadded(append(dst, '.'), nanos, 6), "0")
	}
	return dst
}

// tai64n is 16 hex digits of seconds and 8 of nanoseconds.
type tai64n struct{}

const taiEpoch = 1<<62 + 10 // the label of the start of 1970, when atomic time was 10 seconds ahead

func (tai64n) Parse(text string, _ Defaults) (time.Time, bool) {
	if text = strings.TrimPrefix(text, "@"); len(text) != 24 {
		return time.Time{}, false
	}
	seconds, secondsErr := strconv.ParseUint(text[:16], 16, 63)
	nanos, nanosErr := strconv.ParseUint(text[16:], 16, 30)
	return time.Unix(int64(seconds)-taiEpoch, int64(nanos)), secondsErr == nil && nanosErr == nil
}

func (tai64n) Append(dst []byte, t time.Time) []byte {
	return fmt.Appendf(dst, "@%016x%08x", t.Unix()+taiEpoch, t.Nanosecond())
}
