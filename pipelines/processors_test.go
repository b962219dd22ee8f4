package pipelines_test

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"strings"
	"testing"

	"github.com/datastream-director/datastream/plugins/record"
)

// What OpenSearch also has is compared with it in cmd/director/tests/ingest. These are the rest.

func TestWritingFields(t *testing.T) {
	checkSteps(t, []stepCase{
		{`set: {field: b, copy_from: a}, set: {field: b.x, value: 2}`, `{"a":{"x":1}}`, `{"a":{"x":1},"b":{"x":2}}`},
		{`set: {field: a.x, value: 2}, set: {field: a.self, copy_from: $doc}`, `{"a":{}}`, `{"a":{"x":2,"self":{"a":{"x":2}}}}`},
		{`set: {field: $doc, copy_from: a}`, `{"a":{"x":1}}`, `{"x":1}`},
		{`set: {field: $doc, copy_from: a}`, `{"a":1}`, `...give it an object`},
		{`set: {field: b, copy_from: a}`, `{}`, `...field "a" is missing`},
		{`set: {field: b, copy_from: a, ignore_empty_value: true}`, `{}`, `{}`},
		{`set: {field: a, value: null}`, `{"a":1}`, `{"a":null}`},
		{`set: {field: a.b, value: 2}`, `{"a.b":1}`, `{"a.b":2}`},
		{`set: {field: "{{a}}", value: 2}`, `{"a":"$meta.x"}`, `{"a":"$meta.x","$meta":{"x":2}}`},
		{`set: {field: "{{a}}", value: 2}`, `{}`, `...has an empty part`},
		{`append: {field: a, expr: '[b, "", 2]', ignore_empty_values: true}`, `{"a":[1]}`, `{"a":[1,2]}`},
		{`append: {field: a, copy_from: a}`, `{"a":[1]}`, `{"a":[1,1]}`},
		{`rename: {field: a, target_field: b, override: true}`, `{"b":1,"a":2,"c":3}`, `{"b":2,"c":3}`},
		{`rename: {field: a.b, target_field: a, override: true}`, `{"a":{"b":{"b":1}}}`, `{"a":{"b":1}}`},
		{`remove: {field: a}`, `{"a":1,"b":2,"a":3}`, `{"b":2}`},
		{`set: {field: b, value: 0}, set: {field: a, value: 4}`, `{"a":1,"a":2,"b":2,"axa":5,"aya":6,"a":3}`, `{"a":4,"b":0,"axa":5,"aya":6}`},
		{`remove: {field: aya}, remove: {field: é}`, `{"axa":5,"aya":6,"\u00e9":7}`, `{"axa":5}`},
		{`remove: {keep: [b]}`, `{"a":1,"b":2}`, `{"b":2}`},
		{`dot_expander: {field: a.b, override: true}`, `{"a.b":1,"a":{"b":2}}`, `{"a":{"b":1}}`},
		{`json: {field: f, add_to_root: true, add_to_root_conflict_strategy: merge}, remove: {field: f}`,
			`{"a":{"x":1,"y":1},"f":"{\"a\":{\"y\":2}}"}`, `{"a":{"x":1,"y":2}}`},
		{`json: {field: f, allow_duplicate_keys: true}`, `{"f":"{\"a\":1,\"a\":2}"}`, `{"f":{"a":2}}`},
		{`foreach: {field: f, processor: {gsub: {field: _ingest._key, pattern: _.*, replacement: ""}}}`, `{"f":{"a_x":1,"_b":2}}`, `{"f":{"a":1}}`},
		{`foreach: {field: f, processor: {foreach: {field: _ingest._value, processor: {trim: {field: _ingest._value}}}}}`, `{"f":[[" a"]]}`, `{"f":[["a"]]}`},
		{`date: {field: f, formats: "MMM d HH:mm z", target_field: f}`, `{"f":"Jul 4 09:05 PDT"}`, `{"f":"2026-07-04T16:05:00.000Z"}`},
		{`date: {field: f, formats: "yyyy-DDD VV", target_field: f}`, `{"f":"2024-366 Asia/Tokyo"}`, `{"f":"2024-12-30T15:00:00.000Z"}`},
		{`date: {field: f, formats: UNIX_MS}`, `{"f":9007199254740993}`, `...has none of the formats`},
		{`grok: {field: f, patterns: "%{COMMONAPACHELOG}"}, keep: {field: [source, http.response.status_code]}`,
			`{"f":"10.0.0.7 - - [04/Jul/2026:09:05:06 +0200] \"GET / HTTP/1.1\" 404 -"}`,
			`{"source":{"address":"10.0.0.7"},"http":{"response":{"status_code":404}}}`},
	})
}

func TestKeepAndFlatten(t *testing.T) {
	checkSteps(t, []stepCase{
		{`keep: {field: [c, a.x, z]}`, `{"a":{"x":1,"y":2},"a.x.q":3,"a.y":4,"b":5,"c":null}`, `{"a":{"x":1},"a.x.q":3,"c":null}`},
		{`keep: {field: a.x}`, `{"a":[{"x":1,"y":2},3,[{"y":4}]]}`, `{"a":[{"x":1},[{}]]}`},
		{`keep: {field: [a.x, a]}`, `{"a":{"x":1,"y":2}}`, `{"a":{"x":1,"y":2}}`},
		{`flatten: {}`, `{"a":{"b":{},"c":[{"d":{"e":1}}]},"f":null}`, `{"a.b":{},"a.c":[{"d":{"e":1}}],"f":null}`},
		{`flatten: {field: a, target_field: b}`, `{"a":{"x":{"y":1}}}`, `{"a":{"x":{"y":1}},"b":{"x.y":1}}`},
		{`flatten: {}`, `{"a.b":1,"a":{"b":2}}`, `...would get one name`},
		{`flatten: {field: a}`, `{"a":1}`, `...is a number, not an object`},
		{`unwind: {field: a}`, `{"a":1}`, `...is a number, not an array`},
		{`unwind: {field: a}`, `{}`, `...field "a" is missing`},
		{`unwind: {field: a, ignore_missing: true}`, `{"b":1}`, `{"b":1}`},
	})
}

func TestMask(t *testing.T) {
	mac := hmac.New(sha256.New, []byte("key"))
	mac.Write([]byte("42"))
	hashed := hex.EncodeToString(mac.Sum(nil))
	checkSteps(t, []stepCase{
		{`mask: {field: [a, b], key: key}`, `{"a":42,"b":"42"}`, `{"a":"` + hashed + `","b":"` + hashed + `"}`},
		{`mask: {field: a, replacement: x}`, `{"a":{"b":[1,null],"c":true},"d":1}`, `{"a":{"b":["x",null],"c":"x"},"d":1}`},
		{`mask: {field: a.b, replacement: x}`, `{"a":[{"b":1},{"c":2}],"a.b":3,"a.b.c":4}`, `{"a":[{"b":"x"},{"c":2}],"a.b":"x","a.b.c":"x"}`},
		{`mask: {field: [z, a]}`, `{"a":1}`, `...field "z" is missing`},
		{`mask: {field: [z, a], ignore_failure: true}`, `{"a":1}`, `{"a":"******"}`},
		{`mask: {field: z, ignore_missing: true}`, `{"a":1}`, `{"a":1}`},
	})
}

func TestFingerprint(t *testing.T) {
	sum := sha256.Sum256([]byte("salt" + "\x00x\x00\x07\x00\x00\x00" + "\x00y\x00\x01\x00\x00t" + "\x00\x00\x00\x00\x00\x00\x00\xf8\x3f"))
	want := `{"fingerprint":"` + base64.StdEncoding.EncodeToString(sum[:]) + `"}`
	checkSteps(t, []stepCase{
		{`fingerprint: {fields: [b, a], method: SHA-256, salt: salt}, keep: {field: fingerprint}`, `{"a":{"y":[true,null,"t"],"x":7},"b":1.5}`, want},
		{`fingerprint: {fields: [a, b]}`, `{"a":1}`, `...field "b" is missing`},
		{`fingerprint: {fields: [a], ignore_missing: true}`, `{"a":null}`, `{"a":null}`},
	})
}

func TestURIParts(t *testing.T) {
	const step = `uri_parts: {field: f, remove_if_successful: true, keep_original: false}`
	checkSteps(t, []stepCase{
		{step, `{"f":"ftp://me:pw@[::1]/a%20b.d/c?q=%C3%A9+x"}`,
			`{"url":{"scheme":"ftp","domain":"[::1]","path":"/a b.d/c","query":"q=é+x","user_info":"me:pw","username":"me","password":"pw"}}`},
		{step, `{"f":"mailto:me@example.com"}`, `{"url":{"scheme":"mailto"}}`},
		{step, `{"f":"http://a b/"}`, `...is not a URI`},
		{`uri_parts: {field: f, target_field: f}`, `{"f":"/a.js"}`, `{"f":{"path":"/a.js","extension":"js","original":"/a.js"}}`},
	})
}

func TestMovedValuesKeepTheirTypeAndDigits(t *testing.T) {
	chain := chainOf(t, `rename: {field: a, target_field: b}, set: {field: c, expr: "b[0]"}, lowercase: {field: c, ignore_failure: true}`)
	for format, values := range map[record.Format][]string{
		record.JSON: {`1.50`, `1E+400`, `123456789012345678901234567890`, `"\u00e9"`},
		record.BSON: {`{"$oid":"0123456789abcdef01234567"}`, `{"$numberLong":"1"}`, `{"$numberDecimal":"1.50"}`, `{"$timestamp":{"t":1,"i":2}}`, `{"$numberDouble":"NaN"}`},
	} {
		for _, v := range values {
			records, _, err := process(chain, update(t, format, strings.ReplaceAll(`{"z":V,"a":[V]}`, "V", v)))
			if want := update(t, format, strings.ReplaceAll(`{"z":V,"b":[V],"c":V}`, "V", v)); err != nil || !bytes.Equal(records[0].Body, want.Body) {
				t.Errorf("%s: %v, %v", v, records, err)
			}
		}
	}
}
