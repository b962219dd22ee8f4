package script

import (
	"strings"
	"testing"
)

func TestAGrowingHeapRingsTheAlarm(t *testing.T) {
	heap, rang := liveHeap(), make(chan error, 1)
	grow := func() uint64 {
		heap += mostGrowth / 2
		return heap
	}
	a := newAlarm(LongestTimeout, grow, func(cause error) {
		select {
		case rang <- cause:
		default:
		}
	})
	a.start()
	if cause := <-rang; !a.stop() || !strings.Contains(cause.Error(), "1 GiB of memory") {
		t.Errorf("got %v", cause)
	}
}
