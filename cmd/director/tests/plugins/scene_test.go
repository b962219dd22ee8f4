package plugins_test

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/datastream-director/datastream/cmd/internal/e2e"
	pb "github.com/datastream-director/datastream/plugins/proto"
)

var suite = e2e.NewSuite()

func TestMain(m *testing.M) {
	if os.Getenv(pb.Handshake().MagicCookieKey) != "" {
		serveProbe(os.Args[1], os.Args[2])
		return
	}
	suite.Main(m)
}

// twoRoutes reads one file, again and again, into the built-in file target and into a probe with some more keys.
const twoRoutes = `
inputs:
  - { name: plain, type: file, properties: { path: in.jsonl, interval: 100ms } }
  - { name: probed, type: file, properties: { path: in.jsonl, interval: 100ms } }
targets:
  - { name: out, type: file, properties: { path: out.jsonl } }
  - { name: third, type: probe, %s }
routes:
  - { name: plain, inputs: [plain], targets: [out] }
  - { name: probed, inputs: [probed], targets: [third] }
`

type scene struct {
	*e2e.Project
	t *testing.T
}

// newScene returns a project with one record to read and the first edition of the probe target.
func newScene(t *testing.T, config string, args ...any) scene {
	t.Parallel()
	s := scene{suite.Project(t, config, args...), t}
	s.send("first")
	s.installProbe(pb.KindTarget, "v1")
	return s
}

func (s scene) installProbe(kind, edition string) {
	self := "'" + strings.ReplaceAll(e2e.Must(os.Executable())(s.t), "'", `'\''`) + "'"
	s.install(kind, "exec "+self+" "+kind+" "+edition)
}

// install replaces the probe's file with a script, in one step.
func (s scene) install(kind, commands string) {
	s.Write(".script", "#!/bin/sh\n"+commands+"\n")
	draft := s.Path(".script")
	e2e.Check(s.t, errors.Join(os.Chmod(draft, 0o755), os.MkdirAll(s.Path("plugins"), 0o755), os.Rename(draft, s.Path("plugins/director-"+kind+"-probe"))))
}

func (s scene) send(words ...string) {
	var lines strings.Builder
	for _, word := range words {
		lines.WriteString(body(word) + "\n")
	}
	e2e.Check(s.t, appendTo(s.Path("in.jsonl"), lines.String()))
}

func body(word string) string { return `{"word":"` + word + `"}` }

func (s scene) await(d *e2e.Director, file, text string) {
	s.t.Helper()
	d.Until(func() error {
		if held := s.Read(file); !strings.Contains(held, text) {
			return fmt.Errorf("%s lacks %s, and holds %q", file, text, held)
		}
		return nil
	})
}
