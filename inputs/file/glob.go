package file

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/datastream-director/datastream/plugins/sdk"
)

// A listing is a file as it stood when the glob was matched. What it gains later waits for the next run, so a
// run ends even if it feeds its own input.
type listing struct {
	path string
	size int64
	id   fileID
}

// splitGlob takes the folders that exist literally, since their names may hold brackets or braces.
func splitGlob(glob string) (folder, pattern string) {
	folder = filepath.Dir(glob)
	for folder != filepath.Dir(folder) {
		if _, err := os.Stat(folder); err == nil {
			break
		}
		folder = filepath.Dir(folder)
	}
	pattern, _ = filepath.Rel(folder, glob) // cannot fail for an ancestor
	if _, err := os.Stat(glob); err == nil {
		return folder, "*"
	}
	return folder, filepath.ToSlash(pattern)
}

// match returns the regular files that a glob names, sorted by path.
func match(glob string) ([]listing, error) {
	if info, err := os.Stat(glob); err == nil {
		switch {
		case info.IsDir():
			return nil, sdk.Fatalf("%s is a folder; name the files in it, as in %s", glob, filepath.Join(glob, "*.jsonl"))
		case !info.Mode().IsRegular():
			return nil, sdk.Fatalf("%s is a pipe or device, which cannot be read again after a crash; save it to a file and name that", glob)
		}
		return []listing{{glob, info.Size(), idAt(glob, info)}}, nil
	}
	folder, pattern := splitGlob(glob)
	names, err := doublestar.Glob(os.DirFS(folder), pattern, doublestar.WithFailOnIOErrors())
	if err != nil {
		return nil, explain(glob, err)
	}
	slices.Sort(names)
	var files []listing
	for _, name := range slices.Compact(names) {
		path := filepath.Join(folder, filepath.FromSlash(name))
		info, err := os.Stat(path)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, explain(path, err)
		}
		if err == nil && info.Mode().IsRegular() {
			files = append(files, listing{path, info.Size(), idAt(path, info)})
		}
	}
	return files, nil
}

func explain(path string, err error) error {
	if errors.Is(err, fs.ErrPermission) {
		return sdk.Fatalf("cannot read %s (%w); give director's user read access, or narrow path", path, err)
	}
	return err
}
