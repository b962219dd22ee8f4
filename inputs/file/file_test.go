package file

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/datastream-director/datastream/plugins/sdk"
	"github.com/datastream-director/datastream/plugins/settings"
)

// A rig runs the input over a folder, and keeps its positions as director would.
type rig struct {
	testing.TB
	dir       string
	input     sdk.Input
	positions map[string][]byte
	keys      []string
	progress  *sdk.Progress
	// batches, if positive, is how many batches with records are taken before a crash.
	batches int
}

var errCrash = errors.New("crash")

func newRig(t testing.TB, glob, more string) *rig {
	r := &rig{TB: t, dir: filepath.Join(t.TempDir(), "[2024] {logs}"), positions: map[string][]byte{}}
	if err := os.Mkdir(r.dir, 0o700); err != nil {
		t.Fatal(err)
	}
	s, problems := settings.Parse[Settings](fmt.Sprintf("path: %q\n%s", filepath.Join(r.dir, glob), more))
	if problems == nil {
		r.input, problems = configure(s, &sdk.Env{Name: "lines", Log: slog.New(slog.DiscardHandler)})
	}
	if problems != nil {
		t.Fatal(problems)
	}
	return r
}

func (r *rig) put(name, content string) {
	path := filepath.Join(r.dir, name)
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(content), 0o600)); err != nil {
		r.Fatal(err)
	}
}

// read returns each body, or the start of the reason why it is unreadable.
func (r *rig) read() (lines []string, err error) {
	err = r.input.Read(r.Context(), &sdk.Start{Positions: r.positions}, func(b sdk.Batch) error {
		for _, record := range b.Records {
			line := string(record.Body)
			if record.Extra != nil {
				line = strings.TrimPrefix(record.Extra.Unreadable, r.dir+"/")
				line = strings.TrimSpace(line[:strings.IndexAny(line, "(;")])
			}
			lines, r.keys = append(lines, line), append(r.keys, record.Key.String())
		}
		for key, value := range b.Positions {
			if r.positions[key] = value; len(value) == 0 {
				delete(r.positions, key)
			}
		}
		if r.progress = b.Progress; len(b.Records) > 0 {
			if r.batches--; r.batches == 0 {
				return errCrash
			}
		}
		return nil
	})
	return lines, err
}

func (r *rig) expect(want ...string) {
	r.Helper()
	if got, err := r.read(); err != nil || !slices.Equal(got, want) {
		r.Errorf("got %.200q, %v\nwant %.200q", got, err, want)
	}
}

// chunkBytes is about as much as one batch holds.
const chunkBytes = 512 << 10

const one, two, three = `{"n":1}`, `{"n":2}`, `{"n":3}`

func TestTextEdgesGiveTheCleanResult(t *testing.T) {
	for name, content := range map[string]string{
		"plain":            one + "\n" + two + "\n",
		"byte order marks": "\uFEFF" + one + "\n\uFEFF" + two + "\n",
		"CRLF":             one + "\r\n" + two + "\r\n",
		"blank lines":      "\n" + one + "\n \t\r\n\n" + two + "\n\n",
		"indented":         "  " + one + " \n\t" + two + "\n",
		"no final newline": one + "\n" + two,
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, "a", "")
			r.put("a", content)
			r.expect(one, two)
			r.expect()
		})
	}
}

func TestBadLinesAreNamedAndDelayNoOther(t *testing.T) {
	r := newRig(t, "a", "")
	r.put("a", strings.Join([]string{one, "", `{"n":`, "[1]", "12", one + two, "{\"t\":\"\xe9\"}", one + "\r" + two, strings.Repeat("[", 1<<20), `{"n":-Infinity}`, "# note", three}, "\n"))
	r.expect(one, "a:3: the line is not JSON", "a:4: the line is a JSON array of other values than objects", "a:5: the line is a single JSON value", one, two,
		"a:7: the line is not UTF-8 text", one, two, "a:9: the line is not JSON",
		"a:10: the line holds NaN or Infinity, which JSON lacks", "a:11: the line is a comment, which JSON lacks", three)
}

func TestTheLimitOnALineIsExact(t *testing.T) {
	line := func(size int) string { return `{"t":"` + strings.Repeat("x", size-8) + `"}` }
	for _, limit := range []int{2000, 3 * chunkBytes} {
		r := newRig(t, "a", fmt.Sprint("max_line_bytes: ", limit))
		r.put("a", strings.Join([]string{line(limit) + "\r", line(limit + 1), one, line(8 * chunkBytes), "junk", line(8 * chunkBytes)}, "\n"))
		tooLong := fmt.Sprintf(": the line is longer than %v", settings.Size(limit))
		r.expect(line(limit), "a:2"+tooLong, one, "a:4"+tooLong, "a:5: the line is not JSON", "a:6"+tooLong)
		r.expect()
	}
}

func TestWhatCannotBeReadStopsWithItsCause(t *testing.T) {
	for content, want := range map[string]string{
		"\xff\xfe{\x00}\x00": "UTF-16", "\xfe\xff\x00{\x00}": "UTF-16", "{\x00}\x00": "UTF-16", "\x1f\x8b\x08": "gzip data that is cut short",
	} {
		r := newRig(t, "*.jsonl", "")
		r.put("a.jsonl", content)
		if _, err := r.read(); !sdk.IsFatal(err) || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want a fatal error with %q", content, err, want)
		}
	}
}

func TestAGlobIsReadInOrderWithProgress(t *testing.T) {
	r := newRig(t, "**/*.jsonl", "")
	r.put("b.jsonl", two)
	r.put("a/deep/z.jsonl", one)
	r.put("c.jsonl/empty.jsonl", "")
	r.put("other.txt", three)
	r.expect(one, two)
	if p := r.progress; p.Done != 14 || p.Total != 14 || !p.Bytes {
		t.Errorf("progress: %v", p)
	}
}

func TestOnlyNewLinesAreRead(t *testing.T) {
	r := newRig(t, "a", "")
	r.put("a", one)
	r.expect(one)
	r.put("a", one+"\n"+two+"\n"+`{"n"`)
	r.expect(two, "a:3: the line is not JSON")
	r.expect()
	r.put("a", one+"\n"+two+"\n"+three+"\njunk\n")
	r.expect(three, "a:4: the line is not JSON")
}

func TestAReplacedFileIsReadAgain(t *testing.T) {
	r := newRig(t, "a", "")
	for age, lines := range [][]string{{one, two, three}, {one, one, three}, {two}, {three, two}} {
		r.put("a", strings.Join(lines, "\n")+"\n")
		then := time.Now().Add(-time.Duration(age) * time.Hour)
		if err := os.Chtimes(filepath.Join(r.dir, "a"), then, then); err != nil {
			t.Fatal(err)
		}
		r.expect(lines...)
		r.expect()
	}
	r.put("a", "")
	r.expect()
	r.put("a", three+"\n"+two+"\n")
	r.expect(three, two)
}

func TestResumingGivesTheSameRecordsAndKeys(t *testing.T) {
	const count = 3 * chunkBytes / len(one)
	r := newRig(t, "a", "")
	r.put("a", strings.Repeat(one+"\n", count))
	r.batches = 2
	if _, err := r.read(); !errors.Is(err, errCrash) {
		t.Fatal(err)
	}
	if _, err := r.read(); err != nil {
		t.Fatal(err)
	}
	resumed := r.keys
	r.keys, r.positions = nil, map[string][]byte{}
	if _, err := r.read(); err != nil || !slices.Equal(r.keys, resumed) {
		t.Errorf("%d keys in one run (%v) differ from the %d across a crash", len(r.keys), err, len(resumed))
	}
	if distinct := len(slices.Compact(slices.Sorted(slices.Values(resumed)))); distinct != count {
		t.Errorf("%d distinct keys for %d lines", distinct, count)
	}
}

func TestARemovedFileIsForgotten(t *testing.T) {
	r := newRig(t, "*", "")
	r.put("a", one)
	r.put("b", two)
	r.expect(one, two)
	if err := os.Remove(filepath.Join(r.dir, "a")); err != nil {
		t.Fatal(err)
	}
	if r.expect(); len(r.positions) != 1 {
		t.Errorf("positions: %s", r.positions)
	}
}

func TestUnusablePathsAreRefused(t *testing.T) {
	for path, want := range map[string]string{"": "is empty", "-": "standard input", "logs/[a": "not a valid glob"} {
		_, problems := configure(Settings{Path: settings.Path(path)}, new(sdk.Env))
		if err := problems.Err(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", path, err, want)
		}
	}
	if _, err := match(t.TempDir()); !sdk.IsFatal(err) || !strings.Contains(err.Error(), "is a folder") {
		t.Errorf("a folder: got %v", err)
	}
}

func BenchmarkRead(b *testing.B) {
	line := `{"note":"` + strings.Repeat("word ", 60) + `","lines":[` + strings.Repeat(`{"sku":"A-1000","count":12,"price":12.5,"gift":false},`, 9) + "{}]}\n"
	r := newRig(b, "a", "")
	r.put("a", strings.Repeat(line, 20_000))
	b.SetBytes(int64(20_000 * len(line)))
	b.ReportAllocs()
	for b.Loop() {
		if err := r.input.Read(b.Context(), new(sdk.Start), func(sdk.Batch) error { return nil }); err != nil {
			b.Fatal(err)
		}
	}
}
