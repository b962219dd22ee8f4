package document

import (
	"encoding/binary"
	"errors"
	"math"
	"strconv"
	"strings"

	"github.com/datastream-director/datastream/plugins/rawbson"
)

// ErrMalformed reports a body that its format cannot read.
var ErrMalformed = errors.New("the document is malformed; repair it at the source")

var errZeroInName = errors.New("a field's name holds a zero byte, which BSON forbids; rename the field")

// AppendJSON appends the value as JSON. On an error it returns dst as it was.
func (v Value) AppendJSON(dst []byte) ([]byte, error) {
	e := encoder{limit: len(dst) + MaxSize}
	return e.result(dst, e.json(dst, v))
}

// AppendBSON appends an object as a BSON document. On an error it returns dst as it was.
func (v Value) AppendBSON(dst []byte) ([]byte, error) {
	e := encoder{limit: len(dst) + MaxSize}
	return e.result(dst, e.bsonMembers(dst, v))
}

// AppendTyped appends the value as a key holds it: a BSON type byte, and then BSON data.
func (v Value) AppendTyped(dst []byte) ([]byte, error) {
	e := encoder{limit: len(dst) + MaxSize}
	typed, t := e.bson(append(dst, 0), v)
	typed[len(dst)] = byte(t)
	return e.result(dst, typed)
}

type encoder struct {
	limit, depth int
	err          error
}

func (e *encoder) result(before, after []byte) ([]byte, error) {
	if !e.within(after) {
		return before, e.err
	}
	return after, nil
}

// within reports whether encoding may go on.
func (e *encoder) within(dst []byte) bool {
	switch {
	case e.depth > MaxDepth:
		e.err = ErrTooDeep
	case len(dst) > e.limit:
		e.err = ErrTooLarge
	}
	return e.err == nil
}

func (e *encoder) json(dst []byte, v Value) []byte {
	switch v.form {
	case formJSON:
		return append(dst, v.data()...)
	case formText:
		return rawbson.AppendQuoted(dst, asBytes(v.data()))
	case formInt, formLong:
		return strconv.AppendInt(dst, int64(v.n), 10)
	case formBool:
		return strconv.AppendBool(dst, v.n != 0)
	case formOpen:
		return e.jsonMembers(dst, v)
	case formFloat:
		if v.IsFinite() {
			return rawbson.AppendFloatText(dst, v.Float())
		}
	case formGo:
		if v.kind != Time {
			return e.json(dst, v.storable())
		}
		t, _ := v.Time()
		if out, ok := rawbson.AppendDateText(append(dst, '"'), t.UnixMilli()); ok {
			return append(out, '"')
		}
	}
	if !v.isBSON() {
		return append(dst, "null"...)
	}
	var transcoder rawbson.JSONEncoder
	dst, err := transcoder.AppendValue(dst, v.bson())
	if err != nil {
		e.err = err
	}
	return dst
}

func (e *encoder) jsonMembers(dst []byte, v Value) []byte {
	brackets := "{}"
	if v.kind == Array {
		brackets = "[]"
	}
	e.depth++
	dst = append(dst, brackets[0])
	start := len(dst)
	e.pieces(v, formJSON, func(name string, m Value) bool {
		if len(dst) > start {
			dst = append(dst, ',')
		}
		if v.kind == Object && m.kind != run {
			dst = append(rawbson.AppendQuoted(dst, asBytes(name)), ':')
		}
		dst = e.json(dst, m)
		return e.within(dst)
	})
	e.depth--
	return append(dst, brackets[1])
}

// pieces is Members, except that a run that is held in the wanted form comes whole.
func (e *encoder) pieces(v Value, wanted form, yield func(string, Value) bool) {
	complete := true
	switch {
	case !e.within(nil):
	case v.form != formOpen:
		complete = v.walk(yield)
	default:
		for _, m := range v.container().members {
			if m.value.kind == run && m.value.form != wanted {
				complete = m.value.walk(yield)
			} else if m.value.Exists() && (m.value.kind != run || m.value.n > 0) {
				complete = yield(m.name, m.value)
			}
			if !complete {
				break
			}
		}
	}
	if !complete && e.err == nil {
		e.err = ErrMalformed
	}
}

func (e *encoder) bsonMembers(dst []byte, v Value) []byte {
	e.depth++
	start, i := len(dst), int64(0)
	dst = append(dst, 0, 0, 0, 0)
	e.pieces(v, rawbson.Document, func(name string, m Value) bool {
		if m.kind == run {
			dst = append(dst, m.data()...)
			return e.within(dst)
		}
		typeAt := len(dst)
		if dst = append(dst, 0); v.kind == Array {
			dst, i = strconv.AppendInt(dst, i, 10), i+1
		} else if dst = append(dst, name...); strings.IndexByte(name, 0) >= 0 {
			e.err = errZeroInName
		}
		var t rawbson.Type
		dst, t = e.bson(append(dst, 0), m)
		dst[typeAt] = byte(t)
		return e.within(dst)
	})
	e.depth--
	dst = append(dst, 0)
	binary.LittleEndian.PutUint32(dst[start:], uint32(len(dst)-start))
	return dst
}

func (e *encoder) bson(dst []byte, v Value) ([]byte, rawbson.Type) {
	if v.isBSON() {
		return append(dst, v.data()...), v.form
	}
	switch v.kind {
	case String:
		return rawbson.AppendString(dst, v.Text()), rawbson.String
	case Object:
		return e.bsonMembers(dst, v), rawbson.Document
	case Array:
		return e.bsonMembers(dst, v), rawbson.Array
	case Bool:
		if v.IsTrue() {
			return append(dst, 1), rawbson.Bool
		}
		return append(dst, 0), rawbson.Bool
	case Number:
		return appendBSONNumber(dst, v)
	case Time:
		t, _ := v.Time()
		return binary.LittleEndian.AppendUint64(dst, uint64(t.UnixMilli())), rawbson.Date
	case Native:
		return e.bson(dst, v.storable())
	}
	return dst, rawbson.Null
}

func appendBSONNumber(dst []byte, v Value) ([]byte, rawbson.Type) {
	switch n, whole := v.Int(); {
	case !whole:
		return binary.LittleEndian.AppendUint64(dst, math.Float64bits(v.Float())), rawbson.Double
	case v.form == formLong || n != int64(int32(n)):
		return binary.LittleEndian.AppendUint64(dst, uint64(n)), rawbson.Int64
	default:
		return binary.LittleEndian.AppendUint32(dst, uint32(n)), rawbson.Int32
	}
}
