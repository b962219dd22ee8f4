package cli

import (
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/datastream-director/datastream/cmd/internal/e2e"
)

// labelled is a config that gives each record a label.
func labelled(label string) string {
	return fileToFile("interval: 100ms", "") + "    pipelines: [label]\npipelines: {name: label, processors: {set: {field: label, value: \"" + label + "\"}}}\n"
}

// reloads follows a director through its reloads.
type reloads struct {
	*e2e.Project
	t        *testing.T
	director *e2e.Director
	seen     int
	out      string
}

func startReloads(t *testing.T, p *e2e.Project, args ...string) *reloads {
	p.Write("in/0.jsonl", "")
	return &reloads{Project: p, t: t, director: p.Start(args...).AwaitReady()}
}

func (r *reloads) await() {
	r.t.Helper()
	r.director.Until(func() error {
		if n := strings.Count(r.director.Log(), "msg=reloaded"); n <= r.seen {
			return fmt.Errorf("there have been %d reloads", n)
		}
		return nil
	})
	r.seen = strings.Count(r.director.Log(), "msg=reloaded")
}

// expect sends a record, and demands its label.
func (r *reloads) expect(label string) {
	r.t.Helper()
	r.Write(fmt.Sprintf("in/%d.jsonl", len(r.out)+1), "{}\n")
	r.out += `{"label":"` + label + `"}` + "\n"
	awaitFile(r.t, r.Project, r.director, "out.jsonl", r.out)
}

func TestAPipelineEditRestartsNoPluginHoweverItIsSaved(t *testing.T) {
	r := startReloads(t, suite.Project(t, labelled("first")))
	r.expect("first")
	plugins := r.director.Plugins("")

	r.Write("director.yaml", labelled("renamed"))
	r.await()
	r.expect("renamed")

	text := labelled("in place")
	e2e.Check(t, os.WriteFile(r.Path("director.yaml"), []byte(text[:len(text)-20]), 0o644))
	r.director.AwaitLog("the old one keeps running")
	_, readiness := r.director.AwaitReady().Probe("/readyz")
	e2e.Contains(t, readiness, "the last reload was refused", "not valid YAML")
	e2e.Contains(t, r.Run(2, "reload").Stdout, "director.yaml:", "the old one keeps running")
	r.expect("renamed")
	e2e.Check(t, os.WriteFile(r.Path("director.yaml"), []byte(text), 0o644))
	r.await()
	r.expect("in place")

	r.Write("secrets/label", "secret one")
	r.Write("director.yaml", labelled("$secret{label}"))
	r.await()
	r.Write("secrets/label", "secret two")
	r.await()
	r.expect("secret two")

	e2e.Check(t, syscall.Kill(r.director.PID(), syscall.SIGHUP))
	r.await()
	if now := r.director.Plugins(""); !slices.Equal(now, plugins) {
		t.Errorf("the plugins were %v, and are %v", plugins, now)
	}
}

func TestAFolderIsFollowedThroughNewFilesAndASwappedLink(t *testing.T) {
	p := suite.Project(t, "")
	publish := func(label string) { // as Kubernetes does
		p.Write("conf/.."+label+"/main.yaml", strings.NewReplacer(`"in/`, `"../in/`, "out.jsonl", "../out.jsonl").Replace(labelled(label)))
		e2e.Check(t, os.Symlink(".."+label, p.Path("conf/..next")))
		e2e.Check(t, os.Rename(p.Path("conf/..next"), p.Path("conf/..data")))
	}
	publish("one")
	e2e.Check(t, os.Symlink("..data/main.yaml", p.Path("conf/main.yaml")))
	r := startReloads(t, p, "conf")
	r.expect("one")
	publish("two")
	r.await()
	r.expect("two")

	r.Write("conf/more.yaml", "targets: {name: more, type: file, properties: {path: ../more.jsonl}}\nroutes: {name: more, inputs: logs, targets: more}")
	r.await()
	r.expect("two")
	awaitFile(t, p, r.director, "more.jsonl", "{}\n")
	e2e.Check(t, os.Remove(r.Path("conf/more.yaml")))
	r.await()
	r.expect("two")
	same(t, r.Read("more.jsonl"), "{}\n")
	e2e.Contains(t, r.director.Log(), `started="target more"`, `stopped="target more"`)
}

func TestATargetThatFailsItsCheckDoesNotReplaceTheOldOne(t *testing.T) {
	r := startReloads(t, suite.Project(t, labelled("kept")))
	r.Write("director.yaml", strings.Replace(labelled("lost"), "type: file\n    properties: {path: out.jsonl,", "type: elasticsearch\n    properties: {urls: \""+brokenServer(t)+"\",", 1))
	var outcome struct {
		Applied bool
		Failure string
	}
	if e2e.Check(t, json.Unmarshal([]byte(r.Run(1, "reload", "--format", "json").Stdout), &outcome)); outcome.Applied || !strings.Contains(outcome.Failure, "target out") {
		t.Errorf("the outcome is %+v", outcome)
	}
	r.expect("kept")
	r.director.Stop()
	e2e.Contains(t, r.Run(1, "reload").Stderr, "no director is running")
}

func TestAnEditThatMendsAStuckTargetDeliversWhatWaited(t *testing.T) {
	p := suite.Project(t, strings.Replace(fileToFile("", ""), "type: file\n    properties: {path: out.jsonl,", "type: elasticsearch\n    properties: {urls: \""+brokenServer(t)+"\",", 1))
	p.Write("in/a.jsonl", numbered(0, 1000))
	d := p.Start()
	d.AwaitTrouble("target out")
	p.Write("director.yaml", fileToFile("", ""))
	awaitFile(t, p, d, "out.jsonl", numbered(0, 1000))
}

func TestAChangedCertificateOrPasswordRestartsItsPluginAlone(t *testing.T) {
	var password atomic.Value
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, given, _ := r.BasicAuth()
		password.Store(given)
		fmt.Fprint(w, `{"version":{"number":"8.19.0"}}`)
	}))
	defer server.Close()
	certificate := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
	p := suite.Project(t, labelled("x")+`---
targets: {name: search, type: elasticsearch, properties: {urls: %q, username: u, password: "$secret{password}", tls: {status: true, ca_name: ca.pem}}}
routes: {name: none, inputs: logs, if: never == true, targets: search}
`, server.URL)
	p.Write("ca.pem", certificate)
	p.Write("secrets/password", "first")
	r := startReloads(t, p)
	others := r.director.Plugins(" file")
	for name, content := range map[string]string{"ca.pem": certificate + certificate, "secrets/password": "second"} {
		before := r.director.Plugins("elasticsearch")
		r.Write(name, content)
		if r.await(); slices.Equal(before, r.director.Plugins("elasticsearch")) || !slices.Equal(others, r.director.Plugins(" file")) {
			t.Errorf("a change of %s restarted the wrong plugins", name)
		}
	}
	same(t, password.Load().(string), "second")
}
