package main

import (
	"os"
	"runtime/debug"
)

// paceCollector sets the garbage collector's pace, unless GOGC does. An input holds little and gets a new buffer
// from its client for all that it reads. The other processes hold pooled buffers and make little garbage.
func paceCollector(input bool) {
	switch {
	case os.Getenv("GOGC") != "":
	case input:
		debug.SetGCPercent(200)
	default:
		debug.SetGCPercent(50)
	}
}
