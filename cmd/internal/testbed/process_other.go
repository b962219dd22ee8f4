//go:build !linux

package testbed

import "syscall"

// dieWithParent has no kernel support here. The child stays in the parent's
// process group, so that Ctrl-C at least ends both.
func dieWithParent(*syscall.SysProcAttr) {}
