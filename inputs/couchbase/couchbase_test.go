package couchbase

import (
	"testing"

	"github.com/couchbase/gocbcore/v10"
)

func TestAGroupSplitsVBucketsAsTheConnectorDoes(t *testing.T) {
	for member, want := range [][2]int{{0, 342}, {342, 683}, {683, 1024}} {
		if first, end := (Group{member + 1, 3}).share(1024); [2]int{first, end} != want {
			t.Errorf("member %d has %d to %d, not %v", member+1, first, end, want)
		}
	}
	for total := 1; total <= 100; total++ {
		next := 0
		for member := 1; member <= total; member++ {
			first, end := Group{member, total}.share(64)
			if first != next || end < first {
				t.Fatalf("member %d of %d has %d to %d, after %d", member, total, first, end, next)
			}
			next = end
		}
		if next != 64 {
			t.Errorf("%d members cover %d of 64 vbuckets", total, next)
		}
	}
}

func TestWildcardsDoNotReachTheSystemScope(t *testing.T) {
	for _, c := range []struct {
		selection
		name string
		want bool
	}{
		{nil, "_default._default", true},
		{nil, "_system._mobile", false},
		{selection{"*.*"}, "_system._mobile", false},
		{selection{"_system.*"}, "_system._mobile", true},
		{selection{"inventory.air*"}, "inventory.airline", true},
		{selection{"inventory.air*"}, "inventory.hotel", false},
	} {
		if c.matches(c.name) != c.want {
			t.Errorf("%v matching %s is not %t", c.selection, c.name, c.want)
		}
	}
}

func TestMetadataIsSpelledAsTheConnectorDoes(t *testing.T) {
	e := &event{
		DcpMutation: gocbcore.DcpMutation{Key: []byte(`a"b`), SeqNo: 9, RevNo: 12, Cas: 0x17a0000000000001, Expiry: 0x70000000, Flags: 0x82000006},
		vb:          &vbucket{id: 98, checkpoint: checkpoint{UUID: 1<<64 - 2}},
	}
	const want = `{"id":"a\"b","rev":"12-17a00000000000017000000082000006","flags":-2113929210,"expiration":1879048192,` +
		`"vbucket":98,"vbuuid":-2,"seqno":9,"revSeqno":12,"cas":1702360659146047489,"lockTime":0}`
	if got := string(appendMeta(nil, e)); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}
