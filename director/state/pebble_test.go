package state

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
)

// fillUp opens a store on a disk that then makes no more files with a suffix, and writes until that is an error.
func fillUp(t *testing.T, open func(vfs.FS, string, *slog.Logger) (Store, error), suffix string, errno syscall.Errno) error {
	var full atomic.Bool
	s, err := open(errorfs.Wrap(vfs.NewMem(), errorfs.InjectorFunc(func(op errorfs.Op) error {
		if full.Load() && op.Kind == errorfs.OpCreate && strings.HasSuffix(op.Path, suffix) {
			return &fs.PathError{Op: "open", Path: op.Path, Err: errno}
		}
		return nil
	})), t.TempDir(), slog.Default())
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	full.Store(true)
	for value := make([]byte, 64<<10); err == nil; {
		err = s.Apply(t.Context(), Changes{{[]byte(rand.Text()), value}})
	}
	return err
}

func TestAFullDiskEndsTheProcessWithOneMessage(t *testing.T) {
	const variable = "DIRECTOR_TEST_FULL_DISK"
	faults := map[string]syscall.Errno{".log": syscall.ENOSPC, ".sst": syscall.EDQUOT}
	if suffix := os.Getenv(variable); suffix != "" {
		t.Fatal(fillUp(t, openPebble, suffix, faults[suffix]))
	}
	for suffix, errno := range faults {
		child := exec.Command(os.Args[0], "-test.run", t.Name(), "-test.timeout", "1m")
		child.Env = append(os.Environ(), variable+"="+suffix)
		output, _ := child.CombinedOutput()
		text := string(output)
		if child.ProcessState.ExitCode() != 1 || strings.Count(text, "\n") != 1 || !strings.Contains(text, "free space") || !strings.Contains(text, errno.Error()) {
			t.Errorf("with no room for a %s file: %v:\n%.1000s", suffix, child.ProcessState, text)
		}
	}
}

func TestAFullDiskFailsAScratchStoreAlone(t *testing.T) {
	if err := fillUp(t, openScratch, ".sst", syscall.ENOSPC); !errors.Is(err, syscall.ENOSPC) || !strings.Contains(err.Error(), "TMPDIR") {
		t.Errorf("got %v", err)
	}
}
