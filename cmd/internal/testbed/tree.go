package testbed

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"
)

// clockTick is USER_HZ, the unit of times in /proc, which is fixed by the ABI.
const clockTick = 10 * time.Millisecond

// Usage describes one live process.
type Usage struct {
	PID  int
	Args []string
	CPU  time.Duration // user and system time, with that of the children it has waited for
	PSS  int64         // resident bytes, with each shared page divided among its users
}

// Tree lists the process pid, first, and all its live descendants. It reads
// /proc, so it works on Linux only.
func Tree(pid int) ([]Usage, error) {
	entries, err := os.ReadDir("/proc")
	if err != nil {
		return nil, err
	}
	var tree []Usage
	children := map[int][]Usage{}
	for _, entry := range entries {
		id, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		parent, cpu, alive := readStat(id)
		switch {
		case !alive:
		case id == pid:
			tree = append(tree, Usage{PID: id, CPU: cpu})
		default:
			children[parent] = append(children[parent], Usage{PID: id, CPU: cpu})
		}
	}
	if len(tree) == 0 {
		return nil, fmt.Errorf("process %d: %w", pid, os.ErrProcessDone)
	}
	for i := 0; i < len(tree); i++ {
		id := tree[i].PID
		tree[i].Args = strings.Split(strings.TrimSuffix(readProc(id, "cmdline"), "\x00"), "\x00")
		tree[i].PSS = readPSS(id)
		tree = append(tree, children[id]...)
	}
	return tree, nil
}

// readProc returns nothing for a process that has just exited.
func readProc(pid int, name string) string {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, name))
	return string(text)
}

func readStat(pid int) (parent int, cpu time.Duration, alive bool) {
	// Fields are counted from the end of the name, which may hold anything.
	const state, ppid, utime, cstime = 0, 1, 11, 14
	stat := readProc(pid, "stat")
	fields := strings.Fields(stat[strings.LastIndexByte(stat, ')')+1:])
	if len(fields) <= cstime || fields[state] == "Z" {
		return 0, 0, false
	}
	parent, _ = strconv.Atoi(fields[ppid])
	for _, field := range fields[utime : cstime+1] {
		ticks, _ := strconv.Atoi(field)
		cpu += time.Duration(ticks) * clockTick
	}
	return parent, cpu, true
}

func readPSS(pid int) int64 {
	_, rest, _ := strings.Cut(readProc(pid, "smaps_rollup"), "\nPss:")
	number, _, _ := strings.Cut(rest, "kB")
	kilobytes, _ := strconv.ParseInt(strings.TrimSpace(number), 10, 64)
	return kilobytes << 10
}
