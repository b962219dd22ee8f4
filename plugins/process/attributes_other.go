//go:build unix && !linux

package process

import "syscall"

// Its own process group keeps Ctrl-C from a plugin.
func processAttributes() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }
