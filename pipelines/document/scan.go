package document

import (
	"strings"

	"github.com/datastream-director/datastream/plugins/rawbson"
)

// cursor walks the members of an object, or the items of an array, in raw bytes. At malformed ones it stops,
// and rest is then not empty.
type cursor struct {
	rest        string
	json, named bool
}

// cursor starts on a container that is not opened, or on a run.
func (v Value) cursor() cursor {
	data := v.data()
	switch {
	case v.kind == run:
		return cursor{data, v.form == formJSON, true}
	case v.form == formJSON:
		return cursor{trimSeparators(data[1:max(1, len(data)-1)]), true, v.kind == Object}
	case v.form == rawbson.Document, v.form == rawbson.Array:
		return cursor{asString(rawbson.Elements(asBytes(data))), false, true}
	}
	text, _ := v.AppendJSON(make([]byte, 0, 64)) // a rare BSON type reads as its JSON form
	return cursor{asString(text[min(1, len(text)):max(0, len(text)-1)]), true, true}
}

func (c *cursor) next() (name string, v Value, ok bool) {
	if !c.json {
		key, value, rest, ok := rawbson.Next(asBytes(c.rest))
		if !ok {
			return "", Value{}, false
		}
		c.rest = asString(rest)
		return asString(key), FromBSON(value), true
	}
	text, start := c.rest, 0
	if c.named {
		end := endOfString(text, 0)
		if end < 0 {
			return "", Value{}, false
		}
		name, start = unquote(text[:end]), skipSeparators(text, end)
	}
	end := endOfValue(text, start)
	if end <= start {
		return "", Value{}, false
	}
	c.rest = text[skipSeparators(text, end):]
	return name, jsonValue(text[start:end]), true
}

// seek moves past the first member with that name, and returns the bytes that it passed on the way.
func (c *cursor) seek(name string) (v Value, passed string) {
	all := c.rest
	if !c.mayHold(name) {
		return Value{}, all
	}
	for {
		before := len(all) - len(c.rest)
		key, v, ok := c.next()
		if !ok {
			return Value{}, all
		}
		if key == name {
			return v, all[:before]
		}
	}
}

// longRun is the size from which members are mostly values, which a walk leaps over and a search must read.
const longRun = 4 << 10

// mayHold rules a name out by a search of the bytes, which is far quicker than a walk of the members.
func (c *cursor) mayHold(name string) bool {
	return len(c.rest) > longRun || strings.Contains(c.rest, name) || c.json && strings.IndexByte(c.rest, '\\') >= 0
}

func isSeparator(c byte) bool { return c <= ' ' || c == ',' || c == ':' }

func skipSeparators(text string, i int) int {
	for i < len(text) && isSeparator(text[i]) {
		i++
	}
	return i
}

func trimSeparators(text string) string {
	for text != "" && isSeparator(text[len(text)-1]) {
		text = text[:len(text)-1]
	}
	return text[skipSeparators(text, 0):]
}

// endOfString returns the offset after the JSON string that starts at i, or -1.
func endOfString(text string, i int) int {
	for i++; i < len(text); i++ {
		switch text[i] {
		case '"':
			return i + 1
		case '\\':
			i++
		}
	}
	return -1
}

// endOfValue returns the offset after the JSON value that starts at i. It is at most i if there is none.
func endOfValue(text string, i int) int {
	if i >= len(text) {
		return -1
	}
	switch text[i] {
	case '"':
		return endOfString(text, i)
	case '{', '[':
		return endOfContainer(text, i)
	}
	for i < len(text) && !isSeparator(text[i]) {
		i++
	}
	return i
}

func endOfContainer(text string, i int) int {
	for depth := 0; i < len(text); i++ {
		switch text[i] {
		case '"':
			if i = endOfString(text, i) - 1; i < 0 {
				return -1
			}
		case '{', '[':
			depth++
		case '}', ']':
			if depth--; depth == 0 {
				return i + 1
			}
		}
	}
	return -1
}
