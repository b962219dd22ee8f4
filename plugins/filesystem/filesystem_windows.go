package filesystem

import (
	"errors"
	"io/fs"
	"os"

	"golang.org/x/sys/windows"
)

// IDAt returns the ID of the file at a path, which info describes.
func IDAt(path string, info fs.FileInfo) ID {
	file, err := open(path, 0)
	if err != nil {
		return ID{}
	}
	defer file.Close()
	return IDOf(file, info)
}

// IDOf returns the ID of an open file, which info describes.
func IDOf(file *os.File, _ fs.FileInfo) ID {
	var facts windows.ByHandleFileInformation
	if windows.GetFileInformationByHandle(windows.Handle(file.Fd()), &facts) != nil {
		return ID{}
	}
	return ID{uint64(facts.VolumeSerialNumber), uint64(facts.FileIndexHigh)<<32 | uint64(facts.FileIndexLow)}
}

// Open opens a file for reading, and lets others rename or remove it meanwhile, as os.Open does not.
func Open(path string) (*os.File, error) { return open(path, windows.GENERIC_READ) }

func open(path string, access uint32) (*os.File, error) {
	const shared = windows.FILE_SHARE_READ | windows.FILE_SHARE_WRITE | windows.FILE_SHARE_DELETE
	name, err := windows.UTF16PtrFromString(path)
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	handle, err := windows.CreateFile(name, access, shared, nil, windows.OPEN_EXISTING, windows.FILE_FLAG_BACKUP_SEMANTICS, 0)
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	return os.NewFile(uintptr(handle), path), nil
}

// SyncFolder does nothing, as Windows cannot flush a folder that is open for reading, and journals its names.
func SyncFolder(*os.File) error { return nil }

// IsLocked reports whether an error says that another process holds a file.
func IsLocked(err error) bool { return errors.Is(err, windows.ERROR_SHARING_VIOLATION) }
