package rawbson_test

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"math"
	"slices"
	"strconv"
	"testing"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/datastream-director/datastream/plugins/rawbson"
)

// tokensOf lists the JSON tokens of a value as the driver reads it. It reports false if the driver refuses the
// value, or it holds a type whose form is ours alone.
func tokensOf(v bson.RawValue) (tokens []json.Token, ok bool) {
	if v.Validate() != nil {
		return nil, false
	}
	if v.Type == bson.TypeEmbeddedDocument || v.Type == bson.TypeArray {
		elements, err := bson.Raw(v.Value).Elements()
		brackets := map[bool]string{true: "[]", false: "{}"}[v.Type == bson.TypeArray]
		tokens = append(tokens, json.Delim(brackets[0]))
		for _, e := range elements {
			if v.Type != bson.TypeArray {
				tokens = append(tokens, string([]rune(e.Key())))
			}
			inner, ok := tokensOf(e.Value())
			if tokens = append(tokens, inner...); !ok {
				return nil, false
			}
		}
		return append(tokens, json.Delim(brackets[1])), err == nil && bson.Raw(v.Value).Validate() == nil
	}
	var decoded any
	if v.Unmarshal(&decoded) != nil {
		return nil, false
	}
	switch x := decoded.(type) {
	case nil, bool:
		return []json.Token{x}, true
	case string:
		return []json.Token{string([]rune(x))}, true
	case int32, int64:
		return []json.Token{json.Number(strconv.FormatInt(v.AsInt64(), 10))}, true
	case float64:
		return []json.Token{x}, !math.IsNaN(x) && !math.IsInf(x, 0)
	case bson.Decimal128:
		return []json.Token{json.Number(x.String())}, !x.IsNaN() && x.IsInf() == 0
	case bson.ObjectID:
		return []json.Token{x.Hex()}, true
	case bson.DateTime:
		return []json.Token{x.Time().UTC().Format("2006-01-02T15:04:05.000Z")}, rawbson.DateHasText(int64(x))
	case bson.Binary:
		return []json.Token{base64.StdEncoding.EncodeToString(x.Data)}, x.Subtype == 0
	}
	return nil, false
}

// driverTokens takes a panic of the driver's, which trusts some lengths, for a refusal.
func driverTokens(doc []byte) (tokens []json.Token, ok bool) {
	defer func() { ok = recover() == nil && ok }()
	return tokensOf(bson.RawValue{Type: bson.TypeEmbeddedDocument, Value: doc})
}

func FuzzJSONAgreesWithTheDriver(f *testing.F) {
	for _, v := range []any{
		"a\"\\\n\x01é\xff and a longer run", int32(-7), int64(1 << 53), 5.75, 1e21, nil, true, bson.ObjectID{1}, time.UnixMilli(-1),
		bson.NewDecimal128(0x303c<<48, 150), []byte("hi"), bson.Binary{Subtype: 4, Data: make([]byte, 16)}, bson.Timestamp{T: 1},
		bson.Regex{Pattern: "a"}, bson.DBPointer{DB: "d"}, bson.CodeWithScope{Code: "f", Scope: bson.D{{Key: "a", Value: 1}}},
		bson.A{1, bson.D{{Key: "é\"", Value: bson.A{}}}},
	} {
		f.Add(valueOf(f, bson.D{{Key: "_id", Value: 1}, {Key: "v", Value: v}}).Data)
	}
	f.Fuzz(func(t *testing.T, doc []byte) {
		got, err := new(rawbson.JSONEncoder).AppendDocument(nil, doc)
		if err == nil && !json.Valid(got) {
			t.Fatalf("%q is not JSON", got)
		}
		want, known := driverTokens(doc)
		if !known || rawbson.Size(rawbson.Document, doc) != len(doc) || len(want) > rawbson.MaxDepth {
			return
		}
		decoder := json.NewDecoder(bytes.NewReader(got))
		decoder.UseNumber()
		if slices.ContainsFunc(want, func(wanted json.Token) bool {
			token, _ := decoder.Token()
			if number, ok := token.(json.Number); ok && number != wanted {
				token, _ = number.Float64()
			}
			return token != wanted
		}) || err != nil {
			t.Fatalf("got %s, %v; want %q", got, err, want)
		}
	})
}
