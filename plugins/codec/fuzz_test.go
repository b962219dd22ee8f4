package codec

import (
	"bytes"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/datastream-director/datastream/plugins/record"
)

var fuzzedSettings = []string{"", "codec: lines", "codec: csv", `codec: multiline, pattern: '^\d'`, "codec: lines, charset: GBK"}

func addSamples(add func(choice uint8, stored string)) {
	for _, s := range samples() {
		if choice := slices.Index(fuzzedSettings, s.properties); choice >= 0 {
			add(uint8(choice), s.stored)
		}
	}
}

func fuzzedTape(t *testing.T, choice uint8) *tape {
	return newTape(t, fuzzedSettings[int(choice)%len(fuzzedSettings)])
}

func FuzzRecordsAreObjectsHoweverTheTextArrives(f *testing.F) {
	addSamples(func(choice uint8, stored string) { f.Add(choice, stored, uint8(7)) })
	f.Fuzz(func(t *testing.T, choice uint8, stored string, step uint8) {
		whole, pieces := fuzzedTape(t, choice), fuzzedTape(t, choice)
		if err := whole.read(t, stored, false); err != nil {
			if refusal, ok := errors.AsType[*Refusal](err); !ok || !strings.HasPrefix(refusal.Reason, "a") {
				t.Fatalf("%v is no refusal that names the source", err)
			}
			return
		}
		for _, body := range whole.got {
			if body[0] != '!' && (body[0] != '{' || !json.Valid([]byte(body))) {
				t.Fatalf("%q is no JSON object", body)
			}
		}
		for size := 4; size < len(stored); size += 1 + int(step) + len(stored)/16 {
			if pieces.read(t, stored[:size], true) != nil {
				return // so short a start can look like binary data
			}
		}
		if err := errors.Join(pieces.read(t, stored, false), pieces.read(t, stored, false)); err != nil || !slices.Equal(pieces.keys, whole.keys) {
			t.Fatalf("in pieces it gives %q, %v, and whole %q", pieces.got, err, whole.got)
		}
	})
}

func FuzzALineThatIsAnObjectIsARecord(f *testing.F) {
	f.Add(`{"a":[1,{"b":"}\"\n"}],"c":-1e3}`)
	f.Add(`{"a":01}`)
	f.Fuzz(func(t *testing.T, line string) {
		var compact bytes.Buffer
		if !strings.HasPrefix(line, "{") || !isOneLine([]byte(line)) || line != strings.ToValidUTF8(line, "") || json.Compact(&compact, []byte(line)) != nil {
			return
		}
		p, want := newTape(t, ""), strings.TrimSpace(line)
		if err := p.read(t, line+"\n["+line+"]"+line, false); err != nil || !slices.Equal(p.got, []string{want, want, want}) {
			t.Fatalf("got %q, %v", p.got, err)
		}
	})
}

func FuzzAnyStoredMarkIsFollowedOrRefused(f *testing.F) {
	addSamples(func(choice uint8, stored string) {
		f.Add(choice, stored, `{"offset":0,"lines":3,"inside":true,"columns":["a"],"spaced":true,"sent":"AA=="}`)
	})
	f.Add(uint8(0), one, `{"offset":-1,"converted":true}`)
	f.Fuzz(func(t *testing.T, choice uint8, stored, mark string) {
		var from Mark
		if json.Unmarshal([]byte(mark), &from) != nil {
			return
		}
		source := Source{Name: "a", Start: from.Restart(), Reader: strings.NewReader(stored[min(from.Restart(), int64(len(stored))):])}
		err := fuzzedTape(t, choice).codec.Decode(t.Context(), source, from, func([]record.Record, Mark, bool) error { return nil })
		if err != nil && !errors.Is(err, ErrChanged) && !errors.As(err, new(*Refusal)) {
			t.Fatal(err)
		}
	})
}
