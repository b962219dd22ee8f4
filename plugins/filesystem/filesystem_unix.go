//go:build unix

package filesystem

import (
	"errors"
	"io/fs"
	"os"
	"syscall"
)

// IDAt returns the ID of the file at a path, which info describes.
func IDAt(_ string, info fs.FileInfo) ID {
	stat := info.Sys().(*syscall.Stat_t)
	return ID{uint64(stat.Dev), stat.Ino} //nolint:unconvert // its type differs among systems
}

// IDOf returns the ID of an open file, which info describes.
func IDOf(_ *os.File, info fs.FileInfo) ID { return IDAt("", info) }

// Open opens a file for reading, and lets others rename or remove it meanwhile.
func Open(path string) (*os.File, error) { return os.Open(path) }

// SyncFolder makes the names in an open folder durable.
func SyncFolder(folder *os.File) error { return folder.Sync() }

// IsLocked reports whether an error says that another process holds a file.
func IsLocked(err error) bool { return errors.Is(err, syscall.EAGAIN) }
