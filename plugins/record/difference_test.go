package record_test

import (
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/datastream-director/datastream/plugins/record"
)

func TestDifferingFields(t *testing.T) {
	for _, c := range []struct{ a, b, want string }{
		{`{"a":1,"b":{"c":[{"x":1,"y":2}]}}`, `{ "b": {"c": [{"y":2,"x":1}]}, "a": 1 }`, ""},
		{`{"n":1000.0,"s":"é"}`, `{"n":1e3,"s":"\u00e9"}`, ""},
		{`{"n":9007199254740993}`, `{"n":9007199254740992}`, "n"},
		{`{"a":{"b":1,"c":2},"d":null}`, `{"a":{"b":1,"e":2},"f":null}`, "a.c a.e d f"},
		{`{"a":[1,2],"b":[],"c":"1","d":true}`, `{"a":[2,1],"b":{},"c":1,"d":false}`, "a b c d"},
	} {
		if got := strings.Join(record.DifferingFields(gjson.Parse(c.a), gjson.Parse(c.b)), " "); got != c.want {
			t.Errorf("%s and %s differ in %q, not in %q", c.a, c.b, c.want, got)
		}
	}
}
