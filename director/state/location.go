package state

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/zeebo/xxh3"
)

// IsURI reports whether the state is in MongoDB, where directors share it, rather than in a folder.
func IsURI(location string) bool { return strings.Contains(location, "://") }

// Printable returns a location without the user, password and options that a URI may have.
func Printable(location string) string {
	scheme, rest, isURI := strings.Cut(location, "://")
	if !isURI {
		return location
	}
	rest, _, _ = strings.Cut(rest[strings.LastIndex(rest, "@")+1:], "?")
	return scheme + "://" + rest
}

// Folder returns where a director keeps the files that only its own machine needs. It may not exist yet.
func Folder(location string) string {
	if !IsURI(location) {
		return location
	}
	home, err := os.UserCacheDir()
	if err != nil {
		return ".director"
	}
	return filepath.Join(home, "director", Number(xxh3.HashString(Printable(location))))
}
