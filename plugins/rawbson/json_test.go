package rawbson_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"math"
	"strconv"
	"testing"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"pgregory.net/rapid"

	"github.com/datastream-director/datastream/plugins/plugintest/seeded"
	"github.com/datastream-director/datastream/plugins/rawbson"
)

func valueOf(t rapid.TB, v any) rawbson.Value {
	t.Helper()
	doc, err := bson.Marshal(bson.D{{Key: "v", Value: v}})
	value, found := rawbson.Lookup(doc, "v")
	if err != nil || !found {
		t.Fatalf("%v cannot be read back: %v", v, err)
	}
	return value
}

func TestEachTypeHasOneJSONForm(t *testing.T) {
	id := bson.ObjectID{0xab, 11: 1}
	uuid := []byte("\x00\x11\x22\x33\x44\x55\x66\x77\x88\x99\xaa\xbb\xcc\xdd\xee\xff")
	for _, c := range []struct {
		value  any
		want   string
		nulled int
	}{
		{"a\"\\\n\x01<é\xff", "\"a\\\"\\\\\\n\\u0001<é\uFFFD\"", 0},
		{int32(-7), "-7", 0},
		{int64(9007199254740993), "9007199254740993", 0},
		{5.0, "5.0", 0},
		{1e21, "1e+21", 0},
		{bson.A{1, math.Inf(1), math.NaN(), nil, true}, "[1,null,null,null,true]", 2},
		{bson.NewDecimal128(0x7c<<56, 0), "null", 1},
		{id, `"ab0000000000000000000001"`, 0},
		{bson.DateTime(-1), `"1969-12-31T23:59:59.999Z"`, 0},
		{time.Date(12000, 1, 1, 0, 0, 0, 0, time.UTC), "null", 1},
		{time.Date(-1, 12, 31, 0, 0, 0, 0, time.UTC), "null", 1},
		{bson.Binary{Subtype: 4, Data: uuid}, `"00112233-4455-6677-8899-aabbccddeeff"`, 0},
		{bson.Binary{Subtype: 3, Data: uuid[:2]}, `"0011"`, 0},
		{bson.Binary{Subtype: 2, Data: []byte("hi")}, `"aGk="`, 0},
		{bson.Timestamp{T: math.MaxUint32, I: 3}, `{"T":4294967295,"I":3}`, 0},
		{bson.Regex{Pattern: `^\d`, Options: "i"}, `{"Pattern":"^\\d","Options":"i"}`, 0},
		{bson.A{bson.MinKey{}, bson.MaxKey{}, bson.Undefined{}}, "[{},{},{}]", 0},
		{bson.A{bson.JavaScript("f()"), bson.Symbol("s")}, `["f()","s"]`, 0},
		{bson.DBPointer{DB: "d.c", Pointer: id}, `{"DB":"d.c","Pointer":"ab0000000000000000000001"}`, 0},
		{bson.CodeWithScope{Code: "f()", Scope: bson.D{{Key: "a", Value: 1}}}, `{"Code":"f()","Scope":[{"Key":"a","Value":1}]}`, 0},
		{bson.D{{Key: "z", Value: bson.A{}}, {Key: "", Value: bson.D{}}}, `{"z":[],"":{}}`, 0},
	} {
		var e rawbson.JSONEncoder
		if got, err := e.AppendValue(nil, valueOf(t, c.value)); err != nil || string(got) != c.want || e.Nulled != c.nulled {
			t.Errorf("%v: got %s with %d nulled, %v; want %s with %d", c.value, got, e.Nulled, err, c.want, c.nulled)
		}
	}
}

func TestOnlyTheTopLevelIDIsOmitted(t *testing.T) {
	doc := valueOf(t, bson.D{{Key: "_id", Value: 1}, {Key: "in", Value: bson.D{{Key: "_id", Value: 2}}}})
	e := rawbson.JSONEncoder{OmitID: true}
	if got, err := e.AppendDocument(nil, doc.Data); err != nil || string(got) != `{"in":{"_id":2}}` {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestABadDocumentLeavesTheBufferAsItWas(t *testing.T) {
	good := valueOf(t, bson.D{{Key: "text", Value: "hello"}}).Data
	overlong := bytes.Replace(good, []byte{6, 0, 0, 0}, []byte{60, 0, 0, 0}, 1)
	var e rawbson.JSONEncoder
	for _, doc := range [][]byte{nil, good[:len(good)-1], overlong} {
		if got, err := e.AppendDocument([]byte("kept"), doc); !errors.Is(err, rawbson.ErrMalformed) || string(got) != "kept" {
			t.Errorf("%q: got %q, %v", doc, got, err)
		}
	}
	deep := bson.D{}
	for range rawbson.MaxDepth {
		deep = bson.D{{Key: "in", Value: deep}}
	}
	if got, err := e.AppendValue(nil, valueOf(t, deep)); err == nil || got != nil {
		t.Errorf("too deep: got %.20q, %v", got, err)
	}
	if got, err := e.AppendDocument(nil, good); err != nil || string(got) != `{"text":"hello"}` {
		t.Errorf("after errors: got %s, %v", got, err)
	}
}

func TestQuotedTextReadsBack(t *testing.T) {
	seeded.Check(t, 1000, func(t *rapid.T) {
		text := rapid.String().Draw(t, "before") + string(rapid.SliceOf(rapid.Byte()).Draw(t, "bytes")) + rapid.String().Draw(t, "after")
		var got string
		if err := json.Unmarshal(rawbson.AppendQuoted(nil, []byte(text)), &got); err != nil || got != string([]rune(text)) {
			t.Fatalf("got %q, %v", got, err)
		}
	})
}

func TestFloatsReadBackAsFloats(t *testing.T) {
	seeded.Check(t, 1000, func(t *rapid.T) {
		f := rapid.Float64().Draw(t, "f")
		if rapid.Bool().Draw(t, "price") {
			f = float64(rapid.Int64Range(-1e15, 1e15).Draw(t, "hundredths")) / 100
			if got, want := string(rawbson.AppendFloatText(nil, f)), strconv.FormatFloat(f, 'f', -1, 64); got != want && got != want+".0" {
				t.Fatalf("got %s, want %s", got, want)
			}
		}
		text := rawbson.AppendFloatText(nil, f)
		if got, _ := strconv.ParseFloat(string(text), 64); got != f || !json.Valid(text) || !bytes.ContainsAny(text, ".e") {
			t.Fatalf("got %s", text)
		}
	})
}

func TestDecimalsAreSpelledAsTheDriverDoes(t *testing.T) {
	seeded.Check(t, 1000, func(t *rapid.T) {
		d, err := bson.ParseDecimal128(rapid.StringMatching(`-?[0-9]{1,34}E-?[0-9]{1,2}`).Draw(t, "text"))
		if got, finite := rawbson.DecimalText(valueOf(t, d)); err != nil || !finite || got != d.String() {
			t.Fatalf("got %s, %v; want %s", got, err, d)
		}
	})
}

func TestDatesAreSpelledAsTheStandardLibraryDoes(t *testing.T) {
	seeded.Check(t, 1000, func(t *rapid.T) {
		at := time.UnixMilli(rapid.Int64Range(-62167219200000, 253402300799999).Draw(t, "millis")).UTC()
		if got, _ := rawbson.AppendDateText(nil, at.UnixMilli()); string(got) != at.Format("2006-01-02T15:04:05.000Z") {
			t.Fatalf("got %s for %v", got, at)
		}
	})
}
