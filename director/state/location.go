package state

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"

	"github.com/zeebo/xxh3"
)

// Open returns the store in a folder or at a MongoDB URI, and makes it if need be.
func Open(ctx context.Context, location string, log *slog.Logger) (Store, error) {
	if IsURI(location) {
		return OpenMongo(ctx, location)
	}
	s, err := openFolder(ctx, location, log)
	if err != nil {
		return nil, fmt.Errorf("open the state in %s: %w", location, err)
	}
	return s, nil
}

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
