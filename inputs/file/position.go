package file

import (
	"encoding/json"
	"errors"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"time"
	"unicode/utf8"
)

// A mark is a place in a file, with a checksum of all that comes before it.
type mark struct {
	Offset int64  `json:"offset"`
	Lines  int64  `json:"lines"`
	Sum    uint32 `json:"crc32"`
}

func (m *mark) pass(data []byte) {
	m.Offset += int64(len(data))
	m.Sum = crc32.Update(m.Sum, crc32.IEEETable, data)
}

// A position says how much of one file is delivered.
type position struct {
	mark
	// Modified is the file's time, in Unix nanoseconds. While that stands, the checksum need not be verified.
	Modified int64 `json:"modified,omitempty"`
	// Unfinished is the start of a last line that was unreadable and had no end. Its writer may yet finish it.
	Unfinished *mark `json:"unfinished,omitempty"`
}

// positionKey is the path, unless the protocol cannot carry it.
func positionKey(path string) string {
	if utf8.ValidString(path) {
		return path
	}
	return strconv.Quote(path)
}

// settledTime is 0 for a file so fresh that another change could get the same time.
func settledTime(info fs.FileInfo) int64 {
	const coarsestClock = 2 * time.Second
	if time.Since(info.ModTime()) < coarsestClock {
		return 0
	}
	return info.ModTime().UnixNano()
}

// resume returns the stored position if the file still starts with the bytes that were delivered.
func resume(file *os.File, info fs.FileInfo, stored []byte) (p position, intact bool, err error) {
	if json.Unmarshal(stored, &p) != nil || p.Offset > info.Size() {
		return position{}, len(stored) == 0, nil
	}
	if p.Modified == 0 || p.Modified != info.ModTime().UnixNano() || p.Offset != info.Size() {
		sum := crc32.NewIEEE()
		if _, err := io.Copy(sum, io.NewSectionReader(file, 0, p.Offset)); err != nil || sum.Sum32() != p.Sum {
			return position{}, false, err
		}
	}
	if p.Unfinished != nil && info.Size() > p.Offset {
		p = position{mark: *p.Unfinished}
	}
	return p, true, nil
}

// vanished removes the positions of deleted files. Those of a missing folder stay, as its volume may come back.
func vanished(positions map[string][]byte) map[string][]byte {
	removals := map[string][]byte{}
	for path := range positions {
		if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) && filepath.IsAbs(path) {
			if _, err := os.Stat(filepath.Dir(path)); err == nil {
				removals[path] = nil
			}
		}
	}
	return removals
}
