// Package document reads and edits BSON and JSON in place.
//
// A value reads as its JSON form, whichever format holds it: an ObjectId is hex text, a date is RFC 3339 text and
// a decimal is a number. Its own bytes stay behind it, so one that is merely moved keeps its type and digits.
// Edits are noted beside the untouched bytes and spliced in when the document is encoded.
package document

import (
	"math"
	"strconv"
	"strings"
	"time"
	"unsafe"

	"github.com/tidwall/gjson"

	"github.com/datastream-director/datastream/plugins/rawbson"
)

// Kind is what a value is to its reader.
type Kind uint8

// The kinds. Time and Native values come from computing; neither format is read as one, save for a BSON date
// that has no text because its year is out of range.
const (
	Missing Kind = iota
	Null
	Bool
	Number
	String
	Array
	Object
	Time
	Native // a duration or a time zone
	run    // within an opened object, the bytes of members that no edit has touched
)

// String names the kind as a message does.
func (k Kind) String() string {
	return [...]string{"missing", "null", "a boolean", "a number", "text", "an array", "an object", "a time", "a duration"}[k]
}

// form says how a value is held. All but these constants are BSON types, with the value's BSON data.
type form = rawbson.Type

const (
	formNone  form = iota + 0xE0
	formJSON       // JSON text
	formText       // the bytes of a string
	formInt        // n, written as 32 bits if it fits
	formLong       // n, written as 64 bits
	formFloat      // the bits in n
	formBool       // n
	formGo         // ref is a time.Time, time.Duration or *time.Location
	formOpen       // ref is a *container
)

// Value is a JSON or BSON value. The zero Value is Missing. It is four words so that it travels in registers.
type Value struct {
	kind Kind
	form form
	n    uint64 // a number, or the length of the bytes at ref
	ref  any
}

func held(kind Kind, f form, data string) Value {
	return Value{kind, f, uint64(len(data)), unsafe.StringData(data)}
}

func (v Value) data() string { return unsafe.String(v.ref.(*byte), v.n) }

func (v Value) bson() rawbson.Value { return rawbson.Value{Type: v.form, Data: asBytes(v.data())} }

func (v Value) isBSON() bool { return v.kind != Missing && (v.form < formNone || v.form > formOpen) }

// Neither view is ever written through: records are immutable, and an Arena reuses bytes only after Reset.
func asString(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }
func asBytes(s string) []byte  { return unsafe.Slice(unsafe.StringData(s), len(s)) }

// Nil returns null.
func Nil() Value { return Value{kind: Null, form: formNone} }

// Text returns a string.
func Text(s string) Value { return held(String, formText, s) }

// Int returns a whole number, which BSON holds in 32 bits if it fits.
func Int(n int64) Value { return Value{kind: Number, form: formInt, n: uint64(n)} }

// Long returns a whole number that BSON holds in 64 bits.
func Long(n int64) Value { return Value{kind: Number, form: formLong, n: uint64(n)} }

// Float returns a floating-point number.
func Float(f float64) Value { return Value{kind: Number, form: formFloat, n: math.Float64bits(f)} }

// Boolean returns true or false.
func Boolean(b bool) Value {
	if b {
		return Value{kind: Bool, form: formBool, n: 1}
	}
	return Value{kind: Bool, form: formBool}
}

// Instant returns a time, which is written as a BSON date or as its text.
func Instant(t time.Time) Value { return Value{kind: Time, form: formGo, ref: t} }

// Duration returns a duration, which is written as nanoseconds.
func Duration(d time.Duration) Value { return Value{kind: Native, form: formGo, ref: d} }

// FromJSON returns the value that text holds. The text must be valid JSON, and must not change afterwards.
func FromJSON[S string | []byte](text S) Value {
	s := *(*string)(unsafe.Pointer(&text)) // a slice starts as a string does
	if s = trimSeparators(s); s == "" {
		return Value{}
	}
	return jsonValue(s)
}

func jsonValue(text string) Value {
	kind := Number
	switch text[0] {
	case '"':
		kind = String
	case '{':
		kind = Object
	case '[':
		kind = Array
	case 't', 'f':
		kind = Bool
	case 'n':
		kind = Null
	}
	return held(kind, formJSON, text)
}

// FromBSON returns a BSON value, whose data must have the size that its type demands.
func FromBSON(b rawbson.Value) Value {
	kind := Object // the JSON form of every rare type
	switch b.Type {
	case rawbson.String, rawbson.ObjectID, rawbson.Binary, rawbson.Symbol, rawbson.Code:
		kind = String
	case rawbson.Int32, rawbson.Int64, rawbson.Double, rawbson.Decimal:
		kind = Number
	case rawbson.Array:
		kind = Array
	case rawbson.Bool:
		kind = Bool
	case rawbson.Null:
		kind = Null
	case rawbson.Date:
		if kind = String; !rawbson.DateHasText(b.Int()) {
			kind = Time
		}
	}
	return held(kind, b.Type, asString(b.Data))
}

// BSON returns the value as BSON holds it. Its type is 0 if it is held in another way.
func (v Value) BSON() rawbson.Value {
	if !v.isBSON() {
		return rawbson.Value{}
	}
	return v.bson()
}

// Kind returns what the value is.
func (v Value) Kind() Kind { return v.kind }

// Exists reports whether there is a value, even a null one.
func (v Value) Exists() bool { return v.kind != Missing }

// IsNil reports whether the value is missing or null.
func (v Value) IsNil() bool { return v.kind <= Null }

// IsContainer reports whether the value is an array or an object.
func (v Value) IsContainer() bool { return v.kind == Array || v.kind == Object }

// IsTrue reports whether the value is the boolean true.
func (v Value) IsTrue() bool {
	switch {
	case v.kind != Bool:
		return false
	case v.form == formBool:
		return v.n != 0
	case v.form == formJSON:
		return v.data()[0] == 't'
	}
	return v.data()[0] != 0
}

// Int returns a number that is written without a fraction or an exponent, and fits.
func (v Value) Int() (int64, bool) {
	switch {
	case v.form == formInt || v.form == formLong:
		return int64(v.n), true
	case v.form == rawbson.Int32 || v.form == rawbson.Int64:
		return v.bson().Int(), true
	case v.kind != Number || v.form == formFloat || v.form == rawbson.Double:
		return 0, false
	}
	digits := v.digits()
	if strings.IndexByte(digits, '.') >= 0 { // spares the allocation of an error
		return 0, false
	}
	n, err := strconv.ParseInt(digits, 10, 64)
	return n, err == nil
}

// Float returns any number, rounded if need be.
func (v Value) Float() float64 {
	switch v.form {
	case formFloat:
		return math.Float64frombits(v.n)
	case rawbson.Double:
		return v.bson().Float()
	case formJSON, rawbson.Decimal:
		f, _ := strconv.ParseFloat(v.digits(), 64) // out of range is an infinity
		return f
	}
	n, _ := v.Int()
	return float64(n)
}

func (v Value) digits() string {
	if v.form == formJSON {
		return v.data()
	}
	text, _ := rawbson.DecimalText(v.bson())
	return text
}

// IsFinite reports whether a number is neither NaN nor an infinity.
func (v Value) IsFinite() bool {
	switch v.form {
	case formFloat, rawbson.Double:
		return !math.IsNaN(v.Float()) && !math.IsInf(v.Float(), 0)
	case rawbson.Decimal:
		_, finite := rawbson.DecimalText(v.bson())
		return finite
	}
	return true
}

// Time returns a time, a date, or what RFC 3339 text says.
func (v Value) Time() (time.Time, bool) {
	switch {
	case v.form == rawbson.Date:
		return time.UnixMilli(v.bson().Int()).UTC(), true
	case v.kind == Time:
		return v.ref.(time.Time), true
	case v.kind != String || v.form == rawbson.ObjectID || v.form == rawbson.Binary:
		return time.Time{}, false
	}
	text := v.Text()
	if len(text) < len("2006-01-02T15:04:05Z") || text[10] != 'T' || text[4] != '-' {
		return time.Time{}, false
	}
	t, err := time.Parse(time.RFC3339, text)
	return t, err == nil
}

// Duration returns a duration.
func (v Value) Duration() (time.Duration, bool) {
	d, ok := v.ref.(time.Duration)
	return d, ok
}

// Text returns a string's content, and any other value as JSON. It is empty for a missing or null one.
func (v Value) Text() string {
	switch {
	case v.form == formText:
		return v.data()
	case v.form == rawbson.String:
		return v.data()[4 : v.n-1]
	case v.form == formJSON && v.kind == String:
		return unquote(v.data())
	}
	return asString(v.AppendText(nil))
}

func unquote(quoted string) string {
	if strings.IndexByte(quoted, '\\') < 0 {
		return quoted[1:max(1, len(quoted)-1)]
	}
	return gjson.Parse(quoted).Str
}

// AppendText appends what Text returns.
func (v Value) AppendText(dst []byte) []byte {
	switch {
	case v.IsNil():
		return dst
	case v.form == formText, v.form == rawbson.String, v.form == formJSON && v.kind == String:
		return append(dst, v.Text()...)
	case v.form == rawbson.Symbol, v.form == rawbson.Code:
		return append(dst, v.bson().Text()...)
	}
	start := len(dst)
	dst, _ = v.AppendJSON(dst) // what cannot be written has no text
	if len(dst) > start && dst[start] == '"' {
		return append(dst[:start], dst[start+1:len(dst)-1]...)
	}
	return dst
}
