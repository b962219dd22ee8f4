package mongodb

import (
	"bytes"
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"pgregory.net/rapid"

	"github.com/datastream-director/datastream/plugins/plugintest/seeded"
)

func drawText(t *rapid.T) string {
	pieces := []string{
		"a", "name", "a longer run of plain text", " ", "$", ".", "é", "語", "😀", "\xff", "/", "{", "]", ",", ":",
		`\"`, `\\`, `\/`, `\b`, `\f`, `\n`, `\r`, `\t`, `\u0041`, `\u00E9`, `\u0024`, `\ud83d\ude00`, `\ud83d`, `\ude00`,
	}
	text := strings.Join(rapid.SliceOfN(rapid.SampledFrom(pieces), 0, 6).Draw(t, "text"), "")
	if rapid.IntRange(0, 60).Draw(t, "NUL") == 33 {
		text += `\u0000`
	}
	return `"` + text + `"`
}

func drawScalar(t *rapid.T) string {
	switch rapid.IntRange(0, 7).Draw(t, "kind") {
	case 0:
		return drawText(t)
	case 1:
		return strconv.FormatInt(rapid.Int64().Draw(t, "integer"), 10)
	case 2:
		return rapid.StringMatching(`-?(0|[1-9][0-9]{0,21})(\.[0-9]{1,19})?([eE][+-]?[0-9]{1,2})?`).Draw(t, "number")
	case 3:
		return rapid.SampledFrom([]string{
			"true", "false", "null", "-0", "-0.0", "2147483647", "2147483648", "-2147483648", "-2147483649",
			"9223372036854775807", "9223372036854775808", "-9223372036854775808", "1e999", "1e-999",
		}).Draw(t, "edge")
	case 4:
		return `{"$oid":"` + rapid.StringMatching(`[0-9a-fA-F]{24}|[0-9a-f]{24}|[0-9a-g]{22,26}`).Draw(t, "oid") + `"}`
	case 5:
		at := time.Unix(rapid.Int64Range(-6e10, 25e10).Draw(t, "seconds"), rapid.Int64Range(0, 1e9-1).Draw(t, "nanoseconds"))
		zone := time.FixedZone("", 1800*rapid.IntRange(-20, 20).Draw(t, "zone"))
		layout := rapid.SampledFrom([]string{time.RFC3339, time.RFC3339Nano, "2006-01-02T15:04:05.000Z0700"}).Draw(t, "layout")
		return `{ "$date" : "` + at.In(zone).Format(layout) + `" }`
	}
	return rapid.SampledFrom([]string{
		`{"$numberInt":"7"}`, `{"$numberLong":"7"}`, `{"$numberDouble":"-Infinity"}`, `{"$numberDecimal":"1.10"}`,
		`{"$date":{"$numberLong":"-5"}}`, `{"$date":1700000000000}`, `{"\u0024date":"2026-01-02T03:04:05\u005a"}`,
		`{"$binary":{"base64":"AQID","subType":"80"}}`, `{"$binary":"AQID","$type":"00"}`,
		`{"$uuid":"00112233-4455-6677-8899-aabbccddeeff"}`, `{"$timestamp":{"t":5,"i":6}}`,
		`{"$regularExpression":{"pattern":"^a","options":"mi"}}`, `{"$symbol":"s"}`, `{"$code":"f()"}`,
		`{"$code":"f()","$scope":{"x":{"$numberLong":"1"}}}`, `{"$minKey":1}`, `{"$maxKey":1}`, `{"$undefined":true}`,
		`{"$dbPointer":{"$ref":"c","$id":{"$oid":"0123456789abcdef01234567"}}}`, `{"$ref":"c","$id":1}`,
		`{"$gt":1}`, `{"$regex":"a","$options":""}`, `{"a":1,"$date":"text"}`, `{"$date":"soon"}`, `{"$numberLong":7}`,
		`{"$oid":"0123456789abcdef01234567","more":1}`,
	}).Draw(t, "extended")
}

func drawContainer(t *rapid.T, object bool, depth int) string {
	space := func() string { return rapid.SampledFrom([]string{"", "", " ", "\n\t\r "}).Draw(t, "space") }
	members := make([]string, rapid.IntRange(0, 12-3*depth).Draw(t, "members"))
	for i := range members {
		if object {
			members[i] = space() + drawText(t) + space() + ":"
		}
		if shape := rapid.IntRange(0, 7).Draw(t, "shape"); shape > 5 {
			members[i] += space() + drawContainer(t, shape == 6, depth+1) + space()
		} else {
			members[i] += space() + drawScalar(t) + space()
		}
	}
	if object {
		return "{" + strings.Join(members, ",") + space() + "}"
	}
	return "[" + strings.Join(members, ",") + space() + "]"
}

func TestConverterAgreesWithTheDriver(t *testing.T) {
	accepted := 0
	seeded.Check(t, 3000, func(t *rapid.T) {
		text := []byte(drawContainer(t, true, 0))
		var want bson.Raw
		wantErr := bson.UnmarshalExtJSON(text, false, &want)
		got, err := appendBSON([]byte("kept"), text)
		if (err == nil) != (wantErr == nil) {
			t.Fatalf("%s: got the error %v, and the driver %v", text, err, wantErr)
		}
		if err == nil {
			accepted++
		} else {
			want = nil
		}
		if !bytes.Equal(got, append([]byte("kept"), want...)) {
			t.Fatalf("%s:\n got %x\nwant %x", text, got[4:], []byte(want))
		}
	})
	if accepted < 30 {
		t.Errorf("only %d cases were valid, which compares too little", accepted)
	}
}

func TestConverterRefusesEveryTruncation(t *testing.T) {
	seeded.Check(t, 3000, func(t *rapid.T) {
		text := drawContainer(t, true, 1)
		text = text[:rapid.IntRange(0, len(text)-1).Draw(t, "length")]
		if _, err := appendBSON(nil, []byte(text)); err == nil {
			t.Fatalf("accepted %s", text)
		}
	})
}

func TestConverterExplainsBadRecords(t *testing.T) {
	for text, want := range map[string]string{
		`[1]`:                    "not a JSON object",
		`"text"`:                 "not a JSON object",
		``:                       "not a JSON object",
		`{"a":1}{"a":2}`:         "the end of the record at byte 7",
		`{"a":1,}`:               "a name in quotes at byte 7",
		`{"a":01}`:               "a comma or }",
		`{"a":[1,]}`:             "a value at byte 8",
		`{"a":tru}`:              "a value at byte 5",
		`{"a" 1}`:                "a colon",
		`{"a":"\x"}`:             "an escape",
		`{"a":1e999}`:            "too large for a double",
		`{"a\u0000b":1}`:         "holds a NUL",
		`{"a":{"$oid":"short"}}`: "not valid Extended JSON",
		`{"a":` + strings.Repeat("[", 500) + strings.Repeat("]", 500) + `}`: "more than 180 levels",
	} {
		if _, err := appendBSON(nil, []byte(text)); err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "; ") {
			t.Errorf("%.40s: got %v, want %q and a remedy", text, err, want)
		}
	}
}

func logLine(n int) []byte {
	return fmt.Appendf(nil, `{"@timestamp":{"$date":"2026-03-04T05:06:07.089Z"},"trace":{"$oid":"0123456789abcdef01234567"},`+
		`"host":{"name":"web-%d","ip":["10.0.0.1","10.0.0.2"]},"status":200,"bytes":7000000000,"seconds":0.0123,"ok":true,`+
		`"message":"GET /caf\u00e9?q=\"lamp\" answered from the cache after a short wait","user":null}`, n)
}

func BenchmarkConverter(b *testing.B) {
	line := logLine(1)
	b.SetBytes(int64(len(line)))
	b.ReportAllocs()
	var doc []byte
	for b.Loop() {
		doc, _ = appendBSON(doc[:0], line)
	}
}
