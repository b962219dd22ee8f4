package testbed

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
)

// BuildDirector builds the director binary as it is released, into a temporary
// folder that remove deletes. The working directory must be inside the module.
// If this process has the race detector, so has the binary.
func BuildDirector(ctx context.Context) (path string, remove func(), err error) {
	dir, err := os.MkdirTemp("", "director-build-")
	if err != nil {
		return "", nil, err
	}
	remove = func() { os.RemoveAll(dir) }
	path = filepath.Join(dir, "director")
	info, ok := debug.ReadBuildInfo()
	race := ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
	build := exec.Command("go", "build", fmt.Sprint("-race=", race), "-o", path, "github.com/datastream-director/datastream/cmd/director")
	if !race { // which needs cgo
		build.Env = append(os.Environ(), "CGO_ENABLED=0")
	}
	if err := run(ctx, build); err != nil {
		remove()
		return "", nil, fmt.Errorf("build director: %w", err)
	}
	return path, remove, nil
}
