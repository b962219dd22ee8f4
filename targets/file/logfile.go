package file

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
)

// A logFile is opened for each append, so that it can be rotated or removed at any time.
type logFile struct {
	path string
	log  *slog.Logger
	// whole says that the last append finished, so the file ends with a line end.
	whole bool
}

// append returns once the lines are on the disk.
func (f *logFile) append(lines []byte) error {
	info, err := os.Stat(f.path)
	isNew := errors.Is(err, fs.ErrNotExist)
	if isNew {
		err = makeFolder(filepath.Dir(f.path))
	}
	if err != nil {
		return err
	}
	regular := isNew || info.Mode().IsRegular()
	if regular && !isNew && !f.whole {
		if err := f.repair(); err != nil {
			return err
		}
	}
	file, err := os.OpenFile(f.path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o640)
	if err != nil {
		return err
	}
	if _, err = file.Write(lines); err == nil && regular {
		err = file.Sync()
	}
	if err = errors.Join(err, file.Close()); err == nil && isNew {
		err = syncFolder(filepath.Dir(f.path))
	}
	f.whole = err == nil
	return err
}

// repair cuts off half an object, which was never confirmed and so comes again. Any other last line may be
// someone else's, and only gets its line end.
func (f *logFile) repair() error {
	file, err := os.OpenFile(f.path, os.O_RDWR, 0) // Windows cannot truncate a file that is open for appending
	if err != nil {
		return err
	}
	defer file.Close()
	start, size, err := lastLine(file)
	if err != nil || start == size {
		return err
	}
	var first [1]byte
	if _, err := file.ReadAt(first[:], start); err != nil {
		return err
	}
	if first[0] == '{' {
		err := json.NewDecoder(io.NewSectionReader(file, start, size-start)).Decode(new(json.RawMessage))
		if errors.Is(err, io.ErrUnexpectedEOF) {
			f.log.Warn("removed the half-written last line that a crash left", "path", f.path, "bytes", size-start)
			return file.Truncate(start)
		}
	}
	_, err = file.WriteString("\n")
	return err
}

// lastLine returns the offsets between which the file has no more line ends.
func lastLine(file *os.File) (start, size int64, err error) {
	if size, err = file.Seek(0, io.SeekEnd); err != nil {
		return 0, 0, err
	}
	buffer := make([]byte, 64<<10)
	for start = size; start > 0; {
		block := buffer[:min(start, int64(len(buffer)))]
		start -= int64(len(block))
		if _, err := file.ReadAt(block, start); err != nil {
			return 0, 0, err
		}
		if i := bytes.LastIndexByte(block, '\n'); i >= 0 {
			return start + int64(i) + 1, size, nil
		}
	}
	return 0, size, nil
}

// makeFolder syncs each parent, since a file is only as durable as the names that lead to it.
func makeFolder(path string) error {
	parent := filepath.Dir(path)
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) || parent == path {
		return err
	}
	if err := makeFolder(parent); err != nil {
		return err
	}
	if err := os.MkdirAll(path, 0o750); err != nil {
		return err
	}
	return syncFolder(parent)
}

func syncFolder(path string) error {
	folder, err := os.Open(path)
	if err != nil {
		return err
	}
	defer folder.Close()
	_ = folder.Sync() // some file systems cannot sync a folder
	return nil
}
