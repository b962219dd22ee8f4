package e2e

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/datastream-director/datastream/cmd/internal/testbed"
	"github.com/datastream-director/datastream/director/state"
)

// Director is a running `director run`. It is killed at the end of the test, and its log is shown if that has failed.
type Director struct {
	*testbed.Process
	t              testing.TB
	dir, address   string
	stdout, stderr lockedBuffer
}

// Start starts director run, with further arguments if any. It does not wait for anything.
func (p *Project) Start(args ...string) *Director {
	p.t.Helper()
	d := &Director{t: p.t, dir: p.Dir, address: Must(testbed.FreeAddr())(p.t)}
	cmd := p.command(exec.Command(p.binary, append([]string{"run", "--listen", d.address}, args...)...))
	cmd.Stdout, cmd.Stderr = &d.stdout, &d.stderr
	d.Process = Must(testbed.Start(cmd))(p.t)
	p.t.Cleanup(func() {
		if d.Kill(); p.t.Failed() {
			log := d.Log()
			p.t.Logf("director's log:\n%s", log[max(len(log)-8000, 0):])
		}
	})
	return d
}

// Log returns what director has logged so far.
func (d *Director) Log() string { return d.stderr.String() }

// Until waits until check returns nil, and ends the test if director exits first.
func (d *Director) Until(check func() error) {
	d.t.Helper()
	Check(d.t, d.Process.Until(Context(d.t), func(context.Context) error { return check() }))
}

// AwaitLog waits until the log holds some text.
func (d *Director) AwaitLog(text string) {
	d.t.Helper()
	d.Until(func() error {
		if !strings.Contains(d.Log(), text) {
			return fmt.Errorf("the log lacks %q", text)
		}
		return nil
	})
}

var stateInLog = regexp.MustCompile(`msg=started .* state="?([^" ]+)`)

// token returns the one that director has made, or nothing until it has said where.
func (d *Director) token() string {
	folder := ".director"
	if match := stateInLog.FindStringSubmatch(d.Log()); match != nil {
		folder = state.Folder(match[1])
	}
	if !filepath.IsAbs(folder) {
		folder = filepath.Join(d.dir, folder)
	}
	token, _ := os.ReadFile(filepath.Join(folder, "token"))
	return string(bytes.TrimSpace(token))
}

// Probe asks for /healthz or /readyz, with the token. Its status is 0 if nothing answers.
func (d *Director) Probe(path string) (status int, body string) {
	request := Must(http.NewRequest(http.MethodGet, "http://"+d.address+path, nil))(d.t)
	request.Close = true
	request.Header.Set("Authorization", "Bearer "+d.token())
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, err.Error()
	}
	defer response.Body.Close()
	data, _ := io.ReadAll(response.Body)
	return response.StatusCode, string(data)
}

// AwaitReady waits until /readyz says so, and returns d.
func (d *Director) AwaitReady() *Director {
	d.t.Helper()
	d.awaitReadyz(http.StatusOK, "")
	return d
}

// AwaitTrouble waits until /readyz fails with some text.
func (d *Director) AwaitTrouble(text string) {
	d.t.Helper()
	d.awaitReadyz(http.StatusServiceUnavailable, text)
}

func (d *Director) awaitReadyz(want int, text string) {
	d.t.Helper()
	d.Until(func() error {
		if status, body := d.Probe("/readyz"); status != want || !strings.Contains(body, text) {
			return fmt.Errorf("/readyz says %d %s", status, body)
		}
		return nil
	})
}

// Stop sends SIGTERM, and demands an exit status of 0.
func (d *Director) Stop() Result {
	d.t.Helper()
	Check(d.t, d.Process.Stop(Context(d.t)))
	return Result{Stdout: d.stdout.String(), Stderr: d.Log()}
}

// Wait waits for director to exit by itself, and demands an exit status.
func (d *Director) Wait(status int) Result {
	d.t.Helper()
	r, err := Result{}, d.Process.Wait(Context(d.t))
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		r.Status = exit.ExitCode()
	}
	if r.Stdout, r.Stderr = d.stdout.String(), d.Log(); r.Status != status {
		d.t.Fatalf("want exit status %d, got %v", status, err)
	}
	return r
}

// Plugins returns the ids of the plugins' processes whose command lines hold some text, such as "input mongodb".
func (d *Director) Plugins(text string) (pids []int) {
	tree, _ := testbed.Tree(d.PID())
	for _, process := range tree[min(len(tree), 1):] {
		if strings.Contains(strings.Join(process.Args, " "), text) {
			pids = append(pids, process.PID)
		}
	}
	slices.Sort(pids)
	return pids
}

type lockedBuffer struct {
	mu     sync.Mutex
	buffer bytes.Buffer
}

func (b *lockedBuffer) Write(data []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.Write(data)
}

func (b *lockedBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.String()
}
