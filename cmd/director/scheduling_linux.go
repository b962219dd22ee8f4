package main

import (
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

// scheduleForThroughput keeps director and its plugins, which inherit this, from interrupting each other whenever
// one hands the next some bytes. Where cores are few, that is a fifth of their work. It leaves their share of the
// cores as it is, and any policy that the operator has chosen.
func scheduleForThroughput() {
	threads, _ := os.ReadDir("/proc/self/task")
	for _, thread := range threads {
		id, _ := strconv.Atoi(thread.Name())
		if attr, err := unix.SchedGetAttr(id, 0); err == nil && attr.Policy == unix.SCHED_NORMAL {
			attr.Policy = unix.SCHED_BATCH
			_ = unix.SchedSetAttr(id, attr, 0) // a sandbox may refuse, which costs only speed
		}
	}
}
