package main

import (
	"io"
	"testing"
	"time"
)

func TestFloorsAreHeldToMedians(t *testing.T) {
	runs := func(seconds ...time.Duration) standing {
		var s standing
		for _, n := range seconds {
			s.results = append(s.results, result{documents: 1000, elapsed: n * time.Second, cpu: n * time.Second})
		}
		return s
	}
	fourTimesBetter := []standing{runs(100, 1, 2), runs(8, 9, 7)}
	for _, test := range []struct {
		floor floor
		want  bool
	}{
		{floor{rate, 3.9}, true},
		{floor{rate, 4.1}, false},
		{floor{cpu, 0.26}, true},
		{floor{cpu, 0.24}, false},
		{floor{memory, 1}, false}, // nothing was measured
	} {
		if got := report(io.Discard, workload{floors: []floor{test.floor}}, fourTimesBetter); got != test.want {
			t.Errorf("%v: held is %t, want %t", test.floor, got, test.want)
		}
	}
}
