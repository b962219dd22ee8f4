package dates

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
)

// pattern is a format spelled in letters, such as yyyy-MM-dd.
type pattern struct {
	elements []element
	zones    *Zones
}

// element is a run of one letter, or plain text, or an optional part.
type element struct {
	letter   byte
	count    int
	text     string
	optional []element
}

// anyFraction is the letter of a point or comma with up to nine digits, which only ISO 8601 has.
const anyFraction = '.'

// longestRun returns how often a letter may be repeated, which is 0 for one that is not known.
func longestRun(letter byte) int {
	switch letter {
	case 'a':
		return 1
	case 'd', 'H', 'h', 'm', 's', 'V':
		return 2
	case 'D', 'X', 'x', 'Z', 'z':
		return 3
	case 'y', 'u', 'M', 'L', 'E':
		return 4
	case 'S':
		return 9
	}
	return 0
}

func compilePattern(source string, zones *Zones) (pattern, error) {
	const mostParts = 100
	if strings.Count(source, "[") > mostParts {
		return pattern{zones: zones}, fmt.Errorf("the format has more than %d optional parts; list several formats instead", mostParts)
	}
	elements, rest, err := compileElements(source)
	if err == nil && (rest != "" || source == "") {
		err = errors.New("the format is empty or has a stray ]; write it like yyyy-MM-dd[ HH:mm]")
	}
	return pattern{elements, zones}, err
}

// compileElements stops at the ] that ends an optional part.
func compileElements(source string) (elements []element, rest string, err error) {
	for source != "" && source[0] != ']' && err == nil {
		var e element
		switch c := source[0]; {
		case c == '[':
			e.optional, source, err = compileElements(source[1:])
			source = strings.TrimPrefix(source, "]")
		case c == '\'':
			e.text, source, err = quoted(source[1:])
		case c|0x20 >= 'a' && c|0x20 <= 'z':
			after := strings.TrimLeft(source, source[:1])
			e.letter, e.count, source = c, len(source)-len(after), after
			if e.count > longestRun(c) {
				err = fmt.Errorf("%q is not known in a format; use the letters y u M L d D E a H h m s S X x Z z V, and put other text in single quotes", strings.Repeat(string(c), e.count))
			}
		default:
			e.text, source = source[:1], source[1:]
		}
		if err == nil {
			elements = append(elements, e)
		}
	}
	return elements, source, err
}

// quoted reads on from an opening quote. Two quotes stand for one, within quotes or not.
func quoted(source string) (text, rest string, err error) {
	if rest, ok := strings.CutPrefix(source, "'"); ok {
		return "'", rest, nil
	}
	for {
		part, rest, closed := strings.Cut(source, "'")
		if !closed {
			return "", "", errors.New("a quote in the format is not closed; add the other")
		}
		if text += part; !strings.HasPrefix(rest, "'") {
			return text, rest, nil
		}
		text, source = text+"'", rest[1:]
	}
}

func (p pattern) Append(dst []byte, t time.Time) []byte { return appendElements(dst, p.elements, t) }

func appendElements(dst []byte, elements []element, t time.Time) []byte {
	for _, e := range elements {
		dst = appendElements(e.append(dst, t), e.optional, t)
	}
	return dst
}

func (e element) append(dst []byte, t time.Time) []byte {
	switch e.letter {
	case 'y', 'u':
		if e.count == 2 {
			return appendPadded(dst, t.Year()%100, 2)
		}
		return appendPadded(dst, t.Year(), e.count)
	case 'M', 'L':
		if e.count > 2 {
			return append(dst, e.name(t.Month().String())...)
		}
		return appendPadded(dst, int(t.Month()), e.count)
	case 'd':
		return appendPadded(dst, t.Day(), e.count)
	case 'D':
		return appendPadded(dst, t.YearDay(), e.count)
	case 'E':
		return append(dst, e.name(t.Weekday().String())...)
	case 'a':
		return t.AppendFormat(dst, "PM")
	case 'H':
		return appendPadded(dst, t.Hour(), e.count)
	case 'h':
		return appendPadded(dst, (t.Hour()+11)%12+1, e.count)
	case 'm':
		return appendPadded(dst, t.Minute(), e.count)
	case 's':
		return appendPadded(dst, t.Second(), e.count)
	case 'S':
		return appendPadded(dst, t.Nanosecond(), 9)[:len(dst)+e.count]
	case 'X', 'x', 'Z':
		return t.AppendFormat(dst, e.offsetLayout(t))
	case 'z':
		return t.AppendFormat(dst, "MST")
	case 'V':
		return append(dst, t.Location().String()...)
	}
	return append(dst, e.text...)
}

// name returns the name of a month or a day, which only four letters spell out.
func (e element) name(full string) string {
	if e.count == 4 {
		return full
	}
	return full[:3]
}

func (e element) offsetLayout(t time.Time) string {
	layout := "Z0700"
	if _, offset := t.Zone(); e.letter != 'Z' && e.count == 3 {
		layout = "Z07:00"
	} else if e.letter != 'Z' && e.count == 1 && offset%3600 == 0 {
		layout = "Z07"
	}
	if e.letter == 'X' {
		return layout
	}
	return "-" + layout[1:]
}

func appendPadded(dst []byte, n, width int) []byte {
	for bound := 10; width > 1; width, bound = width-1, bound*10 {
		if n < bound {
			dst = append(dst, '0')
		}
	}
	return strconv.AppendInt(dst, int64(n), 10)
}
