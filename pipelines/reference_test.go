package pipelines_test

import (
	"cmp"
	_ "embed"
	"os"
	"strings"
	"testing"
	"text/template"

	"github.com/datastream-director/datastream/pipelines"
	"github.com/datastream-director/datastream/pipelines/processors"
	"github.com/datastream-director/datastream/plugins/record"
	"github.com/datastream-director/datastream/plugins/settings"
)

//go:generate env UPDATE=1 go test -run TestReferenceIsCurrent .

//go:embed testdata/processors.md.tmpl
var referenceTemplate string

func TestReferenceIsCurrent(t *testing.T) {
	const path = "../docs/reference/processors.md"
	page := template.Must(template.New("").Delims("<<", ">>").Funcs(template.FuncMap{
		"table": settings.Table, "keys": settings.Keys, "common": processors.CommonSchema,
		"lines": func(text string) []string { return strings.Split(cmp.Or(text, "nothing"), "\n") },
	}).Parse(referenceTemplate))
	var want strings.Builder
	if err := page.Execute(&want, processors.Table()); err != nil {
		t.Fatal(err)
	}
	if os.Getenv("UPDATE") == "1" {
		if err := os.WriteFile(path, []byte(want.String()), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if got, err := os.ReadFile(path); err != nil || string(got) != want.String() {
		t.Errorf("%s is stale; run UPDATE=1 go test ./pipelines", path)
	}
}

func TestReferenceExamples(t *testing.T) {
	for _, d := range processors.Table() {
		chain := libraryOf(t, "- name: example\n  processors:\n  - "+d.Name+": "+d.Example.Settings).Chain([]string{"example"}, "")
		if got, want := outcome(chain, update(t, record.JSON, d.Example.Input)), cmp.Or(d.Example.Output, "excluded"); got != want {
			t.Errorf("%s\n got %s\nwant %s", d.Name, got, want)
		}
	}
}

func TestEverySettingIsDocumented(t *testing.T) {
	for name, schema := range pipelines.Definitions() {
		if fields := settings.Undocumented(schema); fields != nil {
			t.Errorf("%s: %v have no description", name, fields)
		}
	}
}
