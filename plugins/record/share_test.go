package record_test

import (
	"testing"

	"github.com/datastream-director/datastream/plugins/record"
)

func TestAShareRemovesItsPartitionsButForWhatItKeeps(t *testing.T) {
	if got := record.Partition([]byte("k"), 1024); got != 98 {
		t.Errorf("k is in partition %d of 1024, not in Couchbase's vbucket 98", got)
	}
	sent := record.Share{Partitions: 1024, Keep: record.Hashes{^uint64(0), record.KeepHash([]byte("kept")), 0}}
	for _, key := range []string{"kept", "k", "gone"} {
		sent.Only = append(sent.Only, record.Partition([]byte(key), 1024))
	}
	share, err := (&record.Record{Op: record.Drop, Meta: sent.Meta()}).Share()
	if err != nil {
		t.Fatal(err)
	}
	for key, want := range map[string]bool{"k": true, "gone": true, "kept": false, "elsewhere": false} {
		if share.Removes([]byte(key)) != want {
			t.Errorf("Removes(%q) is not %t", key, want)
		}
	}
}

func TestADamagedShareIsNotTakenForAWholeDrop(t *testing.T) {
	for _, meta := range []string{`{"share":{"only":[1]}}`, `{"share":{"partitions":4,"keep":"AAAA"}}`, `{"share":`} {
		if _, err := (&record.Record{Op: record.Drop, Meta: []byte(meta)}).Share(); err == nil {
			t.Errorf("%s was accepted", meta)
		}
	}
}
