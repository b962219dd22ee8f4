package config

import (
	"encoding/json"
	"regexp"
	"strings"
	"testing"
)

// namesFiles finds what would have the loader read other files than the one that it is given.
var namesFiles = regexp.MustCompile(`\$file|_dir|path`)

func FuzzAConfigIsLoadedOrItsProblemsArePlaced(f *testing.F) {
	f.Add([]byte("director: {lease: 1d, listen: ':1', log: {max_size: 1MB}, token: \"${TOKEN:-${NONE:-x}}\"}\nx-a: &a {name: in, type: file}\ninputs: [*a, {<<: *a, name: b}]\n"))
	f.Add([]byte("pipelines:\n  - name: p\n    processors:\n      - set: {field: a, expr: 'b +'}\n      - drop:\n          if: |\n            a ==\n             = 1\n      - pipeline: {name: p}\n"))
	f.Add([]byte("\uFEFFroutes: {name: r, inputs: in, targets: [out], if: $op == 1}\r\n---\r\ntests: {name: t, input: in, records: {body: {a: 1}}, expect: {out: []}}\r\n"))
	f.Add([]byte("\xff\xfea\x00:\x00 \x00[\x00"))
	f.Fuzz(func(t *testing.T, text []byte) {
		if text == nil || namesFiles.Match(text) {
			return
		}
		cfg, problems := Load(t.Context(), "director.yaml", Options{Text: text, NoSecrets: true})
		for _, p := range problems {
			if p.File != "director.yaml" || p.Message == "" || p.Line > len(text)+1 || strings.Count(p.Excerpt(), "\n") > 2 {
				t.Fatalf("%#v has no sound place", p)
			}
		}
		if problems.Err() == nil && !json.Valid(cfg.Masked()) {
			t.Fatalf("%s is not JSON", cfg.Masked())
		}
	})
}

func FuzzEscapedTextStandsForItself(f *testing.F) {
	f.Add("a ${B} $${C} $$$secret{d} $file{ }")
	f.Fuzz(func(t *testing.T, text string) {
		if got, err := new(loader).resolve(Escape(text), nil); got != text || err != nil {
			t.Fatalf("%q became %q, %v", Escape(text), got, err)
		}
	})
}
