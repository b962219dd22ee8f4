package plugins_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/datastream-director/datastream/cmd/internal/e2e"
)

func checkout(t *testing.T) string { return e2e.Must(filepath.Abs("../../../.."))(t) }

// runIn runs a program that must succeed. Go gets no proxy, so it must make do with what director was built from.
func runIn(t *testing.T, dir, program string, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Dir = dir
	cmd.Env = append(cmd.Environ(), "GOPROXY=off", "CGO_ENABLED=0")
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s %v: %v\n%s", program, args, err, output)
	}
	return string(output)
}

func TestANewPluginOfEachKindWorksUnedited(t *testing.T) {
	for kind, want := range map[string]string{
		"input":     "{\"number\":1}\n{\"number\":2}\n{\"number\":3}\n",
		"target":    `{"message":"hello"}`,
		"processor": `{"message":"hello","processed_by":"my-own"}`,
	} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			p, module := suite.Project(t, ""), "director-"+kind+"-my-own"
			p.Env = []string{"GOPROXY=off"}
			p.Run(0, "plugin", "new", kind, "my-own")
			runIn(t, p.Path(module), "go", "build", "-o", "plugins/", ".")
			e2e.Contains(t, runIn(t, p.Path(module), "go", "test", "-v"), "--- PASS: TestConformance/exits_with_director")
			e2e.Contains(t, p.Run(0, "plugin", "test", module+"/plugins/"+module).Stdout, " 0 failed")

			printed := p.Run(0, "run", "--once", "--listen", "off", module+"/director.yaml").Stdout
			e2e.Contains(t, printed+p.Read(module+"/my-own.jsonl"), want)

			needs := runIn(t, p.Path(module), "go", "list", "-deps", "-test") + p.Read(module+"/go.mod") + p.Read(module+"/go.sum")
			if client := regexp.MustCompile(`.*(mongo|elastic|couchbase|aliyun|pebble).*`).FindString(needs); client != "" {
				t.Errorf("the SDK brings %s", client)
			}
			if lines := strings.Count(p.Read(module+"/main.go"), "\n"); lines == 0 || lines >= 50 {
				t.Errorf("main.go has %d lines", lines)
			}
		})
	}
}

func TestThePathOfTheSDKStaysText(t *testing.T) {
	t.Parallel()
	const name = `a "checkout" => (here) é`
	p := suite.Project(t, "")
	e2e.Check(t, os.Symlink(checkout(t), p.Path(name)))
	p.Run(0, "plugin", "new", "target", "x", "--sdk", name)
	e2e.Contains(t, runIn(t, p.Path("director-target-x"), "go", "list", "-deps", "-f", "{{.Dir}}"), p.Path(name)+"/plugins/sdk")
}

func TestPluginNewRefusesWhatCannotWork(t *testing.T) {
	t.Parallel()
	p := suite.Project(t, "")
	p.Write("director-input-taken/main.go", "mine")
	for _, c := range []struct {
		status     int
		args, want string
	}{
		{2, "traget x", `did you mean "target"?`},
		{2, "target ../x", "cannot name a plugin"},
		{2, `target a"b`, "cannot name a plugin"},
		{2, "target file", "is a built-in target"},
		{2, "processor set", "is a built-in processor"},
		{1, "input taken", "is there already"},
		{1, "input x --sdk .", "is not a checkout"},
	} {
		e2e.Contains(t, p.Run(c.status, append([]string{"plugin", "new"}, strings.Fields(c.args)...)...).Stderr, c.want)
	}
	if left := e2e.Must(os.ReadDir(p.Dir))(t); len(left) != 2 || p.Read("director-input-taken/main.go") != "mine" {
		t.Errorf("the folder has changed: %v", left)
	}
}
