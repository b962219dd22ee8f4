package address

import (
	"encoding/binary"
	"math"
	"strconv"

	"github.com/datastream-director/datastream/plugins/rawbson"
	"github.com/datastream-director/datastream/plugins/record"
)

// AppendIdentity appends the one key that stands for all that the source holds equal, such as 1 and 1.0.
func AppendIdentity(dst []byte, key record.Key) []byte {
	at := len(dst)
	dst, kind := appendCanonical(append(dst, 0), key.Value())
	dst[at] = byte(kind)
	return dst
}

// appendCanonical appends a value's data, and returns its type.
func appendCanonical(dst []byte, v rawbson.Value) ([]byte, rawbson.Type) {
	switch v.Type {
	case rawbson.Int32, rawbson.Int64:
		return binary.LittleEndian.AppendUint64(dst, uint64(v.Int())), rawbson.Int64
	case rawbson.Double:
		return appendNumber(dst, v.Float())
	case rawbson.Decimal:
		text, _ := rawbson.DecimalText(v)
		if n, err := strconv.ParseInt(text, 10, 64); err == nil {
			return binary.LittleEndian.AppendUint64(dst, uint64(n)), rawbson.Int64
		}
	case rawbson.Symbol:
		return append(dst, v.Data...), rawbson.String
	case rawbson.Document, rawbson.Array:
		start := len(dst)
		dst = append(dst, 0, 0, 0, 0)
		for name, member, rest, ok := rawbson.Next(rawbson.Elements(v.Data)); ok; name, member, rest, ok = rawbson.Next(rest) {
			at, kind := len(dst), rawbson.Type(0)
			dst, kind = appendCanonical(append(append(append(dst, 0), name...), 0), member)
			dst[at] = byte(kind)
		}
		binary.LittleEndian.PutUint32(dst[start:], uint32(len(dst)+1-start))
		return append(dst, 0), v.Type
	}
	return append(dst, v.Data...), v.Type
}

func appendNumber(dst []byte, f float64) ([]byte, rawbson.Type) {
	if f == math.Trunc(f) && f >= math.MinInt64 && f < math.MaxInt64 {
		return binary.LittleEndian.AppendUint64(dst, uint64(int64(f))), rawbson.Int64
	}
	return binary.LittleEndian.AppendUint64(dst, math.Float64bits(f)), rawbson.Double
}

// textOfIdentity returns the text of a key that is text.
func textOfIdentity(identity record.Key) (text []byte, isText bool) {
	if identity.Value().Type != rawbson.String {
		return nil, false
	}
	return identity.AppendText(nil), true
}
