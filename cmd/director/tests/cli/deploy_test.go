package cli

import (
	"os"
	"path/filepath"
	"testing"

	"gopkg.in/yaml.v3"

	"github.com/datastream-director/datastream/cmd/internal/e2e"
)

func TestTheConfigsInDeployPassLint(t *testing.T) {
	suite.Project(t, "%s", e2e.Must(os.ReadFile(root+"deploy/config/director.yaml"))(t)).Run(0, "lint", "--strict")

	examples := e2e.Must(filepath.Glob(root + "deploy/helm/director/ci/*.yaml"))(t)
	if len(examples) == 0 {
		t.Error("the chart has no examples")
	}
	for _, path := range examples {
		var values struct {
			Config string
			Files  map[string]string
		}
		e2e.Check(t, yaml.Unmarshal(e2e.Must(os.ReadFile(path))(t), &values))
		// The chart adds such a document, whose secrets_dir must serve the whole section.
		p := suite.Project(t, "%s---\ndirector:\n  state: $secret{uri}\n  secrets_dir: mounted\n", values.Config)
		for _, name := range []string{"uri", "shop-uri"} {
			p.Write("mounted/"+name, "mongodb://localhost/director")
		}
		for _, name := range []string{"token", "search-password"} {
			p.Write("mounted/"+name, "long-enough-for-either")
		}
		for name, content := range values.Files {
			p.Write(name, content)
		}
		p.Run(0, "lint", "--strict")
	}
}
