package settings_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"gopkg.in/yaml.v3"

	"github.com/datastream-director/datastream/plugins/settings"
)

type sample struct {
	Name     string            `json:"name" required:"true" doc:"What it is called. Any text."`
	Mode     string            `json:"mode" default:"fast" enum:"fast,safe" doc:"How it works."`
	Workers  int               `json:"workers" default:"2" min:"1" max:"8" doc:"How many work."`
	Verbose  bool              `json:"verbose" doc:"Says more."`
	Hosts    []string          `json:"hosts" min:"1" doc:"Where it connects."`
	Timeout  settings.Duration `json:"timeout" doc:"How long it waits."`
	Limit    settings.Size     `json:"limit" doc:"How much it holds."`
	Password settings.Secret   `json:"password" doc:"Lets it in."`
	Retry    struct {
		Times int `json:"times" default:"3"`
	} `json:"retry" doc:"What follows a failure."`
}

func TestDefaultsAreFilledInAtAnyDepth(t *testing.T) {
	got, problems := settings.Parse[sample]("name: a\nworkers:")
	if problems != nil || got.Mode != "fast" || got.Workers != 2 || got.Retry.Times != 3 {
		t.Errorf("got %+v, %v", got, problems)
	}
}

func TestOrdinaryVariationsAreUnderstood(t *testing.T) {
	got, problems := settings.Parse[sample](`{name: 007, mode: SAFE, workers: "4", verbose: yes, hosts: one, timeout: 1d2h, limit: 2KiB}`)
	if problems != nil || got.Name != "007" || got.Mode != "safe" || got.Workers != 4 || !got.Verbose ||
		!slices.Equal(got.Hosts, []string{"one"}) || got.Timeout.Duration != 26*time.Hour || got.Limit != 2048 {
		t.Errorf("got %+v, %v", got, problems)
	}
}

func TestEachFaultNamesItsFieldAndARemedy(t *testing.T) {
	for text, want := range map[string]string{
		"{}":                             `"name" is missing; add it (What it is called)`,
		"{naem: a}":                      `naem: unknown field "naem"; did you mean "name"?`,
		"{name: {a}}":                    "name: name is a mapping; write a single value, in quotes if it starts with {",
		"{name: a, mode: save}":          `mode: mode "save" is not allowed; did you mean "safe"?`,
		"{name: a, workers: 0}":          "is too small; use 1 or more",
		"{name: a, workers: 9}":          "is too large; use 8 or less",
		"{name: a, verbose: maybe}":      "write true or false",
		"{name: a, hosts: []}":           "list at least 1",
		"{name: a, hosts: [a, [b]]}":     "hosts.1: an item of hosts is a list",
		"{name: a, timeout: -1s}":        "is not a duration",
		"{name: a, limit: much}":         "is not a size",
		"{name: a, retry: 3}":            "write it as keys and values",
		"{name: a, retry: {times: 1.5}}": "retry.times: times \"1.5\" is not a whole number",
	} {
		if _, problems := settings.Parse[sample](text); len(problems) != 1 || !strings.Contains(problems[0].String(), want) {
			t.Errorf("%s: got %v, want only %q", text, problems, want)
		}
	}
}

func TestAllFaultsComeInOneRun(t *testing.T) {
	if _, problems := settings.Parse[sample]("{workers: x, colour: red}"); len(problems) != 3 {
		t.Errorf("got %v", problems)
	}
}

func TestRelativePathsStartAtTheConfig(t *testing.T) {
	var document yaml.Node
	if err := yaml.Unmarshal([]byte(`paths: [a, /b, "-"]`), &document); err != nil {
		t.Fatal(err)
	}
	schema := settings.SchemaOf[struct{ Paths []settings.Path }]()
	got, problems := (&settings.Conformer{Dir: "/config"}).Conform(document.Content[0], schema)
	if problems != nil || string(got) != `{"paths":["/config/a","/b","-"]}` {
		t.Errorf("got %s, %v", got, problems)
	}
}

func TestASecretPrintsAsAMask(t *testing.T) {
	s := sample{Password: "open sesame"}
	if text := fmt.Sprintf("%v %+v %#v %s", s, s, s, s.Password.LogValue()); strings.Contains(text, "sesame") {
		t.Error(text)
	}
}

func TestWarningsAreNoError(t *testing.T) {
	var inner, outer settings.Problems
	if inner.Warn("a", "doubtful"); inner.Err() != nil {
		t.Error(inner.Err())
	}
	inner.Add("b", "wrong")
	if outer.Nest("tls", inner); fmt.Sprint(outer.Err()) != "tls.b: wrong" {
		t.Error(outer.Err())
	}
}

func TestTheReferenceComesFromTheStruct(t *testing.T) {
	schema := settings.SchemaOf[sample]()
	for _, row := range []string{"| `name` | string | required |", "| `mode` | `fast`, `safe` | `fast` |", "| `retry.times` | integer | `3` |"} {
		if table := settings.Table(schema); !strings.Contains(table, row) {
			t.Errorf("%s is missing from\n%s", row, table)
		}
	}
	if got := settings.Undocumented(schema); !slices.Equal(got, []string{"retry.times"}) {
		t.Errorf("undocumented: %v", got)
	}
}
