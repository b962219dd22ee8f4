package host

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	pb "github.com/datastream-director/datastream/plugins/proto"
)

// Entry is a type of plugin that can be run.
type Entry struct {
	Kind, Type string
	Executable
	BuiltIn bool
}

// Catalog lists types of plugins.
type Catalog []Entry

// With adds the files in dir that are named director-KIND-TYPE, with or without .exe. Built-in types keep their names.
func (c Catalog) With(dir string) Catalog {
	c = slices.Clone(c)
	files, _ := os.ReadDir(dir) // most people have no such folder
	for _, file := range files {
		path := filepath.Join(dir, file.Name())
		parts := strings.SplitN(strings.TrimSuffix(file.Name(), ".exe"), "-", 3)
		if info, err := os.Stat(path); err != nil || info.IsDir() || len(parts) != 3 || parts[0] != "director" || !slices.Contains(pb.Kinds(), parts[1]) {
			continue
		}
		if _, taken := c.Find(parts[1], parts[2]); !taken {
			c = append(c, Entry{Kind: parts[1], Type: parts[2], Executable: Executable{Path: path}})
		}
	}
	return c
}

// Find returns a type of plugin.
func (c Catalog) Find(kind, typeName string) (Entry, bool) {
	i := slices.IndexFunc(c, func(e Entry) bool { return e.Kind == kind && e.Type == typeName })
	if i < 0 {
		return Entry{}, false
	}
	return c[i], true
}

// Types returns the types of a kind.
func (c Catalog) Types(kind string) []string {
	var types []string
	for _, e := range c {
		if e.Kind == kind {
			types = append(types, e.Type)
		}
	}
	return types
}
