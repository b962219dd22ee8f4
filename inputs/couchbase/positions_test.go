package couchbase

import "testing"

func TestACheckpointOfStateFormat1IsRead(t *testing.T) {
	var stored []byte
	for n := range byte(7) {
		stored = append(stored, 0, 0, 0, 0, 0, 0, 0, n+1)
	}
	want := checkpoint{UUID: 1, Seqno: 2, SnapStart: 3, SnapEnd: 4, Base: 5, Copy: 6, Sent: 7, Repairing: true}
	var got checkpoint
	if err := got.decode("vb/0", append(stored, 1)); err != nil || got != want {
		t.Errorf("got %+v, %v", got, err)
	}
}
