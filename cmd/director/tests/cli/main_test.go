// Package cli tests the commands, the config, reloads and schedules, with files in place of servers.
package cli

import (
	"fmt"
	"strings"
	"testing"

	"github.com/datastream-director/datastream/cmd/internal/e2e"
)

var suite = e2e.NewSuite()

func TestMain(m *testing.M) { suite.Main(m) }

// fileToFile returns a config, with more properties for its input and its target.
func fileToFile(input, target string) string {
	return fmt.Sprintf(`inputs:
  - name: logs
    type: file
    properties: {path: "in/*.jsonl", %s}
targets:
  - name: out
    type: file
    properties: {path: out.jsonl, %s}
routes:
  - name: all
    inputs: [logs]
    targets: [out]
`, input, target)
}

// numbered returns JSON lines whose n goes from first up to end.
func numbered(first, end int) string {
	var text strings.Builder
	for n := first; n < end; n++ {
		fmt.Fprintf(&text, `{"n":%d}`+"\n", n)
	}
	return text.String()
}

func awaitFile(t *testing.T, p *e2e.Project, d *e2e.Director, name, want string) {
	t.Helper()
	d.Until(func() error {
		if got := p.Read(name); got != want {
			return fmt.Errorf("%s holds %.300q, not %.300q", name, got, want)
		}
		return nil
	})
}

func same(t *testing.T, got, want string) {
	t.Helper()
	if got != want {
		t.Errorf("got\n%.3000s\nwant\n%.3000s", got, want)
	}
}

func lacks(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			t.Errorf("%q should not be in:\n%.3000q", part, text)
		}
	}
}
