package plugins_test

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/datastream-director/datastream/cmd/internal/e2e"
)

func TestLintKnowsAPluginsSchemaAndItsObjections(t *testing.T) {
	s := newScene(t, twoRoutes, "")
	s.Run(0, "lint")
	e2e.Contains(t, s.Run(0, "plugin", "list").Stdout, "Notes what it gets.")
	for properties, want := range map[string]string{
		"{ tabel: a }":       `did you mean "table"?`,
		"{ refusals: -1 }":   "use 0 or more",
		"{ table: system }":  "that table is reserved",
		`{ table: "{word" }`: "director.yaml:7:",
	} {
		s.Write("director.yaml", fmt.Sprintf(twoRoutes, "properties: "+properties))
		e2e.Contains(t, s.Run(2, "lint").Output(), want, "director.yaml:7:")
	}
}

func TestAPluginGetsTemplatesAndRetries(t *testing.T) {
	s := newScene(t, twoRoutes, `properties: { table: "Words_{word}", refusals: 2 }`)
	s.send("Second")
	e2e.Contains(t, s.Once(0).Stderr, "the server is warming up")
	if got, want := s.Read("probe.log"), "v1 words_first "+body("first")+"\nv1 words_second "+body("Second")+"\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAPluginGetsASchedule(t *testing.T) {
	s := newScene(t, twoRoutes, `properties: { cron: "0 0 29 2 *" }`)
	d := s.Start().AwaitReady()
	s.send("second")
	s.await(d, "out.jsonl", "second")
	if got := s.Read("probe.log"); got != "" {
		t.Errorf("written before it was due: %s", got)
	}
	s.Write("director.yaml", fmt.Sprintf(twoRoutes, `properties: { cron: "* * * * * *" }`))
	s.await(d, "probe.log", "first")
	s.await(d, "probe.log", "second")
}

func TestANewBinaryRestartsThatPluginAlone(t *testing.T) {
	s := newScene(t, twoRoutes, "")
	d := s.Start().AwaitReady()
	s.await(d, "probe.log", "v1 all "+body("first"))
	others := d.Plugins("plugin serve")
	s.installProbe("target", "v2")
	d.AwaitLog(`restarted="target third"`)
	s.send("second")
	s.await(d, "probe.log", "v2 all "+body("second"))
	if now := d.Plugins("plugin serve"); len(others) != 3 || !slices.Equal(now, others) || d.Plugins("target v1") != nil {
		t.Errorf("the built-in plugins were %v and are %v; the old edition is %v", others, now, d.Plugins("target v1"))
	}
}

func TestAPinnedPluginRunsOnlyWithItsChecksum(t *testing.T) {
	s := newScene(t, twoRoutes, "")
	sum := sha256.Sum256([]byte(s.Read("plugins/director-target-probe")))
	s.Write("director.yaml", fmt.Sprintf(twoRoutes, fmt.Sprintf(`sha256: "%x"`, sum)))
	s.Once(0)
	e2e.Contains(t, s.Read("probe.log"), "first")

	s.install("target", "echo ran > ran")
	e2e.Contains(t, s.Run(2, "lint").Output(), "does not have the pinned checksum")
	e2e.Contains(t, s.Once(2).Output(), "does not have the pinned checksum")
	e2e.Contains(t, s.Run(0, "plugin", "list").Output(), "does not have the pinned checksum")
	s.Write("director.yaml", fmt.Sprintf(twoRoutes, `sha256: "${UNSET_PIN}"`))
	s.Run(2, "lint")
	if s.Run(0, "schema"); s.Read("ran") != "" {
		t.Error("the changed file was run")
	}
}

func TestAPluginGetsOnlyItsOwnSecrets(t *testing.T) {
	s := newScene(t, `
inputs: [{ name: in, type: file, properties: { path: in.jsonl } }]
targets:
  - { name: a, type: probe, properties: { path: a, token: "${TOKEN_A}" } }
  - { name: b, type: probe, properties: { path: b, token: "$secret{b}" } }
routes: [{ name: all, inputs: [in], targets: [a, b] }]
`)
	s.Env = []string{"TOKEN_A=hush-alpha", "UNRELATED=hush-gamma"}
	s.Write("secrets/b", "hush-beta")
	log := s.Once(0).Output()
	for file, token := range map[string]string{"a.token": "hush-alpha", "b.token": "hush-beta"} {
		if known := s.Read(file); !strings.HasSuffix(known, "token: "+token) || strings.Count(known, "hush") != 1 {
			t.Errorf("want %s in the settings, and no secret in the environment or the arguments; got\n%s", token, known)
		}
	}
	if strings.Contains(log, "hush") {
		t.Errorf("a secret is in the log:\n%s", log)
	}
}
