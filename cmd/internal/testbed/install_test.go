package testbed

import (
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

// emptyMachine gives the test an empty cache and an empty PATH, which it returns.
func emptyMachine(t *testing.T) string {
	dir := t.TempDir()
	for _, name := range []string{"PATH", "HOME", "XDG_CACHE_HOME"} {
		t.Setenv(name, dir)
	}
	return dir
}

func TestInstallNamesTheRemedy(t *testing.T) {
	emptyMachine(t)
	if _, err := install(t.Context(), "mongodb", "1"); err == nil || !strings.Contains(err.Error(), "micromamba") {
		t.Errorf("got %v", err)
	}
}

func TestInstallIsRepeatedOnlyIfUnfinished(t *testing.T) {
	dir := emptyMachine(t)
	// Like conda it refuses a folder that exists. Its first run fails halfway.
	const installer = `#!/bin/sh
while [ "$1" != --prefix ]; do shift; done
/bin/mkdir "$2" || exit 1
[ -e "$HOME/runs" ] || status=1
echo run >>"$HOME/runs"
exit ${status:-0}
`
	must(t, os.WriteFile(filepath.Join(dir, "conda"), []byte(installer), 0o755))
	if _, err := install(t.Context(), "mongodb", "1"); err == nil {
		t.Fatal("a failed install passed")
	}
	var installs sync.WaitGroup
	for range 4 {
		installs.Go(func() {
			if _, err := install(t.Context(), "mongodb", "1"); err != nil {
				t.Error(err)
			}
		})
	}
	installs.Wait()
	runs, err := os.ReadFile(filepath.Join(dir, "runs"))
	must(t, err)
	if n := strings.Count(string(runs), "run"); n != 2 {
		t.Errorf("the installer ran %d times, want 2", n)
	}
}
