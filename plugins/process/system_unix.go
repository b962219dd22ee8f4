//go:build unix

package process

import (
	"os"
	"os/exec"
	"syscall"

	pb "github.com/datastream-director/datastream/plugins/proto"
)

// The plugin's socket is in a private folder, so nobody else can connect.
const needsTLS = false

const systemVariables = "HOME TMPDIR"

// bequeath has the process inherit two files. Release is called once it has started.
func bequeath(cmd *exec.Cmd, lifeline, stdout *os.File) (release func(), err error) {
	cmd.SysProcAttr = processAttributes()
	cmd.ExtraFiles = []*os.File{pb.LifelineFD - 3: lifeline, pb.StdoutFD - 3: stdout}
	return func() {}, nil
}

func killWithGroup(p *os.Process) error { return syscall.Kill(-p.Pid, syscall.SIGKILL) }
