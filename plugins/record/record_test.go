package record_test

import (
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/datastream-director/datastream/plugins/rawbson"
	"github.com/datastream-director/datastream/plugins/record"
)

func keyOf(t *testing.T, id any) record.Key {
	t.Helper()
	doc, err := bson.Marshal(bson.D{{Key: "_id", Value: id}})
	if err != nil {
		t.Fatal(err)
	}
	value, _ := rawbson.Lookup(doc, "_id")
	return record.AppendKey(nil, value)
}

func TestKeysAreSpelledPlainAndTyped(t *testing.T) {
	for _, c := range []struct {
		id         any
		text, kind string
	}{
		{bson.ObjectID{0xab, 11: 1}, "ab0000000000000000000001", "objectId"},
		{"7", "7", "string"},
		{int32(7), "7", "number"},
		{7.0, "7", "number"},
		{1234567.5, "1.2345675e+06", "number"},
		{1e21, "1e+21", "number"},
		{int64(9007199254740993), "9007199254740993", "number"},
		{true, "true", "bool"},
		{bson.DateTime(1709618828120), "2024-03-05 06:07:08.12 +0000 UTC", "date"},
		{bson.Binary{Subtype: 4, Data: make([]byte, 16)}, "00000000-0000-0000-0000-000000000000", "binary4"},
		{bson.Binary{Data: []byte("hi")}, "aGk=", "binary0"},
		{bson.Timestamp{T: 1700000000, I: 3}, "{1700000000 3}", "type17"},
		{nil, "<nil>", "type10"},
	} {
		key := keyOf(t, c.id)
		if typed := string(key.AppendTypedText(nil)); !key.Valid() || key.String() != c.text || typed != c.kind+":"+c.text {
			t.Errorf("%v: got %s and %s; want %s of kind %s", c.id, key, typed, c.text, c.kind)
		}
	}
}

func TestDocumentKeysKeepTheirOrderAndTypes(t *testing.T) {
	a, b := bson.E{Key: "a", Value: 1}, bson.E{Key: "b", Value: 2}
	if got := keyOf(t, bson.D{b, a}).String(); got != "map[b:2 a:1]" {
		t.Errorf("got %s", got)
	}
	seen := map[string]bool{}
	for _, id := range []bson.D{{a, b}, {b, a}, {{Key: "a", Value: "1"}, b}, {{Key: "a", Value: "1 b:number:2"}}} {
		typed := string(keyOf(t, id).AppendTypedText(nil))
		if seen[typed] {
			t.Errorf("two keys are spelled %s", typed)
		}
		seen[typed] = true
	}
}

func TestAKeyHoldsExactlyOneValue(t *testing.T) {
	key := record.StringKey("a")
	if !record.Key(nil).Valid() || !key.Valid() || key[:len(key)-1].Valid() || append(key, 0).Valid() {
		t.Error("want the empty and the whole key valid, and the cut and the padded one not")
	}
}

// Stored documents carry these keys as their ids, so a change of the hash would duplicate them all.
func TestHashKeysNeverChange(t *testing.T) {
	key := record.AppendHashKey(nil, "a.jsonl", 7, []byte("{}"))
	if key.String() != "86969d413f99047370ba3ecc" || len(key) != record.HashKeySize {
		t.Errorf("got %s", key)
	}
	for _, other := range []record.Key{
		record.AppendHashKey(nil, "b.jsonl", 7, []byte("{}")),
		record.AppendHashKey(nil, "a.jsonl", 8, []byte("{}")),
		record.AppendHashKey(nil, "a.jsonl", 7, []byte("{ }")),
	} {
		if other.String() == key.String() {
			t.Errorf("another place or content has the key %s too", key)
		}
	}
}

func TestAJSONBodyBecomesOneLineAndIsNotChanged(t *testing.T) {
	for body, want := range map[string]string{
		"":                              "null",
		`{"_id":1}`:                     "{}",
		"{\"a\":\n[1.50,\n2]}":          `{"a": [1.50, 2]}`,
		`{"a":{"_id":2},"_id":1,"b":3}`: `{"a":{"_id":2},"b":3}`,
	} {
		r := record.Record{Body: []byte(body)}
		got, err := r.EncodeJSON([]byte("\n"), &rawbson.JSONEncoder{OmitID: true})
		if err != nil || string(got) != "\n"+want || string(r.Body) != body {
			t.Errorf("%q: got %q, %v, with the body now %q", body, got, err, r.Body)
		}
	}
}

func TestOperationsReadBackFromTheirNames(t *testing.T) {
	var got record.Op
	for op := range record.Drop + 1 {
		if err := got.UnmarshalText([]byte(op.String())); err != nil || got != op {
			t.Errorf("%v: got %v, %v", op, got, err)
		}
	}
	if got.UnmarshalText([]byte("upsert")) == nil {
		t.Error("an unknown name was accepted")
	}
}

func TestANamespaceSplitsAtItsFirstDot(t *testing.T) {
	if r := (record.Record{Namespace: "shop.fs.files"}); r.Database() != "shop" || r.Collection() != "fs.files" {
		t.Errorf("got %q and %q", r.Database(), r.Collection())
	}
}
