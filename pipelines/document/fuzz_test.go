package document_test

import (
	"bytes"
	"encoding/json"
	"reflect"
	"strings"
	"testing"

	"github.com/datastream-director/datastream/pipelines/document"
	"github.com/datastream-director/datastream/plugins/rawbson"
)

func decoded(text []byte) (object map[string]any, ok bool) {
	return object, json.Unmarshal(text, &object) == nil && object != nil
}

// plain returns the JSON of a body, if its format can read it.
func plain(body []byte, isBSON bool) ([]byte, bool) {
	if !isBSON {
		return body, json.Valid(body)
	}
	text, err := new(rawbson.JSONEncoder).AppendDocument(nil, body)
	return text, err == nil
}

// A malformed body must merely cause no panic. A sound one must end as a map does under the same edits.
func FuzzEditsAgreeWithAMap(f *testing.F) {
	for _, text := range []string{
		`{"a":1,"b":{"a":[true,null,"x\"}"]},"é\n":-1.5e3}`, ` { "a" : "b" , "a" : 2 , "\u0062" : [ ] } `, `{"a.b":{"c":{}},"":0}`,
	} {
		body, _ := document.FromJSON(text).AppendBSON(nil)
		f.Add([]byte(text), false, "a", "b")
		f.Add(body, true, "b", "a.b")
	}
	f.Fuzz(func(t *testing.T, body []byte, isBSON bool, set, removed string) {
		root := document.FromJSON(body)
		if isBSON && rawbson.Size(rawbson.Document, body) == len(body) {
			root = document.FromBSON(rawbson.Value{Type: rawbson.Document, Data: body})
		} else if isBSON || root.Kind() != document.Object {
			return
		}
		var arena document.Arena
		document.Path(set).Get(root).Go()
		document.Path(removed).Remove(&arena, &root)
		setErr := document.Path(set).Set(&arena, &root, document.Text("new"))
		asJSON, jsonErr := root.AppendJSON(nil)
		asBSON, bsonErr := root.AppendBSON(nil)

		text, sound := plain(body, isBSON)
		want, isObject := decoded(text)
		if !sound || !isObject || set == "" || len(text) > document.MaxDepth || strings.ContainsAny(set+" "+removed, ".\uFFFD") {
			return
		}
		delete(want, removed)
		want[set] = "new"
		if got, _ := decoded(asJSON); setErr != nil || jsonErr != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("got %s, %v, %v; want %v", asJSON, setErr, jsonErr, want)
		}
		if bytes.Contains(asJSON, []byte(`\u0000`)) || bytes.Contains(bytes.ToLower(asJSON), []byte(`\ud`)) {
			return // BSON has no zero in a name, and readers differ on half a surrogate pair
		}
		text, _ = plain(asBSON, true)
		if got, _ := decoded(text); bsonErr != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("as BSON it is %s, %v; want %v", text, bsonErr, want)
		}
	})
}
