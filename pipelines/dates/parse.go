package dates

import (
	"cmp"
	"strings"
	"time"
)

// reading is a text, and what has been read from its start. It is copied to undo an optional part.
type reading struct {
	rest                                                   string
	year, month, day, yearDay, hour, minute, second, nanos int
	halfDay, afternoon                                     bool
	zone                                                   *time.Location
}

func (p pattern) Parse(text string, defaults Defaults) (time.Time, bool) {
	r := reading{rest: text, year: defaults.Year, zone: defaults.Zone}
	if !r.read(p.elements, p.zones) || r.rest != "" {
		return time.Time{}, false
	}
	if r.halfDay {
		if r.hour %= 12; r.afternoon {
			r.hour += 12
		}
	}
	day := cmp.Or(r.yearDay, r.day, 1)
	wall := time.Date(r.year, time.Month(cmp.Or(r.month, 1)), day, r.hour, r.minute, r.second, r.nanos, time.UTC)
	exists := wall.Day() == day || r.yearDay != 0 && wall.YearDay() == day
	return place(wall, r.zone), exists
}

// place finds when clocks in a zone show a time. Where they show it twice it is the first, and where they skip
// it, it is as late as they leap. time.Date leaves both open.
func place(wall time.Time, zone *time.Location) time.Time {
	offsetAt := func(t time.Time) time.Duration {
		_, seconds := t.In(zone).Zone()
		return time.Duration(seconds) * time.Second
	}
	before, after := offsetAt(wall.Add(-24*time.Hour)), offsetAt(wall.Add(24*time.Hour))
	if before != after && offsetAt(wall.Add(-before)) != before && offsetAt(wall.Add(-after)) == after {
		return wall.Add(-after)
	}
	return wall.Add(-before)
}

func (r *reading) read(elements []element, zones *Zones) bool {
	for _, e := range elements {
		if e.optional == nil && !r.element(e, zones) {
			return false
		}
		if before := *r; e.optional != nil && !r.read(e.optional, zones) {
			*r = before
		}
	}
	return true
}

func (r *reading) element(e element, zones *Zones) bool {
	switch e.letter {
	case 'y', 'u':
		if e.count != 2 {
			return r.number(&r.year, e.count, 4, 0, 9999)
		}
		ok := r.number(&r.year, 2, 2, 0, 99)
		r.year += 2000
		return ok
	case 'M', 'L':
		if e.count > 2 {
			return r.choice(&r.month, 12, func(i int) string { return e.name(time.Month(i).String()) })
		}
		return r.number(&r.month, e.count, 2, 1, 12)
	case 'd':
		return r.number(&r.day, e.count, 2, 1, 31)
	case 'D':
		return r.number(&r.yearDay, e.count, 3, 1, 366)
	case 'E':
		return r.choice(new(int), 7, func(i int) string { return e.name(time.Weekday(i - 1).String()) })
	case 'a':
		r.afternoon = r.skip("PM")
		return r.afternoon || r.skip("AM")
	case 'H':
		return r.number(&r.hour, e.count, 2, 0, 23)
	case 'h':
		r.halfDay = true
		return r.number(&r.hour, e.count, 2, 1, 12)
	case 'm':
		return r.number(&r.minute, e.count, 2, 0, 59)
	case 's':
		return r.number(&r.second, e.count, 2, 0, 59)
	case 'S':
		return r.fraction(e.count, e.count)
	case anyFraction:
		return (r.skip(".") || r.skip(",")) && r.fraction(1, 9)
	case 'X', 'x', 'Z':
		return r.offset(e, zones)
	case 'z', 'V':
		return r.namedZone(zones)
	}
	return r.skip(e.text)
}

func (r *reading) skip(text string) (found bool) {
	r.rest, found = strings.CutPrefix(r.rest, text)
	return found
}

func (r *reading) number(into *int, fewestDigits, mostDigits, least, most int) bool {
	n, digits := 0, 0
	for ; digits < min(mostDigits, len(r.rest)) && r.rest[digits]-'0' <= 9; digits++ {
		n = 10*n + int(r.rest[digits]-'0')
	}
	*into, r.rest = n, r.rest[digits:]
	return digits >= fewestDigits && n >= least && n <= most
}

func (r *reading) fraction(fewestDigits, mostDigits int) bool {
	before := len(r.rest)
	ok := r.number(&r.nanos, fewestDigits, mostDigits, 0, 1e9)
	for range 9 - (before - len(r.rest)) {
		r.nanos *= 10
	}
	return ok
}

func (r *reading) choice(into *int, count int, name func(int) string) bool {
	for *into = 1; *into <= count; *into++ {
		if r.skip(name(*into)) {
			return true
		}
	}
	return false
}

func (r *reading) offset(e element, zones *Zones) bool {
	if e.letter == 'X' && r.skip("Z") {
		r.zone = time.UTC
		return true
	}
	length, colon := len("+0100"), e.letter != 'Z' && e.count == 3
	if colon {
		length = len("+01:00")
	} else if e.letter != 'Z' && e.count == 1 && (len(r.rest) < length || r.rest[3]-'0' > 9) {
		length = len("+01")
	}
	if len(r.rest) < length || r.rest[0] != '+' && r.rest[0] != '-' || colon != strings.Contains(r.rest[:length], ":") {
		return false
	}
	return r.takeZone(length, zones)
}

func (r *reading) namedZone(zones *Zones) bool {
	length := strings.IndexFunc(r.rest, func(c rune) bool {
		return (c|0x20 < 'a' || c|0x20 > 'z') && !strings.ContainsRune("0123456789/_+-:", c)
	})
	if length < 0 {
		length = len(r.rest)
	}
	return r.takeZone(len(strings.TrimRight(r.rest[:length], ":")), zones)
}

func (r *reading) takeZone(length int, zones *Zones) (known bool) {
	r.zone, known = zones.Find(r.rest[:length])
	r.rest = r.rest[length:]
	return known
}
