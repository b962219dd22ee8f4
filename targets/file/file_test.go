package file

import (
	"errors"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/datastream-director/datastream/plugins/record"
	"github.com/datastream-director/datastream/plugins/sdk"
	"github.com/datastream-director/datastream/plugins/settings"
)

func open(t *testing.T, path string, envelope bool) *target {
	t.Helper()
	configured, problems := configure(Settings{Path: settings.Path(path), Envelope: envelope}, &sdk.Env{Log: slog.New(slog.DiscardHandler)})
	if problems != nil {
		t.Fatal(problems)
	}
	return configured.(*target)
}

func line(body string) record.Record { return record.Record{Body: []byte(body)} }

func expectAfter(t *testing.T, to *target, want string, records ...record.Record) []sdk.Failure {
	t.Helper()
	failures, err := to.Write(t.Context(), records)
	got, readErr := os.ReadFile(to.file.path)
	if err = errors.Join(err, readErr); err != nil || string(got) != want {
		t.Errorf("got %.300q, %v\nwant %.300q", got, err, want)
	}
	return failures
}

func TestEachBodyIsOneLineInANewFolder(t *testing.T) {
	to := open(t, filepath.Join(t.TempDir(), "a", "b", "out.jsonl"), false)
	failures := expectAfter(t, to, "{\"a\": 1}\n{\"b\":2}\n",
		line("{\"a\":\n1}"),
		record.Record{Format: record.BSON, Body: []byte("broken")},
		record.Record{Format: record.BSON, Body: []byte("\x0c\x00\x00\x00\x10b\x00\x02\x00\x00\x00\x00")})
	if len(failures) != 1 || failures[0].Index != 1 || !failures[0].Rejected {
		t.Errorf("failures: %+v", failures)
	}
	if traits := to.Traits(); !traits.IgnoreDeletes || !traits.IgnoreDrops {
		t.Errorf("deletes or drops would be written as null: %v", traits)
	}
}

func TestEnvelopesDescribeEveryOperation(t *testing.T) {
	expectAfter(t, open(t, filepath.Join(t.TempDir(), "out"), true),
		`{"op":"insert","key":"a\"b","namespace":"shop.orders","time":"1970-01-01T00:00:01.500Z","body":{"n":1}}
{"op":"delete","key":"c","namespace":"shop.orders","time":"1970-01-01T00:00:00.000Z","body":null}
{"op":"drop","key":null,"namespace":"shop.orders","time":"1970-01-01T00:00:00.000Z","body":null}
`,
		record.Record{Op: record.Insert, Key: record.StringKey(`a"b`), Namespace: "shop.orders", Time: 1500, Body: []byte(`{"n":1}`)},
		record.Record{Op: record.Delete, Key: record.StringKey("c"), Namespace: "shop.orders"},
		record.Record{Op: record.Drop, Namespace: "shop.orders"})
}

func TestOnlyHalfAnObjectIsCutFromTheEnd(t *testing.T) {
	for before, kept := range map[string]string{
		"":                  "",
		"{}\n":              "{}\n",
		"{}\n{\"a\":[1,":    "{}\n",
		`{"a":"b`:           "",
		"{}\n{\"a\":1}":     "{}\n{\"a\":1}\n",
		"someone's notes":   "someone's notes\n",
		"{someone's} notes": "{someone's} notes\n",
		"{}\n{\"a\":\"" + strings.Repeat("x", 200_000): "{}\n",
	} {
		path := filepath.Join(t.TempDir(), "out")
		if err := os.WriteFile(path, []byte(before), 0o600); err != nil {
			t.Fatal(err)
		}
		expectAfter(t, open(t, path, false), kept+"{\"n\":1}\n", line(`{"n":1}`))
	}
}

func TestARotatedFileIsStartedAfresh(t *testing.T) {
	path := filepath.Join(t.TempDir(), "out")
	to := open(t, path, false)
	expectAfter(t, to, "{\"n\":1}\n", line(`{"n":1}`))
	if err := os.Rename(path, path+".1"); err != nil {
		t.Fatal(err)
	}
	expectAfter(t, to, "{\"n\":2}\n", line(`{"n":2}`))
}

func TestStandardOutputIsWrittenUntilItsReaderEnds(t *testing.T) {
	reader, writer, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer writer.Close()
	to, records := open(t, "-", false), []record.Record{line("{}")}
	to.env.Stdout = writer
	if _, err := to.Write(t.Context(), records); err != nil {
		t.Fatal(err)
	}
	if got, err := io.ReadAll(io.LimitReader(reader, 3)); string(got) != "{}\n" {
		t.Errorf("got %q, %v", got, err)
	}
	reader.Close()
	if _, err := to.Write(t.Context(), records); !sdk.IsFatal(err) {
		t.Errorf("got %v, want a fatal error", err)
	}
}

func TestCheckRefusesWhatCannotBeAFileAndMakesNothing(t *testing.T) {
	dir := t.TempDir()
	if err := open(t, filepath.Join(dir, "new", "out"), false).Check(t.Context()); err != nil {
		t.Error(err)
	}
	if entries, _ := os.ReadDir(dir); len(entries) > 0 {
		t.Errorf("Check made %v", entries)
	}
	if err := open(t, dir, false).Check(t.Context()); !sdk.IsFatal(err) {
		t.Errorf("a folder: got %v, want a fatal error", err)
	}
}
