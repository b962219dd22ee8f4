package state

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
)

const scratchPattern = "director-scratch-*"

// OpenScratch returns an empty store in the folder for temporary files. Nothing in it is durable, and Close removes it.
func OpenScratch(log *slog.Logger) (Store, error) {
	removeAbandonedScratch()
	dir, err := os.MkdirTemp("", scratchPattern)
	if err != nil {
		return nil, fmt.Errorf("make a temporary folder (%w); set TMPDIR to one that can be written", err)
	}
	options := pebbleOptions(vfs.Default, log)
	options.DisableWAL = true
	db, err := pebble.Open(dir, options)
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(dir))
	}
	return scratchStore{pebbleStore{db, new(sync.Mutex), pebble.NoSync}, dir}, nil
}

type scratchStore struct {
	pebbleStore
	dir string
}

func (s scratchStore) Close() error { return errors.Join(s.pebbleStore.Close(), os.RemoveAll(s.dir)) }

// removeAbandonedScratch clears up after crashes, as far as it may. A folder that is new may not be locked yet.
func removeAbandonedScratch() {
	dirs, _ := filepath.Glob(filepath.Join(os.TempDir(), scratchPattern))
	for _, dir := range dirs {
		if info, err := os.Lstat(dir); err != nil || !info.IsDir() || time.Since(info.ModTime()) < time.Minute {
			continue
		}
		if lock, err := vfs.Default.Lock(filepath.Join(dir, "LOCK")); err == nil {
			_, _ = os.RemoveAll(dir), lock.Close()
		}
	}
}
