package e2e

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
)

// Report is what director verify says of one target.
type Report struct {
	Compared, Missing, Stale, Extra, Repaired, Pending, Foreign, Unchecked int

	Examples []struct {
		Kind, ID string
		Fields   []string
	}
	Notes []string
}

// Verify runs director verify on the only target, and demands an exit status and the examples, as in "stale 7 price".
func (p *Project) Verify(status int, examples string, args ...string) Report {
	p.t.Helper()
	var reports []Report
	output := p.Run(status, append([]string{"verify", "--format", "json"}, args...)...).Stdout
	Check(p.t, json.Unmarshal([]byte(output), &reports))
	var lines []string
	for _, e := range reports[0].Examples {
		lines = append(lines, strings.TrimSpace(fmt.Sprintf("%s %s %s", e.Kind, e.ID, strings.Join(slices.Sorted(slices.Values(e.Fields)), " "))))
	}
	if slices.Sort(lines); strings.Join(lines, ", ") != examples {
		p.t.Fatalf("verify %v: want %q, got:\n%s", args, examples, output)
	}
	return reports[0]
}

// Repair demands that verify finds the examples, and that none is left after a repair.
func (p *Project) Repair(examples string) Report {
	p.t.Helper()
	report := p.Verify(0, examples, "--repair")
	p.Verify(0, "")
	return report
}
