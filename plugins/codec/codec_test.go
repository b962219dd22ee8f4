package codec

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"github.com/datastream-director/datastream/plugins/record"
	"github.com/datastream-director/datastream/plugins/settings"
)

const one, two, three = `{"n":1}`, `{"n":2}`, `{"n":3}`

// A tape reads one source again and again, and keeps its mark as an input would.
type tape struct {
	codec *Codec
	at    Mark
	// got holds each body, or "!" and the line of a dead letter.
	got, keys []string
}

func newTape(t *testing.T, properties string) *tape {
	s, problems := settings.Parse[Settings]("{" + properties + "}")
	c, more := New(s)
	if problems != nil || more != nil {
		t.Fatal(problems, more)
	}
	return &tape{codec: c}
}

func (p *tape) read(t *testing.T, stored string, growing bool) error {
	source := Source{Name: "a", Start: p.at.Restart(), Reader: strings.NewReader(stored[p.at.Restart():]), Growing: growing}
	return p.codec.Decode(t.Context(), source, p.at, func(records []record.Record, at Mark, _ bool) error {
		for _, r := range records {
			text := string(r.Body)
			if r.Extra != nil {
				text = "!" + strings.Split(r.Extra.Unreadable, ":")[1]
			}
			p.got, p.keys = append(p.got, text), append(p.keys, r.Key.String())
		}
		saved, err := json.Marshal(at)
		p.at = Mark{}
		return errors.Join(err, json.Unmarshal(saved, &p.at))
	})
}

func gzipped(text string) string {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = w.Write([]byte(text))
	w.Close()
	return packed.String()
}

func zstded(text string) string {
	w, _ := zstd.NewWriter(nil)
	return string(w.EncodeAll([]byte(text), nil))
}

func messages(texts ...string) (bodies []string) {
	for _, text := range texts {
		if !strings.HasPrefix(text, "!") {
			text = fmt.Sprintf(`{"message":%q}`, text)
		}
		bodies = append(bodies, text)
	}
	return bodies
}

type sample struct {
	name, properties, stored string
	want                     []string
}

func samples() []sample {
	const small, trace = "max_line_bytes: 5000, ", `codec: multiline, pattern: '^\d'`
	huge := strings.Repeat("x", 12_000)
	rows := []string{`{"id":"1","note":"a,b"}`, `{"id":"2","note":"say \"hi\"\nbye"}`}
	return []sample{
		{"text edges", "", "\uFEFF" + one + "\r\n\r\n{bad\r\n" + two + three, []string{one, "!3", two, three}},
		{"an array", "", "[" + one + ", 7,[1,2]," + two + "]", []string{one, "!1", "!1", two}},
		{"an indented array", "", "[\r\n  {\r\n    \"n\": 1\r\n  },\r\n  {\"s\":\"]}\\\"\"}\r\n]\r\n[]", []string{one, `{"s":"]}\""}`}},
		{"carriage returns alone", "", "{\r \"n\": 1\r}\r" + two + "\r", []string{one, two}},
		{"an unclosed array", "", "[" + one + ",\n", []string{one, "!2"}},
		{"torn lines", "", "{\"n\":\n" + one + "\n{\"s\":\"a\n" + two + "\n[INFO] x\n{\"n\":[\n" + three + "\n", []string{"!1", one, "!3", two, "!5", "!6", three}},
		{"a torn block", "", "{\n  \"s\": \"a,\n  \"in\": [\n    " + two + "\n  ]\n}\n{\n  \"n\": 1\n}\n", []string{"!1", one}},
		{"oversized lines", small, one + "\n{\"s\":\"" + huge + "\"}\n" + huge + "\n{\"s\":\"" + huge + "\n" + two, []string{one, "!2", "!3", "!4", two}},
		{"an oversized item", small, "[" + one + `,{"s":"` + huge + `"},` + two + "]", []string{one, "!1", two}},
		{"gzip members", "", gzipped(one+"\n{") + gzipped(two[1:]+"\n"), []string{one, two}},
		{"zstd", "", zstded(one + "\n" + two), []string{one, two}},
		{"nothing", "", "", nil},
		{"lines", "codec: lines", "\uFEFFa\r\n\n  b \"\rc\n\xff\nd", messages("a", `  b "`, "c", "!5", "d")},
		{"GBK", "codec: lines, charset: GBK", "\xc8\xd5\xd6\xbe\n\x81\n", messages("日志", "!2")},
		{"UTF-16", "codec: lines, charset: UTF-16", "\xfe\xff\x00a\x00\n\x00b", messages("a", "b")},
		{"multiline", trace, "1 a\r\n  at b\r\n\r\n  at c\r\n2 d\n3 e\n f", messages("1 a\n  at b\n\n  at c", "2 d", "3 e\n f")},
		{"oversized multiline", "max_line_bytes: 8000, " + trace, "1 a\n2 " + huge + "\n b\n3 c\n", messages("1 a", "!2", "3 c")},
		{"CSV", "codec: csv", "\uFEFFid ,note,\r\n1,\"a,b\",\r\n,,\r\nid,note\r\n2,\"say \"\"hi\"\"\r\nbye\"", rows},
		{"CSV with tabs", `codec: csv, delimiter: '\t'`, "sep=\t\nid\tnote\n1\ta,b\n", rows[:1]},
		{"CSV with spaces", "codec: csv", "id, note\n1, \"a,b\"\n2, \"say \"\"hi\"\"\nbye\"\n", rows},
		{"totals", "codec: csv", "id,note\nTotal,Paris\n,Sum\nTOTAL:,\"$1,200.50\"\n合计,7\n", []string{`{"id":"Total","note":"Paris"}`, `{"id":"","note":"Sum"}`, "!4", "!5"}},
		{"skipped totals", "codec: csv, totals: skip", "id,note\n1,\"a,b\"\nTotal,7\n", rows[:1]},
		{"kept totals", "codec: csv, totals: keep", "id,note\nTotal,7\n", []string{`{"id":"Total","note":"7"}`}},
		{"bad rows", "codec: csv", "id,note\n7\n8,\"open\n1,\"a,b\"\n9,a,b\n", []string{"!2", "!3", rows[0], "!5"}},
	}
}

func TestSamplesGiveTheirRecordsOnce(t *testing.T) {
	for _, s := range samples() {
		p := newTape(t, s.properties)
		if err := errors.Join(p.read(t, s.stored, false), p.read(t, s.stored, false)); err != nil || !slices.Equal(p.got, s.want) {
			t.Errorf("%s: got %.80q, %v\nwant %q", s.name, p.got, err, s.want)
		}
	}
}

func TestASourceThatGrowsGivesTheSameKeys(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, s := range samples() {
		whole := newTape(t, s.properties)
		err := whole.read(t, s.stored, false)
		for range 30 {
			p := newTape(t, s.properties)
			for size := 4; size < len(s.stored); size += 1 + random.IntN(1+len(s.stored)/4) {
				err = errors.Join(err, p.read(t, s.stored[:size], true))
			}
			if err = errors.Join(err, p.read(t, s.stored, false)); err != nil || !slices.Equal(p.keys, whole.keys) {
				t.Errorf("%s: got %.80q, %v\nwant %.80q", s.name, p.got, err, whole.got)
				break
			}
		}
	}
}

func TestWhatCannotBeReadIsRefusedWithItsCause(t *testing.T) {
	packed := gzipped(one + "\n")
	for _, s := range []struct{ properties, stored, want string }{
		{"", packed[:len(packed)-3], "cut short"},
		{"", packed[:len(packed)-8] + "12345678", "damaged gzip"},
		{"codec: lines", "PK\x03\x04\x14\x00\x00\x00\x08\x00text\n", "binary data"},
		{"", strings.Repeat(gzipped(strings.Repeat("x", 16<<20)), 64), "raise max_expansion"},
		{"", zstded(strings.Repeat("x", 64<<20)), "raise max_expansion"},
		{"codec: csv", "id;note\n1;a\n", `set delimiter: ";"`},
		{"codec: csv", "id,id\n1,2\n", `names "id" twice`},
		{"codec: csv", ",id\n1,2\n", "column 1 of the header has no name"},
	} {
		p := newTape(t, s.properties)
		if refusal, ok := errors.AsType[*Refusal](p.read(t, s.stored, false)); !ok || !strings.Contains(refusal.Reason, s.want) {
			t.Errorf("got %v, want %q", refusal, s.want)
		}
	}
}

func TestOtherTextBeforeAMarkIsNoticed(t *testing.T) {
	for _, count := range []int{1, 100} {
		p := newTape(t, "")
		if err := p.read(t, strings.Repeat(one+"\n", count), false); err != nil {
			t.Fatal(err)
		}
		if err := p.read(t, strings.Repeat(two+"\n", count+1), false); !errors.Is(err, ErrChanged) || len(p.got) != count {
			t.Errorf("after %d lines: got %d records, %v", count, len(p.got), err)
		}
	}
}

func TestBadSettingsAreNamed(t *testing.T) {
	for properties, want := range map[string]string{
		"charset: klingon": "is unknown", "codec: multiline": "needs a pattern", "pattern: a": "multiline alone", "delimiter: ';'": "CSV alone",
		"{codec: csv, delimiter: ab}": "one character", "{codec: multiline, pattern: '('}": "Go's syntax",
	} {
		s, _ := settings.Parse[Settings](properties)
		if _, problems := New(s); problems == nil || !strings.Contains(problems[0].Message, want) {
			t.Errorf("%s: got %v, want %q", properties, problems, want)
		}
	}
}

// Each of these lines leaves a record open, and so could have all the rest searched for its end.
func TestABadLineIsKnownWithoutReadingToTheEnd(t *testing.T) {
	for properties, line := range map[string]string{"": `{"n":[`, "codec: csv": `1","a`} {
		framer := newTape(t, properties).codec.framer(&workspace{Context: &Context{Columns: []string{"id", "note"}}})
		if f := framer.next(bytes.Repeat([]byte(line+"\n"), 1000), false); string(f.text) != line || f.fault == "" {
			t.Errorf("%s: got %.80q, %q", line, f.text, f.fault)
		}
	}
}

func TestALongHeaderDoesNotSwellABatch(t *testing.T) {
	stored, largest := "id,"+strings.Repeat("x", 20_000)+"\n"+strings.Repeat("1,2\n", 1000), 0
	err := newTape(t, "codec: csv").codec.Decode(t.Context(), Source{Reader: strings.NewReader(stored)}, Mark{}, func(records []record.Record, _ Mark, _ bool) error {
		largest = max(largest, len(records))
		return nil
	})
	if err != nil || largest == 0 || largest*20_000 > 2*batchBytes {
		t.Errorf("a batch has %d records, %v", largest, err)
	}
}

func TestAMarkOfStateFormat1IsFollowed(t *testing.T) {
	p := newTape(t, "codec: csv")
	if err := json.Unmarshal([]byte(`{"offset":8,"lines":2,"crc32":177670011,"recent":177670011,"columns":["a","b"]}`), &p.at); err != nil {
		t.Fatal(err)
	}
	if err := p.read(t, "a,b\n1,2\n3,4\n5\n", false); err != nil || !slices.Equal(p.got, []string{`{"a":"3","b":"4"}`, "!4"}) {
		t.Errorf("got %q, %v", p.got, err)
	}
}
