package storetest

import (
	"archive/zip"
	"bytes"
	"embed"
	"encoding/json"
	"io/fs"
	"log/slog"
	"os"
	"path"
	"testing"

	"github.com/datastream-director/datastream/director/state"
)

// fixtures holds a state folder, zipped, and an export of it, as each format version's director wrote them.
//
//go:embed testdata
var fixtures embed.FS

// Fixtures names them all, as in format-1.zip and format-1.state.
func Fixtures() (names []string) {
	entries, _ := fixtures.ReadDir("testdata") // it is embedded
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}

// OpenFixture returns a store with a copy of what a fixture holds.
func OpenFixture(t *testing.T, name string) state.Store {
	t.Helper()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatalf("open %s: %v", name, err)
		}
	}
	data, err := fs.ReadFile(fixtures, "testdata/"+name)
	must(err)
	dir, isFolder := t.TempDir(), path.Ext(name) == ".zip"
	if isFolder {
		folder, err := zip.NewReader(bytes.NewReader(data), int64(len(data)))
		must(err)
		must(os.CopyFS(dir, folder))
	}
	s, err := state.Open(t.Context(), dir, slog.New(slog.DiscardHandler))
	must(err)
	t.Cleanup(func() { s.Close() })
	if !isFolder {
		_, err := state.Stage(t.Context(), s, bytes.NewReader(data))
		must(err)
		must(state.Commit(t.Context(), s))
	}
	return s
}

// EachFixture runs a test on each fixture.
func EachFixture(t *testing.T, test func(t *testing.T, s state.Store)) {
	for _, name := range Fixtures() {
		t.Run(name, func(t *testing.T) { test(t, OpenFixture(t, name)) })
	}
}

// Decoded returns the values of the keys that start with prefix. There must be some, and T must know all their fields.
func Decoded[T any](t *testing.T, s state.Store, prefix []byte) (values []T) {
	t.Helper()
	err := s.Scan(t.Context(), prefix, nil, func(key, data []byte) bool {
		values = append(values, *new(T))
		decoder := json.NewDecoder(bytes.NewReader(data))
		decoder.DisallowUnknownFields()
		if err := decoder.Decode(&values[len(values)-1]); err != nil {
			t.Errorf("%q: %v", key, err)
		}
		return true
	})
	if err != nil || values == nil {
		t.Fatalf("nothing is read at %q: %v", prefix, err)
	}
	return values
}
