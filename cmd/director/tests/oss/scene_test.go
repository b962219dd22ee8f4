// Package oss runs the OSS input against a server that speaks the protocols of OSS and SMQ.
package oss

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/datastream-director/datastream/cmd/internal/e2e"
	"github.com/datastream-director/datastream/cmd/internal/osstest"
)

var suite = e2e.NewSuite()

func TestMain(m *testing.M) { suite.Main(m) }

// A scene is a server, and a director that copies from it to a file. The file shows every repeat.
type scene struct {
	*e2e.Project
	*osstest.Server
	t *testing.T
}

func startServer(t *testing.T, options osstest.Options) *osstest.Server {
	server := osstest.Start(options)
	t.Cleanup(server.Close)
	return server
}

func newScene(t *testing.T, options osstest.Options, properties string) *scene {
	t.Parallel()
	server := startServer(t, options)
	return &scene{t: t, Server: server, Project: suite.Project(t, `
inputs: {name: logs, type: oss, properties: {%s, %s}}
pipelines: {name: origin, processors: [{set: {field: from, expr: $meta}}]}
targets: {name: copy, type: file, properties: {path: out.jsonl}}
routes: {name: all, inputs: logs, pipelines: origin, targets: copy}
`, server.Properties(), properties)}
}

// edit changes some text in the config.
func (s *scene) edit(old, replacement string) {
	s.Write("director.yaml", strings.ReplaceAll(s.Read("director.yaml"), old, replacement))
}

// run runs director until the queue is empty and what was in it is dealt with, and returns the log.
func (s *scene) run() string {
	s.t.Helper()
	d := s.Start()
	awaitEmpty(d, s.Server)
	return d.Stop().Stderr
}

func awaitEmpty(d *e2e.Director, server *osstest.Server) {
	d.Until(func() error {
		if left := server.Queue().Left; left > 0 {
			return fmt.Errorf("%d messages are left", left)
		}
		return nil
	})
}

// expect demands these values of a field, once each, in any order.
func (s *scene) expect(field string, want ...string) {
	s.t.Helper()
	var got []string
	for line := range strings.Lines(s.Read("out.jsonl")) {
		got = append(got, gjson.Get(line, field).String())
	}
	same(s.t, got, want...)
}

func (s *scene) expectLetters(reasons ...string) {
	s.t.Helper()
	letters := s.Letters()
	if e2e.Contains(s.t, fmt.Sprint(letters), reasons...); len(letters) != len(reasons) {
		s.t.Errorf("want %d dead letters, got %v", len(reasons), letters)
	}
}

func same(t *testing.T, got []string, want ...string) {
	t.Helper()
	if got, want = slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want)); !slices.Equal(got, want) {
		t.Errorf("got %d: %.400s\nwant %d: %.400s", len(got), fmt.Sprintf("%q", got), len(want), fmt.Sprintf("%q", want))
	}
}

// numbered returns JSON lines, and the value of id in each.
func numbered(name string, count int) (text string, ids []string) {
	var lines strings.Builder
	for n := range count {
		ids = append(ids, fmt.Sprint(name, "#", n))
		fmt.Fprintf(&lines, "{\"id\":%q,\"pad\":\"%0200d\"}\n", ids[n], n)
	}
	return lines.String(), ids
}

func gzipped(text string) string {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = w.Write([]byte(text))
	w.Close()
	return packed.String()
}
