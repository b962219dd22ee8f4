package process

import (
	"fmt"
	"os"
	"os/exec"
	"syscall"

	pb "github.com/datastream-director/datastream/plugins/proto"
)

// go-plugin listens on a loopback port here, which every user of the machine can reach.
const needsTLS = true

const systemVariables = "SystemRoot SystemDrive ProgramData USERPROFILE APPDATA LOCALAPPDATA TEMP TMP PATHEXT ComSpec"

// bequeath has the process inherit two files. Handles have no fixed numbers, so variables name them. Release is called
// once the process has started.
func bequeath(cmd *exec.Cmd, lifeline, stdout *os.File) (release func(), err error) {
	attributes := &syscall.SysProcAttr{CreationFlags: syscall.CREATE_NEW_PROCESS_GROUP} // which keeps Ctrl-C from it
	pass := func(variable string, file *os.File) error {
		self, _ := syscall.GetCurrentProcess() // it cannot fail
		var handle syscall.Handle
		if err := syscall.DuplicateHandle(self, syscall.Handle(file.Fd()), self, &handle, 0, true, syscall.DUPLICATE_SAME_ACCESS); err != nil {
			return err
		}
		attributes.AdditionalInheritedHandles = append(attributes.AdditionalInheritedHandles, handle)
		cmd.Env = append(cmd.Env, fmt.Sprintf("%s=%d", variable, handle))
		return nil
	}
	if err := pass(pb.LifelineVariable, lifeline); err != nil {
		return nil, fmt.Errorf("pass a pipe to a plugin: %w", err)
	}
	_ = pass(pb.StdoutVariable, stdout) // a service has none
	cmd.SysProcAttr = attributes
	return func() {
		for _, handle := range attributes.AdditionalInheritedHandles {
			_ = syscall.CloseHandle(handle)
		}
	}, nil
}

// killWithGroup ends just the process, as a group here only receives console events.
func killWithGroup(p *os.Process) error { return p.Kill() }
