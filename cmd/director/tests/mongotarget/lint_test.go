package mongotarget

import (
	"regexp"
	"strings"
	"testing"
)

func TestLintRefusals(t *testing.T) {
	t.Parallel()
	const (
		uri      = "uri: 'mongodb://127.0.0.1:1', "
		database = uri + "database: d, "
		named    = database + "collection: 'c{site}', "
		fallback = named + "collection_missing_field: fallback, "
	)
	cases := [][2]string{
		{"database: d, collection: c", `"uri" is missing`},
		{"uri: 'localhost:27017', database: d, collection: c", "uri is not a MongoDB connection string"},
		{"uri: 'mongodb://127.0.0.1:1/?w=0', database: d, collection: c", "uri has w=0"},
		{named + "password: not-shown", "password needs a user name"},
		{uri + "collection: c", `"database" is missing`},
		{uri + "collection: c, database: ''", "database is empty"},
		{uri + "collection: c, database: 'a b'", `database "a b" holds a character`},
		{uri + "collection: c, database: 'a.{b}'", `database "a.{b}" holds a character`},
		{uri + "collection: c, database: " + strings.Repeat("d", 64), "database has 64 bytes"},
		{database, `"collection" is missing`},
		{database + "collection: ''", "collection is empty"},
		{database + "collection: 'a{b'", `"{" has no "}"`},
		{database + "collection: 'a}b'", `"}" has no "{"`},
		{database + "collection: 'a{}'", "{} names no field"},
		{database + "collection: 'a$b'", "has a $ or NUL outside braces"},
		{database + `collection: "a\0b"`, "has a $ or NUL outside braces"},
		{database + "collection: .a", `collection ".a" starts with`},
		{database + "collection: 'system.{a}'", `collection "system.{a}" starts with`},
		{database + "collection: " + strings.Repeat("c", 254), "collection is too long"},
		{named + "collection_missing_field: skip", `collection_missing_field "skip" is not allowed`},
		{fallback, "add collection_fallback"},
		{fallback + "collection_fallback: '{a}'", `collection_fallback "{a}" is not a plain name`},
		{fallback + "collection_fallback: 'a$'", `collection_fallback "a$" is not a plain name`},
		{fallback + "collection_fallback: system.a", `collection_fallback "system.a" starts with`},
		{named + "collection_default_value: 'a$'", `collection_default_value "a$" cannot be`},
		{named + "timeseries: {status: true, granularity: days}", `granularity "days" is not allowed`},
		{named + "timeseries: {status: true, meta_field: '@timestamp'}", "meta_field and time_field are both"},
		{named + "timeseries: {status: true, time_field: _id}", "time_field cannot be _id"},
		{named + "timeseries: {status: true, meta_field: a.b}", `meta_field "a.b" is not a plain`},
		{named + "timeseries: {status: true, time_field: $t}", `time_field "$t" is not a plain`},
		{named + "timeseries: {status: true, expire_after_seconds: -1}", `expire_after_seconds "-1" is too small`},
		{named + "timeseries: {status: true}, mode: merge", "cannot be merged into"},
		{named + "mode: history, id: '{a}'", "remove id"},
		{named + "timeout: 0", `timeout "0" is too small`},
		{named + "tls: {cert_name: client.pem}", "needs both cert_name and key_name"},
	}
	s := newScene(t)
	s.lines(`{}`)
	for _, c := range cases {
		s.configure(fileInput, c[0])
		// A refusal gives its place, then what is wrong, then what to do.
		want := regexp.MustCompile(`director\.yaml:\d+:\d+: .*` + regexp.QuoteMeta(c[1]))
		if output := s.Run(exitInvalid, "lint").Output(); !want.MatchString(output) || !strings.Contains(output, "; ") || strings.Contains(output, "not-shown") {
			t.Errorf("%s: got %s, want %s", c[0], output, c[1])
		}
	}
}

func TestLintRefusesATargetThatFeedsItsInput(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	source := s.source("c").Database().Name()
	s.mirror("collection: copy")
	s.Run(exitOK, "lint")
	s.mirror("collection: c, database: " + source)
	if output := s.Run(exitInvalid, "lint").Output(); !strings.Contains(output, "which its own input") {
		t.Errorf("got %s", output)
	}
}
