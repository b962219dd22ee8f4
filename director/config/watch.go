package config

import (
	"context"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/datastream-director/datastream/plugins/filesystem"
)

// pollInterval is short, since a change must look the same twice before it counts as whole.
const pollInterval = 150 * time.Millisecond

// Stamp differs whenever the YAML at path, or any of the other files, has changed. Looking at the files, unlike
// waiting for events about them, is right whatever renames and links lie between.
func Stamp(path string, others []string) string {
	var stamp strings.Builder
	files, err := Files(path)
	fmt.Fprintln(&stamp, err)
	for _, name := range append(files, others...) {
		if info, err := os.Stat(name); err == nil {
			fmt.Fprintln(&stamp, name, info.Size(), info.Mode(), info.ModTime().UnixNano(), filesystem.IDAt(name, info))
		}
	}
	return stamp.String()
}

// Watch calls changed whenever look has moved away from what was last loaded and has come to rest, until ctx ends.
func Watch(ctx context.Context, look func() (now, loaded string), changed func()) {
	ticker := time.NewTicker(pollInterval)
	defer ticker.Stop()
	for seen := ""; ; {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		now, loaded := look()
		if now == seen && now != loaded {
			changed()
		}
		seen = now
	}
}
