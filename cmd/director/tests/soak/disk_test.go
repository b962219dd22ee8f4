package soak

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/datastream-director/datastream/cmd/internal/e2e"
	"github.com/datastream-director/datastream/cmd/internal/testbed"
)

// A disk is the folder that holds a director's state.
type disk string

// mountDisk returns a small tmpfs. A process holds it in namespaces of its own, so it needs no privilege, and is gone
// however the soak ends.
func mountDisk(t *testing.T) disk {
	const script = `mount -t tmpfs -o size=192m soak "$0" && cd "$0" && echo mounted && exec sleep infinity`
	holder, err := testbed.Start(exec.Command("unshare", "--map-root-user", "--mount", "sh", "-c", script, t.TempDir()))
	if err == nil {
		t.Cleanup(holder.Kill)
		err = holder.Until(e2e.Context(t), func(context.Context) error {
			if !strings.HasSuffix(holder.Output(), "mounted\n") {
				return errors.New("nothing is mounted")
			}
			return nil
		})
	}
	if err != nil {
		t.Fatalf("the soak needs a disk that it can fill; install unshare, and allow user namespaces: %v", err)
	}
	return disk(fmt.Sprintf("/proc/%d/cwd", holder.PID()))
}

func (d disk) state() string { return filepath.Join(string(d), ".director") }

// used returns the length of the state's files.
func (d disk) used() (bytes int64) {
	_ = filepath.WalkDir(d.state(), func(_ string, entry fs.DirEntry, err error) error { // files come and go
		if err == nil {
			if info, err := entry.Info(); err == nil {
				bytes += info.Size()
			}
		}
		return nil
	})
	return bytes
}

// fill takes all the room that is left. It suits only what mountDisk returns.
func (d disk) fill(t *testing.T) {
	ballast := e2e.Must(os.OpenFile(d.ballast(), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600))(t)
	defer ballast.Close()
	for block := make([]byte, 1<<20); ; {
		_, err := ballast.Write(block)
		if errors.Is(err, syscall.ENOSPC) {
			return
		}
		e2e.Check(t, err)
	}
}

func (d disk) free(t *testing.T) { e2e.Check(t, os.Remove(d.ballast())) }

func (d disk) ballast() string { return filepath.Join(string(d), "ballast") }
