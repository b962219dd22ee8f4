// Package files_test runs the built binary from files to files.
package files_test

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/datastream-director/datastream/cmd/internal/e2e"
)

var suite = e2e.NewSuite()

func TestMain(m *testing.M) { suite.Main(m) }

// project copies in/**/*.jsonl to a target with those properties.
func project(t *testing.T, target string) *e2e.Project {
	t.Parallel()
	return suite.Project(t, `
inputs: [{ name: lines, type: file, properties: { path: in/**/*.jsonl, max_line_bytes: 1MB } }]
targets: [{ name: copy, type: file, properties: { %s } }]
routes: [{ name: all, inputs: [lines], targets: [copy] }]
`, target)
}

const one, two, three = `{"n":1}` + "\n", `{"n":2}` + "\n", `{"n":3}` + "\n"

func expect(t *testing.T, got, want string) {
	t.Helper()
	if got != want {
		t.Errorf("got  %.500q\nwant %.500q", got, want)
	}
}

func TestFilesSavedInOtherWaysGiveTheCleanResult(t *testing.T) {
	p := project(t, `path: "-"`)
	const exact = `{"big":9007199254740993,"price":1.50,"text":"日本\u00e9 <b>"}`
	p.Write("in/a.jsonl", "\uFEFF"+`{"n":1}`+"\r\n\r\n"+`{"n":2}`+"\r\n")
	p.Write("in/b c/日志.jsonl", "\n  "+exact)
	p.Write("in/empty.jsonl", "")
	expect(t, p.Once(0).Stdout, one+two+exact+"\n")
}

func TestBadLinesAreDeadLettersThatNameFileAndLine(t *testing.T) {
	p := project(t, "path: out.jsonl")
	p.Write("in/a.jsonl", one+"{oops\n[1]\n"+two+`{"t":"`+strings.Repeat("x", 3<<20)+"\"}\n"+three)
	p.Once(3)
	expect(t, p.Read("out.jsonl"), one+two+three)
	var reasons []string
	for _, letter := range p.Letters() {
		reasons = append(reasons, letter.Reason)
	}
	if len(reasons) != 3 {
		t.Errorf("dead letters: %q", reasons)
	}
	e2e.Contains(t, strings.Join(reasons, "\n"), "a.jsonl:2: the line is not JSON", "a.jsonl:3: the line is a JSON array", "a.jsonl:5: the line is longer than")
	p.Once(0)
}

func TestWhatCannotBeReadEndsTheRunWithItsCause(t *testing.T) {
	p := project(t, "path: out.jsonl")
	e2e.Contains(t, p.Once(1).Stderr, "no file matches", "in/**/*.jsonl")
	p.Write("in/a.jsonl", "\xff\xfe{\x00}\x00\n\x00")
	e2e.Contains(t, p.Once(1).Stderr, "a.jsonl is UTF-16", "save it as UTF-8")
}

func TestEachRunReadsWhatIsNewOrReplaced(t *testing.T) {
	p := project(t, "path: new/folder/out.jsonl")
	p.Write("in/a.jsonl", one)
	p.Once(0)
	p.Once(0)
	p.Write("in/a.jsonl", one+two)
	p.Write("in/b.jsonl", three)
	p.Once(0)
	expect(t, p.Read("new/folder/out.jsonl"), one+two+three)

	p.Write("in/a.jsonl", two+one)
	e2e.Contains(t, p.Once(0).Stderr, "replaced or truncated")
	expect(t, p.Read("new/folder/out.jsonl"), one+two+three+two+one)
}

func TestAKilledRunLosesNoLineAndLeavesNoTornOne(t *testing.T) {
	const count = 300_000
	p := project(t, "path: out.jsonl, batch_size: 200")
	var source strings.Builder
	for n := range count {
		fmt.Fprintf(&source, `{"n":%d,"text":"%050d"}`+"\n", n, n)
	}
	p.Write("in/a.jsonl", source.String())
	d := p.Start("--once")
	e2e.Until(t, func() error {
		if info, err := os.Stat(p.Path("out.jsonl")); err != nil || info.Size() < int64(source.Len()/4) {
			return errors.New("too little is written")
		}
		return nil
	})
	d.Kill()
	written := p.Read("out.jsonl")
	p.Write("out.jsonl", written[:strings.LastIndexByte(written, '\n')+1]+`{"n":-1,"te`)
	p.Write("in/b.jsonl", one) // so that there is something to write even if the kill came late
	p.Once(0)

	distinct := func(text string) []string { return slices.Compact(slices.Sorted(strings.Lines(text))) }
	if got, want := distinct(p.Read("out.jsonl")), distinct(source.String()+one); !slices.Equal(got, want) {
		t.Errorf("%d distinct lines, want %d", len(got), len(want))
	}
}

func TestATargetThatFeedsItsInputStillEnds(t *testing.T) {
	p := project(t, "path: in/z.jsonl")
	p.Write("in/a.jsonl", one)
	p.Write("in/z.jsonl", two)
	p.Once(0)
	expect(t, p.Read("in/z.jsonl"), two+one+two)
}

func TestALineKnowsItsFile(t *testing.T) {
	t.Parallel()
	p := suite.Project(t, `
inputs: [{ name: lines, type: file, properties: { path: a.jsonl } }]
pipelines: [{ name: origin, processors: [{ set: { field: from, expr: $meta.path } }] }]
targets: [{ name: copy, type: file, properties: { path: "-", envelope: true } }]
routes: [{ name: all, inputs: [lines], pipelines: [origin], targets: [copy] }]
`)
	p.Write("a.jsonl", one)
	expect(t, gjson.Get(p.Once(0).Stdout, "[op,namespace,body.from]").Raw, fmt.Sprintf(`["append","lines",%q]`, p.Path("a.jsonl")))
}

func TestOnlyEnvelopesShowDeletesAndDrops(t *testing.T) {
	t.Parallel()
	name := suite.Name(t)
	items := suite.Mongo(t).Client.Database(name).Collection("items")
	p := suite.Project(t, `
inputs: [{ name: shop, type: mongodb, properties: { uri: %q, namespaces: [%s] } }]
targets:
  - { name: bodies, type: file, properties: { path: bodies.jsonl } }
  - { name: changes, type: file, properties: { path: changes.jsonl, envelope: true } }
routes: [{ name: all, inputs: [shop], targets: [bodies, changes] }]
`, suite.Mongo(t).URI, name)
	e2e.Must(items.InsertOne(t.Context(), bson.D{{Key: "_id", Value: 7}, {Key: "total", Value: 5.0}}))(t)
	p.Once(0)
	e2e.Must(items.DeleteOne(t.Context(), bson.D{}))(t)
	e2e.Check(t, items.Drop(t.Context()))
	p.Once(0)
	expect(t, p.Read("bodies.jsonl"), `{"_id":7,"total":5.0}`+"\n")
	expect(t, gjson.Get(p.Read("changes.jsonl"), "..#.[op,key,body]").Raw, `[["copy","7",{"_id":7,"total":5.0}],["delete","7",null],["drop",null,null]]`)
}
