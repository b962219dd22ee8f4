package rawbson

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"math"
	"strconv"
)

// MaxDepth is the deepest nesting that is read. MongoDB itself stops at 180 levels.
const MaxDepth = 500

// JSONEncoder writes BSON as the plain JSON that a search engine indexes. The zero value is ready for use.
type JSONEncoder struct {
	// OmitID leaves out the top-level _id.
	OmitID bool
	// Nulled counts the values written as null because JSON has no form for them: NaN, the infinities, and
	// dates outside the years 0 to 9999.
	Nulled int

	depth int
	err   error
}

// AppendDocument appends doc as a JSON object. On an error it returns dst as it was.
func (e *JSONEncoder) AppendDocument(dst, doc []byte) ([]byte, error) {
	return e.AppendValue(dst, Value{Document, doc})
}

// AppendValue appends v as JSON. On an error it returns dst as it was.
func (e *JSONEncoder) AppendValue(dst []byte, v Value) ([]byte, error) {
	if Size(v.Type, v.Data) != len(v.Data) {
		return dst, ErrMalformed
	}
	e.depth, e.err = 0, nil
	out := e.value(dst, v)
	if e.err != nil {
		return dst, e.err
	}
	return out, nil
}

func (e *JSONEncoder) value(dst []byte, v Value) []byte {
	switch v.Type {
	case String, Code, Symbol:
		return AppendQuoted(dst, v.Text())
	case Int32, Int64:
		return strconv.AppendInt(dst, v.Int(), 10)
	case Double:
		if f := v.Float(); !math.IsNaN(f) && !math.IsInf(f, 0) {
			return AppendFloatText(dst, f)
		}
	case Document:
		return append(e.members(append(dst, '{'), v.Data, true), '}')
	case Array:
		return append(e.members(append(dst, '['), v.Data, false), ']')
	case Bool:
		return strconv.AppendBool(dst, v.Data[0] != 0)
	case Null:
		return append(dst, "null"...)
	case ObjectID:
		return append(hex.AppendEncode(append(dst, '"'), v.Data), '"')
	case Date:
		if out, ok := AppendDateText(append(dst, '"'), v.Int()); ok {
			return append(out, '"')
		}
	case Binary:
		return append(AppendBinaryText(append(dst, '"'), v), '"')
	case Decimal:
		if text, finite := DecimalText(v); finite {
			return append(dst, text...)
		}
	default:
		return e.rare(dst, v)
	}
	e.Nulled++
	return append(dst, "null"...)
}

func (e *JSONEncoder) members(dst, doc []byte, named bool) []byte {
	if e.depth++; e.depth > MaxDepth {
		e.err = fmt.Errorf("the document is nested more than %d levels deep", MaxDepth)
	}
	start, omitID := len(dst), e.OmitID && e.depth == 1
	for elements := Elements(doc); len(elements) > 0 && e.err == nil; {
		before, t := len(dst), Type(elements[0])
		if before > start {
			dst = append(dst, ',')
		}
		// One pass copies the name and finds its end, since the NUL there is no plain byte.
		var n int
		if named {
			dst, n = appendPlain(append(dst, '"'), elements[1:])
		}
		if n++; !named || n == len(elements) || elements[n] != 0 {
			copied := n - 1
			if n = bytes.IndexByte(elements[1:], 0) + 1; n == 0 {
				e.err = ErrMalformed
				break
			}
			if named {
				dst = appendEscaped(dst, elements[1+copied:n])
			}
		}
		if named {
			dst = append(dst, '"', ':')
		}
		data := elements[n+1:]
		size := Size(t, data)
		switch {
		case size < 0:
			e.err = ErrMalformed
			return dst
		case omitID && string(elements[1:n]) == "_id":
			dst = dst[:before]
		case t == String:
			dst = append(appendEscaped(append(dst, '"'), data[4:size-1]), '"')
		default:
			dst = e.value(dst, Value{t, data[:size]})
		}
		elements = data[size:]
	}
	e.depth--
	return dst
}

func (e *JSONEncoder) rare(dst []byte, v Value) []byte {
	switch v.Type {
	case Timestamp:
		return fmt.Appendf(dst, `{"T":%d,"I":%d}`, uint64(v.Int())>>32, uint32(v.Int()))
	case Regex:
		pattern, options, _ := bytes.Cut(v.Data[:len(v.Data)-1], []byte{0})
		dst = AppendQuoted(append(dst, `{"Pattern":`...), pattern)
		return append(AppendQuoted(append(dst, `,"Options":`...), options), '}')
	case DBPointer:
		id := len(v.Data) - 12
		dst = e.value(append(dst, `{"DB":`...), Value{String, v.Data[:id]})
		return fmt.Appendf(dst, `,"Pointer":"%x"}`, v.Data[id:])
	case CodeWithScope:
		return e.codeWithScope(dst, v.Data[4:])
	}
	return append(dst, "{}"...)
}

func (e *JSONEncoder) codeWithScope(dst, data []byte) []byte {
	n := Size(String, data)
	if e.depth++; n < 0 || e.depth > MaxDepth {
		e.err = ErrMalformed
		return dst
	}
	dst = append(e.value(append(dst, `{"Code":`...), Value{String, data[:n]}), `,"Scope":[`...)
	start := len(dst)
	for name, v, rest, ok := Next(Elements(data[n:])); ok; name, v, rest, ok = Next(rest) {
		if len(dst) > start {
			dst = append(dst, ',')
		}
		dst = AppendQuoted(append(dst, `{"Key":`...), name)
		dst = append(e.value(append(dst, `,"Value":`...), v), '}')
	}
	e.depth--
	return append(dst, "]}"...)
}
