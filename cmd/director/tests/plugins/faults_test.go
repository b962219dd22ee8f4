package plugins_test

import (
	"errors"
	"fmt"
	"strings"
	"syscall"
	"testing"

	"github.com/datastream-director/datastream/cmd/internal/e2e"
	"github.com/datastream-director/datastream/cmd/internal/testbed"
)

func TestAPluginThatCannotStartIsExplainedAndStopsNothingThatRuns(t *testing.T) {
	for name, c := range map[string]struct{ script, want string }{
		"hangs":          {"sleep 600", "no handshake within"},
		"prints rubbish": {"echo welcome; sleep 600", "instead of the handshake"},
		"other protocol": {"echo '1|2|unix|none|grpc'; sleep 600", "another version of the plugin protocol"},
		"exits":          {"echo 'no licence' >&2; exit 7", "its last output: no licence"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t, twoRoutes, "")
			running := s.Start().AwaitReady()
			s.install("target", c.script)
			starting := s.Start("--state", "other")

			running.AwaitLog(c.want)
			s.send("second")
			s.await(running, "out.jsonl", "second")
			s.await(running, "probe.log", "v1 all "+body("second"))
			if left := running.Plugins("sleep"); left != nil {
				t.Errorf("the failed plugin left the processes %v", left)
			}
			starting.AwaitLog(c.want)
			starting.AwaitTrouble("director-target-probe")
			running.Stop()
			s.send("third")
			s.await(starting, "out.jsonl", "third")
			s.installProbe("target", "v2")
			s.await(starting.AwaitReady(), "probe.log", "v2 all "+body("first"))
		})
	}
}

func TestACrashLoopStopsNoOtherRouteAndLosesNothing(t *testing.T) {
	s := newScene(t, twoRoutes, "")
	s.installProbe("target", "crashing")
	d := s.Start()
	d.AwaitTrouble("panic: always")
	s.send("second")
	s.await(d, "out.jsonl", "second")

	s.installProbe("target", "v2")
	s.await(d, "probe.log", "v2 all "+body("first")+"\nv2 all "+body("second"))
	if letters := s.Letters(); len(letters) > 0 {
		t.Errorf("records were blamed: %v", letters)
	}
}

func TestARecordThatCrashesATargetBecomesADeadLetter(t *testing.T) {
	s := newScene(t, twoRoutes, "properties: { token: hush-alpha }")
	s.send("poison", "third", "fourth")
	if log := s.Once(3).Output(); strings.Contains(log, "hush") {
		t.Errorf("the crash has put a secret into the log:\n%s", log)
	}
	if got, want := s.Read("probe.log"), fmt.Sprintf("v1 all %s\nv1 all %s\nv1 all %s\n", body("first"), body("third"), body("fourth")); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	if letters := s.Letters(); len(letters) != 1 || !strings.Contains(letters[0].Reason, "panic: poisoned ******") {
		t.Errorf("got %v", letters)
	}
}

const withProcessor = `
inputs: [{ name: in, type: file, properties: { path: in.jsonl } }]
pipelines: [{ name: steps, processors: [{ probe: %s }] }]
targets: [{ name: out, type: file, properties: { path: out.jsonl } }]
routes: [{ name: all, inputs: [in], pipelines: [steps], targets: [out] }]
`

func TestARecordThatCrashesAProcessorBecomesADeadLetter(t *testing.T) {
	s := newScene(t, withProcessor, "{}")
	s.installProbe("processor", "v1")
	s.send("poison", "noise", "last")
	s.Once(3)
	if got, want := s.Read("out.jsonl"), body("first")+"\n"+body("last")+"\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	if letters := s.Letters(); len(letters) != 1 || !strings.Contains(letters[0].Reason, "panic: poisoned") {
		t.Errorf("got %v", letters)
	}
}

func TestAProcessorsStepTakesTheCommonSettings(t *testing.T) {
	s := newScene(t, withProcessor, `{ if: 'word != "poison"', on_failure: [{ set: { field: word, value: handled } }] }`)
	s.installProbe("processor", "v1")
	s.send("poison", "unfit")
	s.Once(0)
	if got, want := s.Read("out.jsonl"), body("first")+"\n"+body("poison")+"\n"+body("handled")+"\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAFrozenPluginIsReplaced(t *testing.T) {
	s := newScene(t, twoRoutes, "")
	d := s.Start().AwaitReady()
	s.await(d, "probe.log", "first")
	frozen := d.Plugins("target v1")
	if len(frozen) != 1 {
		t.Fatalf("want one probe, got %v", frozen)
	}
	e2e.Check(t, syscall.Kill(frozen[0], syscall.SIGSTOP))
	s.send("second")
	s.await(d, "probe.log", "second")
	e2e.Contains(t, d.Log(), "frozen")
	e2e.Check(t, checkGone(frozen))
}

func TestAKilledDirectorLeavesNoOrphan(t *testing.T) {
	s := newScene(t, twoRoutes, "")
	d := s.Start().AwaitReady()
	plugins := d.Plugins("")
	if len(plugins) != 4 {
		t.Fatalf("want four plugins, got %v", plugins)
	}
	e2e.Check(t, syscall.Kill(d.PID(), syscall.SIGKILL))
	e2e.Until(t, func() error { return checkGone(plugins) })
}

func checkGone(pids []int) (err error) {
	for _, pid := range pids {
		if _, missing := testbed.Tree(pid); missing == nil {
			err = errors.Join(err, fmt.Errorf("process %d is alive", pid))
		}
	}
	return err
}
