package host_test

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/datastream-director/datastream/director/host"
	pb "github.com/datastream-director/datastream/plugins/proto"
	"github.com/datastream-director/datastream/plugins/record"
	"github.com/datastream-director/datastream/plugins/sdk"
	"github.com/datastream-director/datastream/plugins/settings"
)

// realStderr is kept because go-plugin replaces os.Stderr.
var realStderr = os.Stderr

// obedient is a target whose every write ends as its settings say.
type obedient struct{ End string }

func (o obedient) Write(context.Context, []record.Record) ([]sdk.Failure, error) {
	switch o.End {
	case "daemon":
		daemon := exec.Command("sleep", "600")
		daemon.Stderr, daemon.SysProcAttr = realStderr, &syscall.SysProcAttr{Setsid: true}
		if err := daemon.Start(); err != nil {
			return nil, err
		}
		return nil, errors.New(strconv.Itoa(daemon.Process.Pid))
	case "panic":
		panic("as told")
	case "fatal":
		return nil, sdk.Fatalf("hopeless")
	case "killed":
		_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
	}
	return nil, errors.New("away")
}

func TestMain(m *testing.M) {
	if os.Getenv(pb.Handshake().MagicCookieKey) != "" {
		sdk.Serve(sdk.NewTarget("obedient", "", func(o obedient, _ *sdk.Env) (sdk.Target, settings.Problems) { return o, nil }))
		return
	}
	m.Run()
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func supervise(t *testing.T, settings string) *host.Supervisor {
	s := host.Supervise(host.Spec{Executable: host.Executable{Path: os.Args[0]}, Settings: []byte(settings)}, slog.New(slog.DiscardHandler))
	t.Cleanup(s.Close)
	return s
}

func TestErrorsAreClassifiedAndOnlyADeadProcessIsReplaced(t *testing.T) {
	for end, want := range map[string]struct {
		text                     string
		fatal, crashed, replaced bool
	}{
		"error":  {text: "away"},
		"fatal":  {text: "hopeless", fatal: true},
		"panic":  {text: "panic: as told", crashed: true, replaced: true},
		"killed": {text: "signal: killed", replaced: true},
	} {
		s := supervise(t, `{"end":"`+end+`"}`)
		p, err := s.Process(t.Context())
		must(t, err)
		_, err = p.Write(t.Context(), new(pb.Batch))
		err = p.Explain(err)
		if !strings.Contains(err.Error(), want.text) || errors.Is(err, host.ErrFatal) != want.fatal || errors.Is(err, host.ErrCrashed) != want.crashed {
			t.Errorf("%s: got %#v", end, err)
		}
		next, err := s.Process(t.Context())
		must(t, errors.Join(err, s.Check(t.Context())))
		if replaced := next.PID() != p.PID(); replaced != want.replaced {
			t.Errorf("%s: replaced is %v", end, replaced)
		}
	}
}

func TestAPluginIsReplacedThoughItsDaemonHoldsItsOutput(t *testing.T) {
	t.Parallel()
	s := supervise(t, `{"end":"daemon"}`)
	p, err := s.Process(t.Context())
	must(t, err)
	_, err = p.Write(t.Context(), new(pb.Batch))
	daemon, err := strconv.Atoi(p.Explain(err).Error())
	must(t, err)
	defer func() { must(t, syscall.Kill(daemon, syscall.SIGKILL)) }()

	must(t, syscall.Kill(p.PID(), syscall.SIGKILL))
	if _, err = p.Write(t.Context(), new(pb.Batch)); errors.Is(p.Explain(err), host.ErrCrashed) {
		t.Errorf("a kill was taken for a crash: %v", p.Explain(err))
	}
	must(t, s.Check(t.Context()))
}

func TestAClosedSupervisorHasNoProcess(t *testing.T) {
	s := supervise(t, "{}")
	p, err := s.Process(t.Context())
	must(t, err)
	s.Close()
	if _, err := s.Process(t.Context()); !errors.Is(err, host.ErrDone) || syscall.Kill(p.PID(), 0) == nil {
		t.Errorf("want the process gone and no other started, got %v", err)
	}
}

func TestRefusedSettingsAreAnError(t *testing.T) {
	if _, err := supervise(t, `{"end":1}`).Process(t.Context()); err == nil || !strings.Contains(err.Error(), "configure the plugin") {
		t.Errorf("got %v", err)
	}
}

func start(ctx context.Context, t *testing.T, content string, mode os.FileMode) error {
	path := filepath.Join(t.TempDir(), "plugin")
	must(t, os.WriteFile(path, []byte(content), mode))
	p, err := host.Start(ctx, host.Executable{Path: path}, slog.New(slog.DiscardHandler))
	if err == nil {
		p.Stop(host.ErrDone)
		t.Fatalf("%q started", content)
	}
	return err
}

func TestAFailedStartNamesItsCause(t *testing.T) {
	for content, want := range map[string]string{
		"no program":                                               "no program for this system",
		"#!/no/such/interpreter":                                   "the interpreter",
		"#!/bin/sh\necho hello; exec sleep 60":                     `printed "hello"`,
		"#!/bin/sh\necho 'no licence' >&2; exit 7":                 "ended before its handshake (exit status 7); its main must reach sdk.Serve; its last output: no licence",
		"#!/bin/sh\necho '1|2|unix|none|grpc'; exec sleep 60":      "another version of the plugin protocol",
		"#!/bin/sh\necho \"1|1|unix|$0.none|grpc\"; exec sleep 60": "could not be reached",
	} {
		if err := start(t.Context(), t, content, 0o755); !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", content, err, want)
		}
	}
	if err := start(t.Context(), t, "#!/bin/sh", 0o644); !strings.Contains(err.Error(), "chmod +x") {
		t.Errorf("got %v", err)
	}
}

func TestAStartEndsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if err := start(ctx, t, "#!/bin/sh\nsleep 600", 0o755); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestTheCatalogFindsPluginsByTheirFileNames(t *testing.T) {
	dir := t.TempDir()
	for _, name := range []string{"director-target-file", "director-target-my-db", "director-processor-mask", "director-sink-x", "README"} {
		must(t, os.WriteFile(filepath.Join(dir, name), nil, 0o755))
	}
	must(t, os.Mkdir(filepath.Join(dir, "director-target-source"), 0o755))
	catalog := host.Catalog{{Kind: "target", Type: "file", BuiltIn: true}}.With(dir)
	file, _ := catalog.Find("target", "file")
	if len(catalog) != 3 || !file.BuiltIn || !slices.Equal(catalog.Types("target"), []string{"file", "my-db"}) {
		t.Errorf("got %+v", catalog)
	}
}
