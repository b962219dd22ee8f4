package plugins_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/datastream-director/datastream/cmd/internal/e2e"
	"github.com/datastream-director/datastream/cmd/internal/testbed"
	"github.com/datastream-director/datastream/plugins/plugintest"
	"github.com/datastream-director/datastream/plugins/process"
)

func builtIn(t *testing.T, kind, typeName, properties string, args ...any) plugintest.Subject {
	return plugintest.Subject{
		Executable: process.Executable{Path: suite.Binary(t), Args: []string{"plugin", "serve", kind, typeName}},
		Properties: fmt.Sprintf(properties, args...), Dir: t.TempDir(),
	}
}

func TestTheFileInputConforms(t *testing.T) {
	t.Parallel()
	subject := builtIn(t, "input", "file", `path: "*.jsonl"`)
	for _, name := range []string{"a.jsonl", "b.jsonl"} {
		e2e.Check(t, appendTo(filepath.Join(subject.Dir, name), strings.Repeat(body(name)+"\n", 20_000)))
	}
	plugintest.Test(t, subject)
}

func TestTheFileTargetConforms(t *testing.T) {
	t.Parallel()
	subject := builtIn(t, "target", "file", "{ path: out.jsonl, envelope: true }")
	subject.Stored = func(context.Context) (string, error) {
		data, err := os.ReadFile(filepath.Join(subject.Dir, "out.jsonl"))
		return string(data), err
	}
	plugintest.Test(t, subject)
}

func TestTheMongoDBInputConforms(t *testing.T) {
	t.Parallel()
	server, name, documents := suite.Mongo(t), suite.Name(t), make([]bson.M, 5000)
	for i := range documents {
		documents[i] = bson.M{"_id": i, "text": strings.Repeat("x", 500)}
	}
	e2e.Must(server.Client.Database(name).Collection("items").InsertMany(t.Context(), documents))(t)
	plugintest.Test(t, builtIn(t, "input", "mongodb", "{ uri: %q, namespaces: [%s.items] }", server.URI, name))
}

func TestTheMongoDBTargetConforms(t *testing.T) {
	t.Parallel()
	server, name := suite.Mongo(t), suite.Name(t)
	subject := builtIn(t, "target", "mongodb", "{ uri: %q, database: %s, collection: items }", server.URI, name)
	subject.Stored = func(ctx context.Context) (string, error) {
		var samples []string
		err := server.Client.Database(name).Collection("items").Distinct(ctx, "sample", bson.D{}).Decode(&samples)
		return strings.Join(samples, " "), err
	}
	plugintest.Test(t, subject)
}

func TestTheElasticsearchTargetConforms(t *testing.T) {
	t.Parallel()
	server, name := suite.Search(t), suite.Name(t)
	subject := builtIn(t, "target", "elasticsearch", "{ urls: [%q], index: %s }", server.URL, name)
	subject.Stored = func(ctx context.Context) (string, error) {
		hits, err := e2e.Hits(ctx, server, name)
		return fmt.Sprintf("%s", hits), err
	}
	plugintest.Test(t, subject)
}

func TestPluginTestReportsFailuresAsJSON(t *testing.T) {
	s := newScene(t, "")
	for _, c := range []struct {
		status int
		args   []string
		reason string
	}{
		{0, []string{suite.Binary(t), "--properties", `path: "-"`, "--", "plugin", "serve", "target", "file"}, ""},
		{1, []string{"plugins/director-target-probe", "--properties", "refusals: 1"}, "the server is warming up"},
		{1, []string{"plugins/director-target-probe", "--properties", "tabel: a"}, `did you mean "table"?`},
		{1, []string{"missing"}, "the file is missing"},
	} {
		var report plugintest.Report
		printed := s.Run(c.status, append([]string{"plugin", "test", "--format", "json"}, c.args...)...).Stdout
		e2e.Check(t, json.Unmarshal([]byte(printed), &report))
		if report.Passed != (c.status == 0) || !strings.Contains(fmt.Sprint(report.Results), c.reason) {
			t.Errorf("%v: got %s", c.args, printed)
		}
	}
}

func TestThePythonExampleConformsAndRuns(t *testing.T) {
	s := newScene(t, `
inputs: [{ name: in, type: file, properties: { path: in.jsonl } }]
targets: [{ name: rows, type: sqlite, properties: { id: "word-{word}" } }]
routes: [{ name: all, inputs: [in], targets: [rows] }]
`)
	const file = "plugins/director-target-sqlite"
	python := e2e.Must(testbed.Python(t.Context()))(t)
	s.Env = []string{"PATH=" + filepath.Dir(python) + string(filepath.ListSeparator) + os.Getenv("PATH")}
	e2e.Check(t, os.WriteFile(s.Path(file), e2e.Must(os.ReadFile(filepath.Join(checkout(t), "docs/examples", file)))(t), 0o755))
	runIn(t, checkout(t), python, "-m", "grpc_tools.protoc", "-Iplugins/proto", "--python_out="+s.Path("plugins"), "plugin.proto")

	e2e.Contains(t, s.Run(0, "plugin", "test", file).Stdout, "takes changes", " 0 failed")
	s.send("second", "first")
	s.Once(0)
	const query = `import sqlite3; print(*sqlite3.connect("records.db").execute("SELECT id, body FROM records ORDER BY id"))`
	if got, want := runIn(t, s.Dir, python, "-c", query), fmt.Sprintf("('word-first', '%s') ('word-second', '%s')\n", body("first"), body("second")); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
