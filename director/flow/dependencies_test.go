package flow

import (
	"testing"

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
	d := &dependencies{store: store, topics: []*topic{lookupTopic("shop.brands", "_id")}, dependents: []byte("d"), subjects: []byte("s")}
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
		b := &batch{records: []record.Record{{Op: step.op, Namespace: "shop.items", Key: record.Key("key"), Version: step.version}}}
		for _, letter := range []byte(step.joined) {
			b.uses = append(b.uses, use{answer: &answer{subject: subject{letter}}})
		}
		if err := d.record(t.Context(), []*batch{b}); err != nil {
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
