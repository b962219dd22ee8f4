package mongodb

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"math/bits"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/datastream-director/datastream/plugins/rawbson"
)

// maxDepth is the deepest nesting that the server stores.
const maxDepth = 180

// converter turns relaxed Extended JSON into BSON in one pass, with the results that the driver gives.
type converter struct {
	in    []byte
	at    int
	out   []byte
	depth int
	// skipping is set while looking for the end of a value that the driver will convert.
	skipping bool
	err      error
}

// appendBSON appends the document for one JSON object. After an error it returns dst as it was.
func appendBSON(dst, text []byte) ([]byte, error) {
	c := converter{in: text, out: dst}
	if c.peek() != '{' {
		return dst, errors.New("the record is not a JSON object; make it one at its source or in a pipeline")
	}
	c.object()
	if c.peek(); c.at < len(c.in) {
		c.expected("the end of the record")
	}
	if c.err != nil {
		return dst, c.err
	}
	return c.out, nil
}

// fail keeps the first error and uses up the input, which ends every loop.
func (c *converter) fail(format string, args ...any) {
	if c.err == nil {
		c.err = fmt.Errorf(format, args...)
	}
	c.at = len(c.in)
}

func (c *converter) expected(what string) {
	c.fail("the record is not valid JSON: expected %s at byte %d; correct it at its source", what, c.at)
}

// peek moves to the next byte that is not white space and returns it, or 0 at the end.
func (c *converter) peek() byte {
	for ; c.at < len(c.in); c.at++ {
		if b := c.in[c.at]; b > ' ' || b != ' ' && b != '\t' && b != '\n' && b != '\r' {
			return b
		}
	}
	return 0
}

func (c *converter) take(b byte) bool {
	if c.peek() != b {
		return false
	}
	c.at++
	return true
}

func (c *converter) open() (start int) {
	c.at++
	if c.depth++; c.depth > maxDepth {
		c.fail("the record is nested more than %d levels deep; flatten it in a pipeline", maxDepth)
	}
	c.out = append(c.out, 0, 0, 0, 0)
	return len(c.out) - 4
}

func (c *converter) close(start int, bracket byte) {
	if !c.take(bracket) {
		c.expected("a comma or " + string(bracket))
	}
	c.depth--
	c.out = append(c.out, 0)
	binary.LittleEndian.PutUint32(c.out[start:], uint32(len(c.out)-start))
}

func (c *converter) object() {
	start := c.open()
	for more := c.peek() != '}'; more; more = c.take(',') {
		element := len(c.out)
		c.out = append(c.out, 0)
		c.text()
		if name := c.out[element+1:]; bytes.IndexByte(name, 0) >= 0 {
			c.fail("the field name %.80q holds a NUL, which MongoDB cannot store; rename it in a pipeline", string(name))
		}
		if c.out = append(c.out, 0); !c.take(':') {
			c.expected("a colon")
		}
		kind := c.value()
		c.out[element] = byte(kind)
	}
	c.close(start, '}')
}

func (c *converter) array() {
	start := c.open()
	for i, more := int64(0), c.peek() != ']'; more; i, more = i+1, c.take(',') {
		element := len(c.out)
		c.out = append(strconv.AppendInt(append(c.out, 0), i, 10), 0)
		kind := c.value()
		c.out[element] = byte(kind)
	}
	c.close(start, ']')
}

func (c *converter) value() rawbson.Type {
	switch c.peek() {
	case '"':
		start := len(c.out)
		c.out = append(c.out, 0, 0, 0, 0)
		c.text()
		c.out = append(c.out, 0)
		binary.LittleEndian.PutUint32(c.out[start:], uint32(len(c.out)-start-4))
		return rawbson.String
	case '{':
		if kind, ok := c.extended(); ok {
			return kind
		}
		c.object()
		return rawbson.Document
	case '[':
		c.array()
		return rawbson.Array
	case 't':
		c.word("true")
		c.out = append(c.out, 1)
		return rawbson.Bool
	case 'f':
		c.word("false")
		c.out = append(c.out, 0)
		return rawbson.Bool
	case 'n':
		c.word("null")
		return rawbson.Null
	}
	return c.number()
}

func (c *converter) word(word string) {
	if end := c.at + len(word); end <= len(c.in) && string(c.in[c.at:end]) == word {
		c.at = end
		return
	}
	c.expected("a value")
}

// text appends the content of a string.
func (c *converter) text() {
	if !c.take('"') {
		c.expected("a name in quotes")
	}
	for {
		rest := c.in[c.at:]
		n := plainRun(rest)
		c.out = append(c.out, rest[:n]...)
		if c.at += n; n == len(rest) {
			c.expected("a closing quote")
			return
		}
		if c.at++; rest[n] == '"' {
			return
		}
		c.escape()
	}
}

// plainRun returns the number of bytes before the first quote or backslash. It tests eight at a time.
func plainRun(text []byte) int {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	n := 0
	for ; n+8 <= len(text); n += 8 {
		word := binary.LittleEndian.Uint64(text[n:])
		quotes, slashes := word^(ones*'"'), word^(ones*'\\')
		if found := ((quotes-ones)&^quotes | (slashes-ones)&^slashes) & highs; found != 0 {
			return n + bits.TrailingZeros64(found)/8
		}
	}
	for n < len(text) && text[n] != '"' && text[n] != '\\' {
		n++
	}
	return n
}

func (c *converter) escape() {
	const letters, meanings = `"\/bfnrt`, "\"\\/\b\f\n\r\t"
	if c.at < len(c.in) {
		if i := strings.IndexByte(letters, c.in[c.at]); i >= 0 {
			c.out = append(c.out, meanings[i])
			c.at++
			return
		}
	}
	c.at--
	r, ok := c.codeUnit()
	if !ok {
		c.expected("an escape such as \\n or \\u00e9")
		return
	}
	if utf16.IsSurrogate(r) {
		if second, ok := c.codeUnit(); ok {
			if r = utf16.DecodeRune(r, second); r == utf8.RuneError {
				c.out, r = utf8.AppendRune(c.out, r), second
			}
		}
	}
	c.out = utf8.AppendRune(c.out, r) // half a pair becomes U+FFFD
}

// codeUnit takes an escape of the form \uXXXX.
func (c *converter) codeUnit() (rune, bool) {
	var unit [2]byte
	rest := c.in[c.at:]
	if len(rest) < 6 || rest[0] != '\\' || rest[1] != 'u' {
		return 0, false
	}
	if _, err := hex.Decode(unit[:], rest[2:6]); err != nil {
		return 0, false
	}
	c.at += 6
	return rune(binary.BigEndian.Uint16(unit[:])), true
}

// number appends the narrowest of int32, int64 and double that holds a whole number, and a double for any other.
func (c *converter) number() rawbson.Type {
	start := c.at
	c.skip('-', '-')
	if !c.skip('0', '0') {
		c.digits()
	}
	whole := c.at
	if c.skip('.', '.') {
		c.digits()
	}
	if c.skip('e', 'E') {
		c.skip('+', '-')
		c.digits()
	}
	if c.err != nil {
		return rawbson.Null
	}
	text := c.in[start:c.at]
	if c.at == whole {
		n, err := strconv.ParseInt(string(text), 10, 64)
		switch {
		case err == nil && n == int64(int32(n)):
			c.out = binary.LittleEndian.AppendUint32(c.out, uint32(n))
			return rawbson.Int32
		case err == nil:
			c.out = binary.LittleEndian.AppendUint64(c.out, uint64(n))
			return rawbson.Int64
		}
	}
	f, err := strconv.ParseFloat(string(text), 64)
	if err != nil {
		c.fail("the number %.40s is too large for a double; write it as text or as $numberDecimal", string(text))
	}
	c.out = binary.LittleEndian.AppendUint64(c.out, math.Float64bits(f))
	return rawbson.Double
}

// skip moves past the very next byte if it is one of the two.
func (c *converter) skip(one, other byte) bool {
	if c.at == len(c.in) || c.in[c.at] != one && c.in[c.at] != other {
		return false
	}
	c.at++
	return true
}

func (c *converter) digits() {
	start := c.at
	for c.at < len(c.in) && c.in[c.at]-'0' <= 9 {
		c.at++
	}
	if c.at == start {
		c.expected("a value")
	}
}
