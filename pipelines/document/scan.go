package document

import (
	"encoding/binary"
	"math/bits"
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
		if name, size := skim(c.rest); size > 0 {
			v = FromBSON(rawbson.Value{Type: rawbson.Type(c.rest[0]), Data: asBytes(c.rest[len(name)+2 : size])})
			c.rest = c.rest[size:]
			return name, v, true
		}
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

// seek returns the first member with that name.
func (c *cursor) seek(name string) Value {
	if c.json && !c.mayHold(name) {
		return Value{}
	}
	for {
		for !c.json {
			key, size := skim(c.rest)
			if size == 0 || key == name {
				break
			}
			c.rest = c.rest[size:]
		}
		if key, v, ok := c.next(); !ok || key == name {
			return v
		}
	}
}

const ones = 0x0101010101010101

// zeroBytes tests eight bytes at once. The lowest bit of the result lies in the first of them that is zero.
func zeroBytes(word uint64) uint64 { return (word - ones) &^ word & (ones << 7) }

// skim returns the name and size of the first BSON element, or no size for one that it leaves to rawbson: a rare,
// malformed or very short last one. Much of a pipeline's time is spent here, so it makes no calls.
func skim(text string) (name string, size int) {
	elements, end := asBytes(text), 1
	for ; ; end += 8 {
		if end+12 > len(elements) {
			return "", 0
		}
		if zeros := zeroBytes(binary.LittleEndian.Uint64(elements[end:])); zeros != 0 {
			end += bits.TrailingZeros64(zeros) / 8
			break
		}
	}
	size = int(int32(binary.LittleEndian.Uint32(elements[end+1:])))
	switch rawbson.Type(elements[0]) {
	case rawbson.String:
		if size += 4; size < 5 {
			return "", 0
		}
	case rawbson.Document, rawbson.Array:
		if size < 5 {
			return "", 0
		}
	case rawbson.Double, rawbson.Date, rawbson.Int64:
		size = 8
	case rawbson.Int32:
		size = 4
	case rawbson.ObjectID:
		size = 12
	case rawbson.Bool:
		size = 1
	default:
		return "", 0
	}
	if size > len(elements)-end-1 {
		return "", 0
	}
	return text[1:end], end + 1 + size
}

// mayHold rules a name out by a search of JSON text, which is far quicker than a walk of the members.
func (c *cursor) mayHold(name string) bool {
	const worthSearching = 4 << 10 // of longer text, a walk reads only up to the member
	return len(c.rest) > worthSearching || strings.Contains(c.rest, name) || strings.IndexByte(c.rest, '\\') >= 0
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
		for ; i+8 < len(text); i += 8 {
			word := binary.LittleEndian.Uint64(asBytes(text[i:]))
			if found := zeroBytes(word^ones*'"') | zeroBytes(word^ones*'\\'); found != 0 {
				i += bits.TrailingZeros64(found) / 8
				break
			}
		}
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
