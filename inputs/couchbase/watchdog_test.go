package couchbase

import (
	"errors"
	"testing"
)

func TestTheWatchdogTellsSilenceFromIdleness(t *testing.T) {
	at := func(state streamState) vbucket { return vbucket{state: state, checkpoint: checkpoint{Seqno: 5}} }
	for name, c := range map[string]struct {
		vb                 vbucket
		highs              map[uint16]uint64
		heard              bool
		restarts, troubled bool
	}{
		"an idle stream":                   {vb: at(streaming), highs: map[uint16]uint64{0: 5}},
		"one that waits its turn":          {vb: at(streaming), highs: map[uint16]uint64{0: 9}, heard: true},
		"one that is behind and silent":    {vb: at(streaming), highs: map[uint16]uint64{0: 9}, restarts: true},
		"one whose node does not answer":   {vb: at(streaming), heard: true, restarts: true},
		"one that never opens":             {vb: at(opening), highs: map[uint16]uint64{0: 5}, restarts: true},
		"one whose node is known to be up": {vb: vbucket{fault: errors.New("moved"), failures: 1}, highs: map[uint16]uint64{0: 5}},
		"one whose node is down":           {vb: vbucket{fault: errors.New("down"), failures: 1}, troubled: true},
	} {
		r := &reader{input: new(input), vbuckets: []*vbucket{&c.vb, {id: 1}}, watchdog: watchdog{heard: c.heard}}
		var err error
		for round := 0; round < 10 && err == nil; round++ {
			err = r.judge(c.highs)
		}
		if trouble := *r.health.Load(); (err != nil) != c.restarts || (trouble != nil) != c.troubled {
			t.Errorf("%s: the read ends with %v, and its trouble is %v", name, err, trouble)
		}
	}
}
