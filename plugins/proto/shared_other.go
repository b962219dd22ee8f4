//go:build !linux

package pb

import "os/exec"

// ShareMemory returns no memory, since only Linux can seal it against a plugin that shrinks it.
func ShareMemory(*exec.Cmd) (s *SharedMemory, started func()) { return nil, func() {} }

func inheritedMemory() *SharedMemory { return nil }

// Close has nothing to do.
func (*SharedMemory) Close() {}
