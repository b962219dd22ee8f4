package state

import (
	"errors"
	"log/slog"
	"reflect"
	"slices"
	"strings"
	"testing"

	pb "github.com/datastream-director/datastream/plugins/proto"
	"github.com/datastream-director/datastream/plugins/record"
)

func open(t *testing.T, dir string) Store {
	t.Helper()
	s, err := Open(t.Context(), dir, slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func TestAnUnknownFormatIsRefused(t *testing.T) {
	dir := t.TempDir()
	s := open(t, dir)
	if err := errors.Join(s.Apply(t.Context(), Changes{JSON(formatTable.Key(), FormatVersion+1)}), s.Close()); err != nil {
		t.Fatal(err)
	}
	if _, err := Open(t.Context(), dir, slog.New(slog.DiscardHandler)); err == nil || !strings.Contains(err.Error(), "format version 2") {
		t.Errorf("got %v", err)
	}
}

func TestQueuesAndLettersOutlastTheProcess(t *testing.T) {
	dir, r := t.TempDir(), record.Record{Op: record.Update, Namespace: "a.b", Key: record.StringKey("k"), Version: 7, Body: []byte(`{"n":1}`)}
	entry, letter := QueueEntry{Target: "out", Number: 16, Input: "in"}, NewLetter("in", "out", "why", &r)
	changes, err := entry.Put(new(pb.Packer).Pack([]record.Record{r}))
	s := open(t, dir)
	if err := errors.Join(err, s.Apply(t.Context(), append(changes, JSON(LetterKey(letter.ID()), letter))), s.Close()); err != nil {
		t.Fatal(err)
	}

	s = open(t, dir)
	defer s.Close()
	var entries []QueueEntry
	var letters []string
	_, batch, err := ReadQueue(t.Context(), s, "out", 16)
	err = errors.Join(err, QueueEntries(t.Context(), s, func(e QueueEntry) { entries = append(entries, e) }), Letters(t.Context(), s, "", func(l *Letter, _ int) bool {
		letters = append(letters, l.ID()+l.Reason+string(l.Record().Body))
		return true
	}))
	if err != nil || !reflect.DeepEqual(entries, []QueueEntry{entry}) || string(batch.Bodies.Data) != `{"n":1}` || !slices.Equal(letters, []string{letter.ID() + `why{"n":1}`}) {
		t.Errorf("got %v, %v, %v, %v", entries, batch, letters, err)
	}
}

func TestALogKeepsALetterForEachChange(t *testing.T) {
	first, second := Letter{Version: 1}, Letter{Version: 2}
	mirrored := first.ID() == second.ID()
	if first.Logged, second.Logged = true, true; !mirrored || first.ID() == second.ID() {
		t.Error("two changes of one document must share a letter in a mirror, and only there")
	}
}
