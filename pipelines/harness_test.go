package pipelines_test

import (
	"encoding/json"
	"strings"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/datastream-director/datastream/pipelines"
	"github.com/datastream-director/datastream/plugins/record"
	"github.com/datastream-director/datastream/plugins/settings"
)

// tester is what testing.T, testing.B and rapid.T share.
type tester interface {
	Helper()
	Fatalf(format string, args ...any)
}

// compile reads a YAML list of pipelines, as a config would.
func compile(t tester, text string) (*pipelines.Library, settings.Problems) {
	t.Helper()
	schema := settings.SchemaOf[[]pipelines.Spec]()
	schema.Definitions = pipelines.Definitions()
	conformed, problems := settings.ConformText(text, schema)
	var specs []pipelines.Spec
	if err := json.Unmarshal(conformed, &specs); err != nil {
		t.Fatalf("%s: %v %v", text, problems, err)
	}
	library, more := pipelines.Compile(specs)
	return library, append(problems, more...)
}

func libraryOf(t tester, text string) *pipelines.Library {
	t.Helper()
	library, problems := compile(t, text)
	if problems != nil {
		t.Fatalf("%s: %v", text, problems)
	}
	return library
}

// example returns a config of one pipeline, with steps separated by commas.
func example(steps string) string { return "[{name: example, processors: [" + steps + "]}]" }

func chainOf(t tester, steps string) *pipelines.Chain {
	t.Helper()
	return libraryOf(t, example(steps)).Chain([]string{"example"}, "")
}

func formats() []record.Format { return []record.Format{record.JSON, record.BSON} }

// update returns a change of order 7 at 2026-01-31T12:00:00Z. For BSON, the body is read as Extended JSON.
func update(t tester, format record.Format, body string) *record.Record {
	t.Helper()
	rec := &record.Record{
		Op: record.Update, Format: format, Namespace: "shop.orders", Key: record.StringKey("7"), Time: 1769860800000,
		Body: []byte(body), Meta: []byte(`{"shard":"a"}`),
	}
	if format == record.BSON {
		var raw bson.Raw
		if err := bson.UnmarshalExtJSON(rec.Body, false, &raw); err != nil {
			t.Fatalf("%s: %v", body, err)
		}
		rec.Body = raw
	}
	return rec
}

func deletion(t tester) *record.Record {
	rec := update(t, record.JSON, "")
	rec.Op, rec.Body = record.Delete, nil
	return rec
}

func begin(rec *record.Record) *pipelines.Item {
	w := pipelines.NewWorkspace("in")
	w.Source = shop{}
	return w.Begin(rec)
}

func process(chain *pipelines.Chain, rec *record.Record) ([]record.Record, pipelines.Verdict, error) {
	items, verdict, err := chain.Run(begin(rec), nil)
	records := make([]record.Record, len(items))
	for i := 0; i < len(items) && err == nil; i++ {
		err = items[i].Finish(&records[i])
	}
	return records, verdict, err
}

// outcome returns a line of JSON for each record that comes out, or the verdict if none does, or the error.
func outcome(chain *pipelines.Chain, rec *record.Record) string {
	records, verdict, err := process(chain, rec)
	var lines []string
	for i := 0; i < len(records) && err == nil; i++ {
		var line []byte
		line, err = records[i].AppendJSON(nil)
		lines = append(lines, string(line))
	}
	switch {
	case err != nil:
		return err.Error()
	case len(lines) == 0:
		return verdict.String()
	}
	return strings.Join(lines, "\n")
}

// matches compares all of a text, or only a part if want starts with "...".
func matches(got, want string) bool {
	part, partial := strings.CutPrefix(want, "...")
	return got == want || partial && strings.Contains(got, part)
}

type stepCase struct{ steps, input, want string }

// checkSteps runs each case on both formats.
func checkSteps(t *testing.T, cases []stepCase) {
	t.Helper()
	for _, c := range cases {
		chain := chainOf(t, c.steps)
		for _, format := range formats() {
			if got := outcome(chain, update(t, format, c.input)); !matches(got, c.want) {
				t.Errorf("%s on %s in format %d\n got %s\nwant %s", c.steps, c.input, format, got, c.want)
			}
		}
	}
}
