// Package storetest is the suite that every store must pass.
package storetest

import (
	"bytes"
	"errors"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"

	"pgregory.net/rapid"

	"github.com/datastream-director/datastream/director/state"
	"github.com/datastream-director/datastream/plugins/plugintest/seeded"
)

// Run tests a store, in which it leaves keys of its own.
func Run(t *testing.T, s state.Store) {
	t.Run("is an ordered map", func(t *testing.T) { isAnOrderedMap(t, s) })
	t.Run("takes large values", func(t *testing.T) { takesLargeValues(t, s) })
	t.Run("applies a large batch at once", func(t *testing.T) { appliesAtOnce(t, s) })
	t.Run("swaps for one caller only", func(t *testing.T) { swapsForOne(t, s) })
}

func isAnOrderedMap(t *testing.T, s state.Store) {
	text := rapid.Map(rapid.SliceOfN(rapid.SampledFrom([]byte{0, 'a', 'b', 0x80, 0xFF}), 0, 3), func(b []byte) string { return string(b) })
	model := map[string]string{}
	seeded.Check(t, 60, func(t *rapid.T) {
		var changes state.Changes
		for range rapid.IntRange(0, 20).Draw(t, "changes") {
			changes.Set([]byte("k"+text.Draw(t, "key")), []byte(text.Draw(t, "value")))
		}
		prefix, from := "k"+text.Draw(t, "prefix"), "k"+text.Draw(t, "from")
		applied := changes
		if rapid.Bool().Draw(t, "compacted") {
			applied = changes.Latest()
		}
		for _, c := range changes {
			if model[string(c.Key)] = string(c.Value); len(c.Value) == 0 {
				delete(model, string(c.Key))
			}
		}
		var got []string
		var values [3]string
		err := errors.Join(s.Apply(t.Context(), applied), s.Scan(t.Context(), []byte(prefix), []byte(from), func(key, _ []byte) bool {
			got = append(got, string(key))
			return true
		}), s.Get(t.Context(), [][]byte{[]byte(from), []byte(prefix), []byte(from)}, func(i int, value []byte) { values[i] = string(value) }))
		want := slices.DeleteFunc(slices.Sorted(maps.Keys(model)), func(key string) bool { return !strings.HasPrefix(key, prefix) || key < from })
		if wanted := [3]string{model[from], model[prefix], model[from]}; err != nil || !slices.Equal(got, want) || values != wanted {
			t.Fatalf("scanned %q for %q, and got %q for %q: %v", got, want, values, wanted, err)
		}
	})
}

func takesLargeValues(t *testing.T, s state.Store) {
	key, large := []byte("large"), make([]byte, 17<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(large)
	for _, want := range [][]byte{large, large[1 : 5<<20], []byte("small"), nil} {
		var scanned []byte
		err := errors.Join(s.Apply(t.Context(), state.Changes{{Key: key, Value: want}}), s.Scan(t.Context(), key, nil, func(_, value []byte) bool {
			scanned = bytes.Clone(value)
			return true
		}))
		got, getErr := state.GetValue(t.Context(), s, key)
		if err != nil || getErr != nil || !bytes.Equal(got, want) || !bytes.Equal(scanned, want) {
			t.Fatalf("got %d bytes and scanned %d, in place of %d: %v", len(got), len(scanned), len(want), errors.Join(err, getErr))
		}
	}
}

func appliesAtOnce(t *testing.T, s state.Store) {
	const table, size = state.Table("batch"), 3500
	var changes state.Changes
	for n := range uint64(size) {
		changes.Set(table.Key(state.Number(n)), []byte("value"))
	}
	var applying sync.WaitGroup
	applying.Go(func() {
		if err := s.Apply(t.Context(), changes); err != nil {
			t.Error(err)
		}
	})
	defer applying.Wait()
	for seen := 0; seen == 0 && !t.Failed(); {
		err := s.Scan(t.Context(), table.Key(), nil, func(_, _ []byte) bool { seen++; return true })
		if err != nil || seen != 0 && seen != size {
			t.Fatalf("saw %d of %d keys: %v", seen, size, err)
		}
	}
}

func swapsForOne(t *testing.T, s state.Store) {
	const callers = 6
	key := []byte("tally")
	var group sync.WaitGroup
	for range callers {
		group.Go(func() {
			for done := false; !done; {
				old, err := state.GetValue(t.Context(), s, key)
				if err == nil {
					done, err = s.Swap(t.Context(), old, state.Change{Key: key, Value: append(slices.Clip(old), 'x')})
				}
				if err != nil {
					t.Error(err)
					return
				}
			}
		})
	}
	group.Wait()
	if tally, err := state.GetValue(t.Context(), s, key); len(tally) != callers {
		t.Errorf("%d callers left %q: %v", callers, tally, err)
	}
}
