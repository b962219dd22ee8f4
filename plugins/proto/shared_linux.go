package pb

import (
	"fmt"
	"os"
	"os/exec"
	"strconv"

	"golang.org/x/sys/unix"
)

// ShareMemory has a plugin's process inherit new shared memory, after the files that it has been given so far.
// Started is called once the process has started, or failed to. Where a sandbox forbids this, the memory is nil.
func ShareMemory(cmd *exec.Cmd) (s *SharedMemory, started func()) {
	descriptor, err := unix.MemfdCreate("director", unix.MFD_CLOEXEC|unix.MFD_ALLOW_SEALING)
	if err != nil {
		return nil, func() {}
	}
	file := os.NewFile(uintptr(descriptor), "shared memory")
	if err = file.Truncate(sharedBytes); err == nil {
		// If a plugin could shrink the file, touching the memory would kill director.
		_, err = unix.FcntlInt(file.Fd(), unix.F_ADD_SEALS, unix.F_SEAL_SHRINK|unix.F_SEAL_GROW|unix.F_SEAL_SEAL)
	}
	if err == nil {
		s = mapShared(descriptor)
	}
	if s != nil {
		cmd.ExtraFiles = append(cmd.ExtraFiles, file)
		cmd.Env = append(cmd.Env, fmt.Sprintf("%s=%d", SharedMemoryVariable, 2+len(cmd.ExtraFiles)))
	}
	return s, func() { file.Close() }
}

// inheritedMemory is a plugin's side of ShareMemory.
func inheritedMemory() *SharedMemory {
	descriptor, err := strconv.Atoi(os.Getenv(SharedMemoryVariable))
	if err != nil {
		return nil
	}
	// A wrapper may have closed the descriptor, and then the number can be that of any file.
	if seals, err := unix.FcntlInt(uintptr(descriptor), unix.F_GET_SEALS, 0); err != nil || seals&unix.F_SEAL_SHRINK == 0 {
		return nil
	}
	defer unix.Close(descriptor)
	s := mapShared(descriptor)
	if s != nil {
		s.header().mapped.Store(1)
	}
	return s
}

func mapShared(descriptor int) *SharedMemory {
	bytes, err := unix.Mmap(descriptor, 0, sharedBytes, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	if err != nil {
		return nil
	}
	return &SharedMemory{bytes: bytes}
}

// Close unmaps the memory, once no message is being copied.
func (s *SharedMemory) Close() {
	if s == nil {
		return
	}
	s.mapping.Lock()
	defer s.mapping.Unlock()
	_ = unix.Munmap(s.bytes) // it fails only if it has been done
	s.bytes = nil
}
