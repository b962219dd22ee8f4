// Package rawbson reads BSON in place and writes it as JSON in one pass. It has no dependencies, so that a
// plugin can use it without a database client.
package rawbson

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math"
)

// Type is the byte that starts a BSON element.
type Type byte

// The types of the BSON specification.
const (
	Double        Type = 0x01
	String        Type = 0x02
	Document      Type = 0x03
	Array         Type = 0x04
	Binary        Type = 0x05
	Undefined     Type = 0x06
	ObjectID      Type = 0x07
	Bool          Type = 0x08
	Date          Type = 0x09
	Null          Type = 0x0A
	Regex         Type = 0x0B
	DBPointer     Type = 0x0C
	Code          Type = 0x0D
	Symbol        Type = 0x0E
	CodeWithScope Type = 0x0F
	Int32         Type = 0x10
	Timestamp     Type = 0x11
	Int64         Type = 0x12
	Decimal       Type = 0x13
	MaxKey        Type = 0x7F
	MinKey        Type = 0xFF
)

// ErrMalformed reports bytes that are not BSON.
var ErrMalformed = errors.New("malformed BSON")

// Value is one BSON value. Data has the size that Type demands, and its accessors assume the matching Type.
type Value struct {
	Type Type
	Data []byte
}

// Elements returns the run of elements in a document or array, for Next. It is empty for a malformed one.
func Elements(doc []byte) []byte {
	if len(doc) < 5 {
		return nil
	}
	return doc[4 : len(doc)-1]
}

// Next cuts the first element from a run. It reports false at the end, and rest is then empty unless the run
// was malformed.
func Next(elements []byte) (name []byte, v Value, rest []byte, ok bool) {
	if len(elements) < 2 {
		return nil, Value{}, elements, false
	}
	end := bytes.IndexByte(elements[1:], 0) + 1
	if end == 0 {
		return nil, Value{}, elements, false
	}
	t, data := Type(elements[0]), elements[end+1:]
	n := Size(t, data)
	if n < 0 {
		return nil, Value{}, elements, false
	}
	return elements[1:end], Value{t, data[:n:n]}, data[n:], true
}

// Lookup returns the first top-level field of doc with that name.
func Lookup(doc []byte, name string) (Value, bool) {
	for key, v, rest, ok := Next(Elements(doc)); ok; key, v, rest, ok = Next(rest) {
		if string(key) == name {
			return v, true
		}
	}
	return Value{}, false
}

// Size returns the length of the value of type t at the start of data, or -1 if there is none.
func Size(t Type, data []byte) int {
	n := -1
	switch t {
	case Null, Undefined, MinKey, MaxKey:
		n = 0
	case Bool:
		n = 1
	case Int32:
		n = 4
	case Double, Date, Timestamp, Int64:
		n = 8
	case ObjectID:
		n = 12
	case Decimal:
		n = 16
	case String, Code, Symbol:
		n = declaredSize(data, 1, 4)
	case Document, Array:
		n = declaredSize(data, 5, 0)
	case CodeWithScope:
		n = declaredSize(data, 14, 0)
	case Binary:
		n = declaredSize(data, 0, 5)
	case DBPointer:
		n = declaredSize(data, 1, 16)
	case Regex:
		pattern := bytes.IndexByte(data, 0) + 1
		if options := bytes.IndexByte(data[pattern:], 0) + 1; options > 0 {
			n = pattern + options
		}
	}
	if n > len(data) {
		return -1
	}
	return n
}

func declaredSize(data []byte, least, overhead int) int {
	if len(data) < 4 {
		return -1
	}
	n := int(int32(binary.LittleEndian.Uint32(data)))
	if n < least {
		return -1
	}
	return n + overhead
}

// Text returns the bytes of a String, Code or Symbol.
func (v Value) Text() []byte { return v.Data[4 : len(v.Data)-1] }

// Int returns an Int32 or Int64, the milliseconds of a Date, or a Timestamp as seconds<<32 | increment.
func (v Value) Int() int64 {
	if v.Type == Int32 {
		return int64(int32(binary.LittleEndian.Uint32(v.Data)))
	}
	return int64(binary.LittleEndian.Uint64(v.Data))
}

// Float returns a Double.
func (v Value) Float() float64 { return math.Float64frombits(binary.LittleEndian.Uint64(v.Data)) }

// Bytes returns the subtype and content of a Binary.
func (v Value) Bytes() (subtype byte, data []byte) {
	subtype, data = v.Data[4], v.Data[5:]
	if subtype == 2 && len(data) >= 4 { // this old subtype repeats its length
		data = data[4:]
	}
	return subtype, data
}

// AppendString appends the data of a String value.
func AppendString[S string | []byte](dst []byte, s S) []byte {
	dst = binary.LittleEndian.AppendUint32(dst, uint32(len(s)+1))
	return append(append(dst, s...), 0)
}
