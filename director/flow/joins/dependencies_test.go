package joins

import (
	"testing"

	"github.com/datastream-director/datastream/director/flow/batch"
	"github.com/datastream-director/datastream/director/flow/lookup"
	"github.com/datastream-director/datastream/director/state"
	"github.com/datastream-director/datastream/plugins/record"
)

// A target refuses what is older than a resend, so what the resend has joined must be watched until something newer comes.
func TestOlderRecordsRemoveNoDependency(t *testing.T) {
	store, err := state.OpenMemory()
	if err != nil {
		t.Fatal(err)
	}
	defer store.Close()
	d := &Dependencies{store: store, fields: []*joinedField{lookupField("shop.brands", "_id")}, dependents: []byte("d"), subjects: []byte("s")}
	for _, step := range []struct {
		op           record.Op
		version      int64
		joined, want string // a letter for each subject
	}{
		{record.Insert, 1, "a", "a"},
		{record.Copy, 9, "a", "a"},
		{record.Update, 2, "b", "ab"},
		{record.Delete, 3, "", "ab"},
		{record.Drop, 4, "", "ab"},
		{record.Insert, 5, "c", "abc"},
		{record.Update, 10, "d", "d"},
		{record.Update, 10, "e", "e"},
		{record.Drop, 11, "", ""},
	} {
		b := &batch.Batch{Records: []record.Record{{Op: step.op, Namespace: "shop.items", Key: record.Key("key"), Version: step.version}}}
		for _, letter := range []byte(step.joined) {
			b.Uses = append(b.Uses, lookup.Use{Answer: &lookup.Answer{Subject: lookup.Subject{letter}}})
		}
		if err := d.Record(t.Context(), []*batch.Batch{b}); err != nil {
			t.Fatal(err)
		}
		var got []byte
		err := store.Scan(t.Context(), d.dependents, nil, func(key, _ []byte) bool {
			got = append(got, key[len(d.dependents)])
			return true
		})
		if err != nil || string(got) != step.want {
			t.Fatalf("after the %s of version %d the subjects are %q (%v), want %q", step.op, step.version, got, err, step.want)
		}
	}
}
