package process

import "syscall"

// Its own process group keeps Ctrl-C from a plugin. The death signal reaches one that does not watch its lifeline.
// It follows the spawning thread, which in Go ends only under a goroutine that locked it, and director has none.
func processAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}
