package file

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/datastream-director/datastream/plugins/codec"
	"github.com/datastream-director/datastream/plugins/filesystem"
	"github.com/datastream-director/datastream/plugins/sdk"
	"github.com/datastream-director/datastream/plugins/wait"
)

const (
	pollInterval = 200 * time.Millisecond
	// quietTime is how long a writer may take to leave a rotated file, or to finish a multi-line record.
	quietTime = 5 * time.Second
)

// A follower knows files by their inodes and keeps them open, so that a rotated one is read to its end.
type follower struct {
	*reader
	files map[fileID]*followed
	// byPath holds the positions of runs that did not follow.
	byPath map[string][]byte
}

type followed struct {
	openFile
	verified bool
	// finished says that the last record was delivered although it has no end.
	finished bool
	// active is when the file last grew or matched the glob.
	active time.Time
}

func (r *reader) followFiles(ctx context.Context, start *sdk.Start) error {
	f := &follower{reader: r, files: map[fileID]*followed{}, byPath: start.Positions}
	defer func() {
		for _, file := range f.files {
			file.Close()
		}
	}()
	if err := f.reopen(ctx, start.Positions); err != nil {
		return err
	}
	for {
		if err := f.poll(ctx); err != nil || start.Once {
			return err
		}
		if err := wait.For(ctx, pollInterval); err != nil {
			return err
		}
	}
}

// reopen finds the files that have positions, under whatever names they have now.
func (f *follower) reopen(ctx context.Context, positions map[string][]byte) error {
	matching, err := f.match(false)
	if err != nil {
		return err
	}
	paths, removals := map[fileID]string{}, map[string][]byte{}
	for _, listed := range matching {
		paths[listed.id] = listed.path
	}
	for key, stored := range positions {
		if !strings.HasPrefix(key, fileIDPrefix) {
			continue
		}
		id, at := fileID(key), parsePosition(stored)
		path, matches := paths[id]
		if !matches {
			path = findRotated(at, id)
		}
		file, err := filesystem.Open(path)
		if errors.Is(err, fs.ErrNotExist) {
			removals[key] = nil
			continue
		} else if err != nil {
			return explain(path, err)
		}
		// A deleted file's inode soon serves another.
		if path != at.Path && errors.Is(f.codec.Verify(ctx, file, at.Mark), codec.ErrChanged) {
			file.Close()
			removals[key] = nil
			continue
		}
		f.files[id] = &followed{openFile: openFile{file, at.Path, key, at}, active: time.Now()}
	}
	return f.emit(sdk.Batch{Positions: removals})
}

// findRotated returns the path that a file has in its old folder, or nothing.
func findRotated(at position, id fileID) string {
	folder, name := filepath.Split(at.Path)
	stem := strings.TrimSuffix(name, filepath.Ext(name))
	entries, _ := os.ReadDir(folder)
	for _, entry := range entries {
		// With no content to verify, only the name tells the file from a stranger that has got its inode.
		plausible := at.Offset > 0 || strings.HasPrefix(entry.Name(), stem)
		if info, err := entry.Info(); err == nil && plausible && info.Mode().IsRegular() && idAt(filepath.Join(folder, entry.Name()), info) == id {
			return filepath.Join(folder, entry.Name())
		}
	}
	return ""
}

func (f *follower) poll(ctx context.Context) error {
	matching, err := f.match(false)
	if err != nil {
		return err
	}
	began := time.Now()
	for _, listed := range matching {
		if file, ok := f.files[listed.id]; ok {
			file.active = began
		} else if err := f.add(listed.path); err != nil {
			return err
		}
	}
	oldestFirst := func(a, b *followed) int {
		return cmp.Or(cmp.Compare(a.path, b.path), cmp.Compare(a.at.Generation, b.at.Generation))
	}
	for _, file := range slices.SortedFunc(maps.Values(f.files), oldestFirst) {
		if err := f.catchUp(ctx, file, began); err != nil {
			return err
		}
	}
	return nil
}

func (f *follower) add(path string) error {
	file, err := f.open(path)
	if file == nil {
		return err
	}
	info, err := file.Stat()
	if err != nil || f.files[idOf(file, info)] != nil {
		return errors.Join(err, file.Close())
	}
	at := position{Mark: parsePosition(f.byPath[positionKey(path)]).Mark, Path: path}
	delete(f.byPath, positionKey(path))
	for _, other := range f.files {
		if other.path == path {
			at.Generation = max(at.Generation, other.at.Generation+1)
		}
	}
	added := &followed{openFile: openFile{file, path, string(idOf(file, info)), at}, active: time.Now()}
	f.files[idOf(file, info)] = added
	// Stored at once, so that the file is found again if it is rotated before any of it is delivered.
	return f.emit(sdk.Batch{Positions: map[string][]byte{added.key: at.stored(), positionKey(path): nil}})
}

func (f *follower) catchUp(ctx context.Context, file *followed, now time.Time) error {
	info, err := file.Stat()
	if err != nil {
		return err
	}
	if info.Size() != file.at.Size {
		file.active = now
	}
	retired := now.Sub(file.active) > quietTime
	finish := retired || f.multiline && now.Sub(info.ModTime()) > quietTime
	if !file.at.covers(info) || finish && !file.finished {
		p := pass{size: info.Size(), modified: settledTime(info), trusting: file.verified, growing: !finish}
		if err := f.read(ctx, &file.openFile, p); err != nil {
			return err
		}
		file.verified, file.finished = true, finish
	}
	if !retired {
		return nil
	}
	file.Close()
	delete(f.files, fileID(file.key))
	return f.emit(sdk.Batch{Positions: map[string][]byte{file.key: nil}})
}
