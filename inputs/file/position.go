package file

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/datastream-director/datastream/plugins/codec"
	"github.com/datastream-director/datastream/plugins/filesystem"
)

// A position says how much of one file is delivered.
type position struct {
	codec.Mark
	// Size and Modified, in Unix nanoseconds, are those of a file that was read to its end. While they stand, it need
	// not be read again.
	Size     int64 `json:"size,omitempty"`
	Modified int64 `json:"modified,omitempty"`
	// Path is the name under which a followed file was found. Its lines keep that name when it is rotated.
	Path string `json:"path,omitempty"`
	// Generation counts the followed files that had the name before, so that their equal lines stay apart.
	Generation int `json:"generation,omitempty"`
}

// parsePosition takes what it cannot read for the start, since reading again is harmless.
func parsePosition(stored []byte) (p position) {
	if json.Unmarshal(stored, &p) != nil {
		return position{}
	}
	return p
}

func (p *position) stored() []byte {
	data, _ := json.Marshal(p) // cannot fail for these types
	return data
}

func (p *position) covers(info fs.FileInfo) bool {
	return p.Modified != 0 && p.Modified == info.ModTime().UnixNano() && p.Size == info.Size()
}

// A fileID stays with a file when it is renamed.
type fileID string

const fileIDPrefix = "inode:"

func idAt(path string, info fs.FileInfo) fileID {
	return fileID(fileIDPrefix + filesystem.IDAt(path, info).String())
}

func idOf(file *os.File, info fs.FileInfo) fileID {
	return fileID(fileIDPrefix + filesystem.IDOf(file, info).String())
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
