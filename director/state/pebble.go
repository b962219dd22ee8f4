package state

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"slices"
	"sync"
	"syscall"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/bloom"
	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/datastream-director/datastream/plugins/filesystem"
)

// ErrInUse reports a state folder that another process holds.
var ErrInUse = errors.New("another director is using it; stop that one, or give this one its own --state")

func openFolder(ctx context.Context, dir string, log *slog.Logger) (Store, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil { // dead letters and queues hold users' documents
		return nil, err
	}
	s, err := openPebble(vfs.Default, dir, log)
	if err == nil {
		if err = checkFormat(ctx, s); err == nil {
			err = FinishImport(ctx, s)
		}
		if err != nil {
			s.Close()
		}
	}
	return s, err
}

// OpenMemory returns an empty store that lasts until it is closed.
func OpenMemory() (Store, error) { return openPebble(vfs.NewMem(), "", slog.New(slog.DiscardHandler)) }

type pebbleStore struct {
	db         *pebble.DB
	swapping   *sync.Mutex
	durability *pebble.WriteOptions
}

// pebbleOptions has failed called when the disk fails a flush or a compaction, which Pebble would try again at once
// and without end.
func pebbleOptions(files vfs.FS, log *slog.Logger, failed func(error)) *pebble.Options {
	background := func(err error) {
		if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
			failed(pathErr)
		} else {
			pebbleLog{log}.Errorf("%v", err)
		}
	}
	options := &pebble.Options{
		FS:                 files,
		EventListener:      &pebble.EventListener{BackgroundError: background},
		FormatMajorVersion: pebble.FormatTableFormatV6,
		Logger:             pebbleLog{log},
		CacheSize:          48 << 20, // of which the memtables take their share
		MemTableSize:       8 << 20,
	}
	options.Levels[0].FilterPolicy = bloom.FilterPolicy(10)
	return options
}

func openPebble(files vfs.FS, dir string, log *slog.Logger) (Store, error) {
	giveUp := func(err error) { pebbleLog{log}.Fatalf("%v", err) }
	files = vfs.OnDiskFull(files, func() { giveUp(syscall.ENOSPC) }) // Pebble would panic if that came between two logs
	db, err := pebble.Open(dir, pebbleOptions(files, log, giveUp))
	if filesystem.IsLocked(err) {
		return nil, ErrInUse
	}
	return pebbleStore{db, new(sync.Mutex), pebble.Sync}, err
}

func (s pebbleStore) Get(ctx context.Context, keys [][]byte, found func(int, []byte)) error {
	iter, err := s.db.NewIterWithContext(ctx, &pebble.IterOptions{UseL6Filters: true})
	if err != nil {
		return err
	}
	for i, key := range keys {
		if iter.SeekPrefixGE(key) {
			found(i, iter.Value())
		}
		if iter.Error() != nil { // the next seek would clear it
			break
		}
	}
	return iter.Close()
}

func (s pebbleStore) Scan(ctx context.Context, prefix, from []byte, visit func(key, value []byte) bool) error {
	iter, err := s.db.NewIterWithContext(ctx, &pebble.IterOptions{LowerBound: prefix, UpperBound: after(prefix)})
	if err != nil {
		return err
	}
	for ok := iter.SeekGE(from); ok && visit(iter.Key(), iter.Value()); {
		ok = iter.Next()
	}
	return iter.Close()
}

// after returns the first key beyond all that start with prefix, or nil if there is none.
func after(prefix []byte) []byte {
	for i, last := range slices.Backward(prefix) {
		if last < 0xFF {
			return append(bytes.Clone(prefix[:i]), last+1)
		}
	}
	return nil
}

func (s pebbleStore) Apply(_ context.Context, changes Changes) error {
	if len(changes) == 0 {
		return nil
	}
	batch := s.db.NewBatch()
	defer batch.Close()
	for _, c := range changes {
		// These fail only in an indexed batch.
		if len(c.Value) == 0 {
			_ = batch.Delete(c.Key, nil)
		} else {
			_ = batch.Set(c.Key, c.Value, nil)
		}
	}
	return batch.Commit(s.durability)
}

func (s pebbleStore) Swap(ctx context.Context, old []byte, change Change) (bool, error) {
	s.swapping.Lock()
	defer s.swapping.Unlock()
	if now, err := GetValue(ctx, s, change.Key); err != nil || !bytes.Equal(now, old) {
		return false, err
	}
	return true, s.Apply(ctx, Changes{change})
}

func (s pebbleStore) Close() error { return s.db.Close() }

type pebbleLog struct{ log *slog.Logger }

func (l pebbleLog) Infof(format string, args ...any) { l.log.Debug(fmt.Sprintf(format, args...)) }

func (l pebbleLog) Errorf(format string, args ...any) {
	l.log.Error("the state store failed", "error", fmt.Sprintf(format, args...))
}

// Fatalf must not return. Pebble calls it when it cannot write its log, and what it has stored stays whole.
func (l pebbleLog) Fatalf(format string, args ...any) {
	l.log.Error("the state store cannot be written; free space on its disk and start again", "error", fmt.Sprintf(format, args...))
	os.Exit(1)
}
