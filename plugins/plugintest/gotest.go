package plugintest

import (
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/datastream-director/datastream/plugins/process"
)

// Build compiles a main package, such as ".", into a file that lasts as long as the test.
func Build(t testing.TB, pkg string) process.Executable {
	t.Helper()
	path := filepath.Join(t.TempDir(), "plugin.exe") // Windows needs the ending, and the others do not mind
	if output, err := exec.CommandContext(t.Context(), "go", "build", "-o", path, pkg).CombinedOutput(); err != nil {
		t.Fatalf("build %s: %v\n%s", pkg, err, output)
	}
	return process.Executable{Path: path}
}

// Test runs the suite, and reports each check as a subtest. Without a Dir, relative paths start in a temporary folder.
func Test(t *testing.T, subject Subject) {
	t.Helper()
	if subject.Dir == "" {
		subject.Dir = t.TempDir()
	}
	for _, result := range Run(t.Context(), subject).Results {
		if result.Outcome == Inapplicable {
			t.Logf("%q does not apply: %s", result.Check, result.Reason)
			continue
		}
		t.Run(result.Check, func(t *testing.T) {
			if result.Outcome == Failed {
				t.Error(result.Reason)
			}
		})
	}
}
