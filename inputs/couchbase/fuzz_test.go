package couchbase

import (
	"bytes"
	"strings"
	"testing"
)

func FuzzACheckpointIsReadWholeOrRefused(f *testing.F) {
	f.Add((&checkpoint{UUID: 1, Seqno: 2, SnapEnd: 3, Base: -4, Repairing: true}).encode())
	f.Add([]byte(`{"offset":12}`))
	f.Add([]byte(`{"offset":12,"lines":1,"crc32":3735928559,"recent":3735928559,"size":12}`))
	f.Fuzz(func(t *testing.T, stored []byte) {
		var c checkpoint
		if err := c.decode("vb/7", stored); err != nil && !strings.Contains(err.Error(), `"vb/7"`) {
			t.Fatalf("%v does not name the position", err)
		} else if again := c.encode(); err == nil && stored != nil && !bytes.Equal(again[:len(again)-1], stored[:len(stored)-1]) { // the last byte is a switch
			t.Fatalf("it was read as %+v", c)
		}
	})
}
