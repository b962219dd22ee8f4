package files_test

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/datastream-director/datastream/cmd/internal/e2e"
)

func TestFollowingSurvivesRotationAndTruncation(t *testing.T) {
	for name, glob := range map[string]string{"one name": "in/app.log", "rotated names too": "in/app.log*"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := suite.Project(t, `
inputs: {name: lines, type: file, properties: {path: %q, follow: true, codec: lines}}
targets: {name: copy, type: file, properties: {path: out.jsonl, envelope: true}}
routes: {name: all, inputs: lines, targets: copy}
`, glob)
			add := func(name, text string) {
				file := e2e.Must(os.OpenFile(p.Path("in/"+name), os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600))(t)
				_, err := file.WriteString(text)
				e2e.Check(t, errors.Join(err, file.Close()))
			}
			rotate := func(to string) { e2e.Check(t, os.Rename(p.Path("in/app.log"), p.Path("in/"+to))) }
			column := func(path string) (values []string) {
				for line := range strings.Lines(p.Read("out.jsonl")) {
					values = append(values, gjson.Get(line, path).Str)
				}
				return slices.Sorted(slices.Values(values))
			}
			var want []string
			d := p.Start().AwaitReady()
			await := func(more ...string) {
				t.Helper()
				want = slices.Sorted(slices.Values(append(want, more...)))
				d.Until(func() error {
					if got := column("body.message"); !slices.Equal(got, want) {
						return fmt.Errorf("got %q, want %q", got, want)
					}
					return nil
				})
			}
			p.Write("in/app.log", "start\nhal")
			await("start")
			add("app.log", "f\n")
			await("half")

			rotate("app.log.1")
			add("app.log", "start\nsecond file\n")
			await("start", "second file")
			add("app.log.1", "late\n")
			await("late")

			e2e.Check(t, os.Truncate(p.Path("in/app.log"), 0))
			add("app.log", "start\n")
			await("start")

			d.Stop()
			add("app.log", "while away\n")
			rotate("app.log.2")
			add("app.log", "start\n")
			d = p.Start()
			await("while away", "start")
			d.Stop()
			p.Once(0)
			if keys := column("key"); len(keys) != len(want) || len(slices.Compact(keys)) != len(want) {
				t.Errorf("%d lines have the keys %q", len(want), keys)
			}
		})
	}
}
