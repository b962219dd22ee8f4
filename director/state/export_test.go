package state

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"strings"
	"testing"
)

func storeWith(t *testing.T, entries map[string]string) Store {
	t.Helper()
	s, err := OpenMemory()
	var changes Changes
	for key, value := range entries {
		changes.Set([]byte(key), []byte(value))
	}
	if err != nil || s.Apply(t.Context(), changes) != nil {
		t.Fatal("the store cannot be filled")
	}
	t.Cleanup(func() { s.Close() })
	return s
}

func entriesOf(t *testing.T, s Store) map[string]string {
	t.Helper()
	entries := map[string]string{}
	if err := s.Scan(t.Context(), nil, nil, func(key, value []byte) bool {
		if !bytes.HasPrefix(key, stagedTable.Key()) {
			entries[string(key)] = string(value)
		}
		return true
	}); err != nil {
		t.Fatal(err)
	}
	return entries
}

func exportOf(t *testing.T, entries map[string]string) []byte {
	t.Helper()
	var export bytes.Buffer
	if err := Export(t.Context(), storeWith(t, entries), &export); err != nil {
		t.Fatal(err)
	}
	return export.Bytes()
}

func TestAnExportThatIsCutChangedOrForeignIsRefused(t *testing.T) {
	export := exportOf(t, map[string]string{"a\x00\xff": "new", "position\x00": "2"})
	header := bytes.IndexByte(export, '\n') + 1
	bad := [][]byte{bytes.Repeat(export, 2), bytes.Replace(export, []byte("format 1"), []byte("format 2"), 1), export[header:]}
	for i := range export {
		bad = append(bad, export[:i])
	}
	bad = append(bad, bytes.Clone(export))
	bad[len(bad)-1][len(export)-8] ^= 1 // in the checksum
	s := storeWith(t, map[string]string{"position\x00": "1"})
	for _, file := range bad {
		if _, err := Stage(t.Context(), s, bytes.NewReader(file)); err == nil {
			t.Errorf("%q was accepted", file)
		}
	}
	if entries := entriesOf(t, s); len(entries) != 1 || entries["position\x00"] != "1" {
		t.Errorf("the state has become %q", entries)
	}
}

// crashing takes only so many changes.
type crashing struct {
	Store
	left int
}

func (c *crashing) Apply(ctx context.Context, changes Changes) error {
	if c.left--; c.left < 0 {
		return errors.New("crashed")
	}
	return c.Store.Apply(ctx, changes)
}

func TestAnImportThatCrashesLeavesTheOldStateOrTheNew(t *testing.T) {
	large := strings.Repeat("x", 4<<20) // which fills a page
	before, after := map[string]string{"a": "old", "both": "old", "z": "old"}, map[string]string{"b": large, "both": "new", "y": "new"}
	export, outcomes := exportOf(t, after), map[bool]int{}
	for applies, done := 0, false; !done; applies++ {
		s := storeWith(t, before)
		doomed := &crashing{s, applies}
		_, err := Stage(t.Context(), doomed, bytes.NewReader(export))
		done = err == nil && Commit(t.Context(), doomed) == nil
		if err := FinishImport(t.Context(), s); err != nil {
			t.Fatal(err)
		}
		entries := entriesOf(t, s)
		if outcomes[maps.Equal(entries, after)]++; !maps.Equal(entries, after) && (done || !maps.Equal(entries, before)) {
			t.Fatalf("after %d writes the state is %.20q", applies, entries)
		}
	}
	if outcomes[false] == 0 || outcomes[true] < 2 {
		t.Errorf("the crashes did not fall on both sides of the commit: %v", outcomes)
	}
}
