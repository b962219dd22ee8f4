package testbed

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// BuildDirector builds the director binary as it is released, into a temporary
// folder that remove deletes. The working directory must be inside the module.
func BuildDirector(ctx context.Context) (path string, remove func(), err error) {
	dir, err := os.MkdirTemp("", "director-build-")
	if err != nil {
		return "", nil, err
	}
	remove = func() { os.RemoveAll(dir) }
	path = filepath.Join(dir, "director")
	build := exec.Command("go", "build", "-o", path, "github.com/datastream-director/datastream/cmd/director")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if err := run(ctx, build); err != nil {
		remove()
		return "", nil, fmt.Errorf("build director: %w", err)
	}
	return path, remove, nil
}
