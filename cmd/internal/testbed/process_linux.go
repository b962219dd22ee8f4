package testbed

import "syscall"

// dieWithParent also gives the child its own process group, so that Ctrl-C
// reaches only the parent, which then stops its children in order.
func dieWithParent(attr *syscall.SysProcAttr) {
	attr.Pdeathsig = syscall.SIGKILL
	attr.Setpgid = true
}
