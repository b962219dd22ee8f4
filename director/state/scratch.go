package state

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/datastream-director/datastream/plugins/wait"
)

const scratchPattern = "director-scratch-*"

// OpenScratch returns an empty store in the folder for temporary files. Nothing in it is durable, and Close removes it.
func OpenScratch(log *slog.Logger) (Store, error) {
	removeAbandonedScratch()
	dir, err := os.MkdirTemp("", scratchPattern)
	if err != nil {
		return nil, fmt.Errorf("make a temporary folder (%w); set TMPDIR to one that can be written", err)
	}
	return openScratch(vfs.Default, dir, log)
}

func openScratch(files vfs.FS, dir string, log *slog.Logger) (Store, error) {
	failure := new(atomic.Pointer[error])
	options := pebbleOptions(files, log, func(err error) { failure.Store(&err) })
	options.DisableWAL = true
	options.MemTableStopWritesThreshold = math.MaxInt32 // Pebble would wait for ever for a flush that fails, so Apply waits
	db, err := pebble.Open(dir, options)
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(dir))
	}
	return scratchStore{pebbleStore{db, new(sync.Mutex), pebble.NoSync}, dir, failure}, nil
}

type scratchStore struct {
	pebbleStore
	dir     string
	failure *atomic.Pointer[error]
}

func (s scratchStore) Apply(ctx context.Context, changes Changes) error {
	const mostUnflushed = 24 << 20
	for {
		if err := s.failure.Load(); err != nil {
			return fmt.Errorf("%w; set TMPDIR to a folder with more room", *err)
		}
		if s.db.Metrics().MemTable.Size < mostUnflushed {
			return s.pebbleStore.Apply(ctx, changes)
		}
		if err := wait.For(ctx, time.Millisecond); err != nil {
			return err
		}
	}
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
