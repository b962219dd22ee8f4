package cli

import (
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/datastream-director/datastream/cmd/internal/e2e"
)

func TestSecretsAppearInNoOutput(t *testing.T) {
	// The server repeats the password in its errors, as careless proxies do.
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, password, _ := r.BasicAuth()
		w.WriteHeader(http.StatusServiceUnavailable)
		fmt.Fprintf(w, `{"error":{"type":"refused","reason":"bad password %s"}}`, password)
	}))
	defer server.Close()
	p := suite.Project(t, `
inputs: {name: logs, type: file, properties: {path: in.jsonl}}
pipelines: {name: p, processors: {fail: {if: n == 0, message: "no $secret{phrase}"}}}
targets:
  - {name: search, type: elasticsearch, properties: {urls: %q, username: u, password: "${PASSWORD}"}}
  - {name: off, status: false, type: mongodb, properties: {uri: "mongodb://u:in-the-uri@db", database: a, collection: b}}
routes: {name: all, inputs: logs, pipelines: p, targets: [search, off]}
`, server.URL)
	p.Env = []string{"PASSWORD=from-the-environment"}
	p.Write("secrets/phrase", "from-a-file")
	p.Write("in.jsonl", numbered(0, 1))
	var all strings.Builder
	all.WriteString(p.Run(0, "lint").Output() + p.Run(0, "config").Output() + p.Run(1, "check").Output() + p.Once(3).Output() + p.Run(0, "dead-letters", "list").Output())

	p.Write("in.jsonl", numbered(0, 2))
	d := p.Start("--log-level", "debug")
	d.AwaitTrouble("bad password ******")
	_, readiness := d.Probe("/readyz")
	for _, pid := range d.Plugins("") {
		for _, part := range []string{"cmdline", "environ"} {
			all.Write(e2e.Must(os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, part)))(t))
		}
	}
	d.Kill()
	e2e.Check(t, filepath.WalkDir(p.Path(".director"), func(path string, _ fs.DirEntry, err error) error {
		data, _ := os.ReadFile(path)
		all.Write(data)
		return err
	}))
	p.Write("director.yaml", strings.Replace(p.Read("director.yaml"), `password: "${PASSWORD}"`, "pasword: misspelled", 1))
	seen := all.String() + readiness + d.Log() + p.Run(2, "lint").Output()

	e2e.Contains(t, seen, "no ******", "mongodb://u:******@db")
	lacks(t, seen, "from-the-environment", "from-a-file", "in-the-uri", "misspelled")
}
