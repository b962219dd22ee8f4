package couchtest

import "testing"

func TestWhoMustRollBack(t *testing.T) {
	const old, current, stranger = 1, 2, 3
	vb := &vbucket{items: make([]item, 1000), purged: 100, history: []branch{{current, 850}, {old, 0}}}
	for name, c := range map[string]struct {
		request
		to     uint64
		needed bool
	}{
		"a new consumer":                {request{stranger, 0, 0, 0}, 0, false},
		"one on the current branch":     {request{current, 900, 880, 950}, 0, false},
		"one before the fork":           {request{old, 800, 700, 850}, 0, false},
		"one that only saw a marker":    {request{old, 850, 850, 900}, 0, false},
		"one past the fork":             {request{old, 900, 800, 900}, 850, true},
		"one in a snapshot across it":   {request{old, 820, 800, 900}, 800, true},
		"one ahead of the server":       {request{current, 1200, 1200, 1200}, 1000, true},
		"one behind a purged tombstone": {request{current, 99, 99, 99}, 0, true},
		"one from an unrelated history": {request{stranger, 500, 500, 500}, 0, true},
	} {
		if to, needed := vb.rollback(c.request); needed != c.needed || needed && to != c.to {
			t.Errorf("%s: got %d, %t; want %d, %t", name, to, needed, c.to, c.needed)
		}
	}
}
