package cli

import (
	"strings"
	"testing"

	"github.com/datastream-director/datastream/cmd/internal/e2e"
)

// converting is fileToFile with a step that fails on some records, after another step.
func converting(first string) string {
	return fileToFile("", "") + "    pipelines: [numbers]\npipelines: [{name: numbers, processors: [" + first + "{convert: {field: n, type: integer}}]}]\n"
}

func TestDeadLettersAreGroupedFilteredReplayedAndPurged(t *testing.T) {
	p := suite.Project(t, converting(""))
	p.Write("in/a.jsonl", `{"n":"one"}`+"\n"+`{"n":"two"}`+"\n"+`{"n":"many"}`+"\nno json\n")
	p.Once(3)
	list := func(filters ...string) string {
		return p.Run(0, append([]string{"dead-letters", "list"}, filters...)...).Stdout
	}
	e2e.Contains(t, list("--limit", "1"), "3 from logs to out: ", "  and 2 more\n", "1 from logs to any target: ", "\n4 dead letters\n")
	e2e.Contains(t, list("--reason", "CONVERT", "--newer-than", "1d", "--input", "logs"), "\n3 dead letters\n")
	same(t, list("--older-than", "1d"), "0 dead letters\n")

	p.Write("director.yaml", converting(`{gsub: {field: n, pattern: "one|two", replacement: "1"}}, `))
	e2e.Contains(t, p.Run(3, "dead-letters", "replay").Stdout, "2 delivered, 1 failed again, 1 skipped", "mend them at the source")
	same(t, p.Read("out.jsonl"), strings.Repeat(`{"n":1}`+"\n", 2))

	e2e.Contains(t, p.Run(1, "dead-letters", "purge", "--all").Stderr, "removes 2 dead letters for good; add --yes")
	e2e.Contains(t, p.Run(0, "dead-letters", "purge", "--target", "out", "--yes").Stdout, "removed 1 dead letter")
	e2e.Contains(t, list(), "a.jsonl:4", "\n1 dead letter\n")
}
