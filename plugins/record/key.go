package record

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/datastream-director/datastream/plugins/rawbson"
)

// Key is a typed value: a BSON type byte, then the value's BSON data.
type Key []byte

// StringKey returns the key of a source whose keys are text.
func StringKey(s string) Key { return rawbson.AppendString([]byte{byte(rawbson.String)}, s) }

// AppendKey appends the key of a BSON value.
func AppendKey(dst []byte, v rawbson.Value) Key { return append(append(dst, byte(v.Type)), v.Data...) }

// HashKeySize is the length of a key from AppendHashKey.
const HashKeySize = 13

// AppendHashKey appends a stable key for a record that has none of its own: a hash, typed as an ObjectId, of the
// place where it was found and of its bytes.
func AppendHashKey(dst []byte, source string, offset int64, content []byte) Key {
	sum := xxh3.Hash128Seed(content, xxh3.HashStringSeed(source, uint64(offset)))
	dst = binary.BigEndian.AppendUint64(append(dst, byte(rawbson.ObjectID)), sum.Hi)
	return binary.BigEndian.AppendUint32(dst, uint32(sum.Lo))
}

// Valid reports whether the key is empty or holds exactly one value. The other methods assume it.
func (k Key) Valid() bool { return len(k) == 0 || rawbson.Size(rawbson.Type(k[0]), k[1:]) == len(k)-1 }

// Value returns the key as a BSON value. An empty key is null.
func (k Key) Value() rawbson.Value {
	if len(k) == 0 {
		return rawbson.Value{Type: rawbson.Null}
	}
	return rawbson.Value{Type: rawbson.Type(k[0]), Data: k[1:]}
}

func (k Key) String() string { return string(k.AppendText(nil)) }

// AppendText appends the key as {$key} spells it. The spelling is Monstache's, so that its indexes can be taken
// over, except that the fields of a document keep their order.
func (k Key) AppendText(dst []byte) []byte {
	if len(k) == 0 {
		return dst
	}
	switch v := k.Value(); v.Type {
	case rawbson.ObjectID:
		return hex.AppendEncode(dst, v.Data)
	case rawbson.Binary:
		return rawbson.AppendBinaryText(dst, v)
	case rawbson.Double:
		if f := v.Float(); f == math.Trunc(f) && f >= math.MinInt64 && f < math.MaxInt64 {
			return strconv.AppendInt(dst, int64(f), 10)
		}
	}
	return appendPlain(dst, k.Value())
}

// Sorted returns the key with the fields of its documents in the order of their names, as {$sorted_key} spells it.
func (k Key) Sorted() Key {
	v := k.Value()
	if v.Type != rawbson.Document && v.Type != rawbson.Array {
		return k
	}
	type member struct {
		name  []byte
		value Key
	}
	var members []member
	for name, value, rest, ok := rawbson.Next(rawbson.Elements(v.Data)); ok; name, value, rest, ok = rawbson.Next(rest) {
		members = append(members, member{name, AppendKey(nil, value).Sorted()})
	}
	if v.Type == rawbson.Document {
		slices.SortStableFunc(members, func(a, b member) int { return bytes.Compare(a.name, b.name) })
	}
	sorted := Key{byte(v.Type), 0, 0, 0, 0}
	for _, m := range members {
		sorted = append(append(append(append(sorted, m.value[0]), m.name...), 0), m.value[1:]...)
	}
	binary.LittleEndian.PutUint32(sorted[1:], uint32(len(sorted)))
	return append(sorted, 0)
}

// DateKeyLayout is the spelling of a date in a key's text.
const DateKeyLayout = "2006-01-02 15:04:05.999 +0000 UTC"

func appendPlain(dst []byte, v rawbson.Value) []byte {
	switch v.Type {
	case rawbson.String, rawbson.Symbol, rawbson.Code:
		return append(dst, v.Text()...)
	case rawbson.Int32, rawbson.Int64:
		return strconv.AppendInt(dst, v.Int(), 10)
	case rawbson.Double:
		return fmt.Append(dst, v.Float())
	case rawbson.Decimal:
		text, _ := rawbson.DecimalText(v)
		return append(dst, text...)
	case rawbson.Bool:
		return strconv.AppendBool(dst, v.Data[0] != 0)
	case rawbson.Date:
		return time.UnixMilli(v.Int()).UTC().AppendFormat(dst, DateKeyLayout)
	case rawbson.Timestamp:
		return fmt.Appendf(dst, "{%d %d}", uint64(v.Int())>>32, uint32(v.Int()))
	case rawbson.ObjectID:
		return fmt.Appendf(dst, `ObjectID("%x")`, v.Data)
	case rawbson.Binary:
		subtype, data := v.Bytes()
		return fmt.Appendf(dst, "{%d %d}", subtype, data)
	case rawbson.Document, rawbson.Array:
		return appendMembers(dst, v, appendPlain)
	case rawbson.Null:
		return append(dst, "<nil>"...)
	case rawbson.MinKey, rawbson.MaxKey, rawbson.Undefined:
		return append(dst, "{}"...)
	}
	return fmt.Appendf(dst, "{%x}", v.Data)
}

func appendMembers(dst []byte, v rawbson.Value, appendMember func([]byte, rawbson.Value) []byte) []byte {
	if v.Type == rawbson.Document {
		dst = append(dst, "map"...)
	}
	dst = append(dst, '[')
	for name, member, rest, ok := rawbson.Next(rawbson.Elements(v.Data)); ok; name, member, rest, ok = rawbson.Next(rest) {
		if v.Type == rawbson.Document {
			dst = append(append(dst, name...), ':')
		}
		if dst = appendMember(dst, member); len(rest) > 0 {
			dst = append(dst, ' ')
		}
	}
	return append(dst, ']')
}

// AppendTypedText appends the key as {$typed_key} spells it: its kind, a colon and its text, as in number:7 and
// string:7. Two keys that the source tells apart never share it.
func (k Key) AppendTypedText(dst []byte) []byte {
	v := k.Value()
	dst = append(AppendKind(dst, v), ':')
	if v.Type == rawbson.Document || v.Type == rawbson.Array {
		return appendMembers(dst, v, func(dst []byte, member rawbson.Value) []byte {
			text := AppendKey(nil, member).AppendTypedText(nil)
			if bytes.ContainsAny(text, ` "]`) && member.Type != rawbson.Document && member.Type != rawbson.Array {
				return strconv.AppendQuote(dst, string(text))
			}
			return append(dst, text...)
		})
	}
	return k.AppendText(dst)
}

// AppendKind appends the name of the class of types within which values compare, such as number.
func AppendKind(dst []byte, v rawbson.Value) []byte {
	switch v.Type {
	case rawbson.Int32, rawbson.Int64, rawbson.Double, rawbson.Decimal:
		return append(dst, "number"...)
	case rawbson.String, rawbson.Symbol:
		return append(dst, "string"...)
	case rawbson.ObjectID:
		return append(dst, "objectId"...)
	case rawbson.Document:
		return append(dst, "object"...)
	case rawbson.Date:
		return append(dst, "date"...)
	case rawbson.Bool:
		return append(dst, "bool"...)
	case rawbson.Binary:
		subtype, _ := v.Bytes()
		return strconv.AppendUint(append(dst, "binary"...), uint64(subtype), 10)
	}
	return strconv.AppendUint(append(dst, "type"...), uint64(v.Type), 10)
}
