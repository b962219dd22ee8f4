package mongodb

import (
	"bytes"
	"strings"
	"testing"
)

// rereads checks that a position is refused by its name, or else stays the same however often it is stored again.
func rereads[T any](t *testing.T, stored []byte) {
	p := positions{"first": stored}
	for _, keys := range [][2]string{{"first", "second"}, {"second", "third"}} {
		value, err := get[T](p, keys[0])
		if err != nil && !strings.Contains(err.Error(), `"first"`) {
			t.Fatal(err)
		} else if value == nil {
			return
		}
		put(p, keys[1], value)
	}
	if !bytes.Equal(p["second"], p["third"]) {
		t.Fatalf("%x became %x", p["second"], p["third"])
	}
}

func FuzzAPositionIsReadOrRefused(f *testing.F) {
	seeds := positions{}
	put(seeds, watchKey, watch{Namespaces: []string{"a.b"}, Round: 1})
	put(seeds, streamKey, bookmark{Token: seeds[watchKey]})
	put(seeds, taskPrefix, task{Namespace: "a.b", From: seeds[watchKey], Copied: 1})
	for _, key := range sortedKeys(seeds) {
		f.Add(seeds[key])
	}
	f.Fuzz(func(t *testing.T, stored []byte) {
		rereads[watch](t, stored)
		rereads[bookmark](t, stored)
		rereads[task](t, stored)
		rereads[lift](t, stored)
	})
}
