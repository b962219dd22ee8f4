package e2e

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"testing"
)

// Project is a folder with a director.yaml, in which commands run.
type Project struct {
	Dir string
	// Env is added to the environment of each command, as NAME=value.
	Env []string
	// Stdin is what Run gives its commands to read.
	Stdin io.Reader

	t      testing.TB
	binary string
}

// Project returns a new folder with a config, formatted as by fmt.Sprintf if there are arguments.
func (s *Suite) Project(t testing.TB, config string, args ...any) *Project {
	t.Helper()
	p := &Project{Dir: t.TempDir(), t: t, binary: s.Binary(t)}
	if len(args) > 0 {
		config = fmt.Sprintf(config, args...)
	}
	p.Write("director.yaml", config)
	return p
}

// Path returns the path of a file in the project.
func (p *Project) Path(name string) string { return filepath.Join(p.Dir, name) }

// Write replaces a file in one step, and makes its folder.
func (p *Project) Write(name, content string) {
	p.t.Helper()
	path, draft := p.Path(name), p.Path(".draft")
	Check(p.t, errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(draft, []byte(content), 0o644), os.Rename(draft, path)))
}

// Read returns a file's content, or nothing if it is not there.
func (p *Project) Read(name string) string {
	data, _ := os.ReadFile(p.Path(name))
	return string(data)
}

func (p *Project) command(cmd *exec.Cmd) *exec.Cmd {
	cmd.Dir, cmd.Env = p.Dir, append(os.Environ(), p.Env...)
	return cmd
}

// Result is what a command left.
type Result struct {
	Status         int
	Stdout, Stderr string
}

// Output returns all that was printed.
func (r Result) Output() string { return r.Stdout + r.Stderr }

// Count returns a number from the closing line of a run, such as written, or -1 if it is not there.
func (r Result) Count(name string) int {
	match := regexp.MustCompile(`msg=finished.* ` + name + `=(\d+)`).FindStringSubmatch(r.Stderr)
	if match == nil {
		return -1
	}
	n, _ := strconv.Atoi(match[1])
	return n
}

// Run runs a command of director to its end, and demands an exit status.
func (p *Project) Run(status int, args ...string) Result {
	p.t.Helper()
	cmd := p.command(exec.CommandContext(Context(p.t), p.binary, args...))
	var stdout, stderr bytes.Buffer
	cmd.Stdin, cmd.Stdout, cmd.Stderr = p.Stdin, &stdout, &stderr
	err := cmd.Run()
	r := Result{cmd.ProcessState.ExitCode(), stdout.String(), stderr.String()}
	if r.Status != status {
		p.t.Fatalf("director %v: want exit status %d, got %v:\n%.20000s", args, status, err, r.Output())
	}
	return r
}

// Once is Run for director run --once.
func (p *Project) Once(status int) Result {
	p.t.Helper()
	return p.Run(status, "run", "--once", "--listen", "off")
}

// Letter is a dead letter, as director lists it.
type Letter struct{ ID, Input, Target, Op, Namespace, Key, Reason string }

// Letters lists the dead letters, whether or not director is running.
func (p *Project) Letters() (letters []Letter) {
	p.t.Helper()
	Check(p.t, json.Unmarshal([]byte(p.Run(0, "dead-letters", "list", "--format", "json").Stdout), &letters))
	return letters
}
