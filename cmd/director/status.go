package main

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/datastream-director/datastream/director/admin"
	"github.com/datastream-director/datastream/director/flow/monitor"
	"github.com/datastream-director/datastream/director/state"
)

func statusCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "status", Short: "Show how the running director is doing: lag, rates, progress, queues and errors"}
	format := formatFlag(cmd)
	routes := cmd.Flags().Bool("routes", false, "list the routes too")
	return withDirector(cmd, func(cmd *cobra.Command, _ string, client *admin.Client) error {
		status, err := client.Status()
		if err != nil {
			return err
		}
		if format.isJSON() {
			return printJSON(cmd.OutOrStdout(), struct {
				Ready bool `json:"ready"`
				monitor.Status
			}{len(status.Troubles) == 0, status})
		}
		if !*routes {
			status.Routes = nil
		}
		printStatus(cmd.OutOrStdout(), status)
		return nil
	})
}

func printStatus(w io.Writer, s monitor.Status) {
	verdict := "ready"
	if len(s.Troubles) > 0 {
		verdict = "NOT READY"
	}
	if !s.Started.IsZero() {
		verdict += ", up " + roughly(s.Time.Sub(s.Started))
	}
	fmt.Fprintf(w, "%s, %s\n", verdict, english.Plural(int(s.DeadLetters.Records), "dead letter", ""))
	printLines(w, "  ", slices.Concat(s.Troubles, s.Notes))

	printTable(w, "INPUT\tTYPE\tCONDITION\tLAG\tRATE\tREAD\tWRITTEN\tQUEUED\tFILTERED\tDEAD", s.Inputs, func(c monitor.Component) []string {
		r := c.Records
		return append(commonCells(c), amounts(r.In, r.Written, r.Queued, r.Filtered, r.DeadLettered)...)
	})
	printTable(w, "ROUTE\tRATE\tTAKEN\tFILTERED", s.Routes, func(r monitor.Route) []string {
		return append([]string{r.Name, perSecond(r.Rate)}, amounts(r.In, r.Filtered)...)
	})
	printTable(w, "PROCESSOR\tCONDITION\tRATE\tPASSED\tFILTERED\tFAILED", s.Processors, func(c monitor.Component) []string {
		return append([]string{c.Name, string(c.Condition), perSecond(c.Rate)}, amounts(c.Records.Written, c.Records.Filtered, c.Records.DeadLettered)...)
	})
	printTable(w, "TARGET\tTYPE\tCONDITION\tLAG\tRATE\tWRITTEN\tREJECTED\tQUEUE", s.Targets, func(c monitor.Component) []string {
		queue := "-"
		if q := c.Queue; q != nil {
			queue = fmt.Sprintf("%s (%s of %s)", humanize.Comma(q.Records), humanize.Bytes(uint64(q.Bytes)), humanize.Bytes(uint64(q.Limit)))
		}
		return slices.Concat(commonCells(c), amounts(c.Records.Written, c.Records.DeadLettered), []string{queue})
	})
	if s.Cluster != nil {
		printCluster(w, s.Cluster)
	}
	for _, c := range slices.Concat(s.Inputs, s.Processors, s.Targets) {
		if lines := remarks(c, s.Time); lines != nil {
			fmt.Fprintf(w, "\n%s %s\n", c.Kind, admin.OneLine(c.Name))
			printLines(w, "  ", lines)
		}
	}
}

// remarks returns what is known of a component and has no column.
func remarks(c monitor.Component, now time.Time) (lines []string) {
	if p := c.Progress; p != nil {
		amount := humanize.Comma
		if p.Bytes {
			amount = func(n int64) string { return humanize.Bytes(uint64(n)) }
		}
		lines = append(lines, fmt.Sprintf("progress: %d%%, %s of %s", 100*p.Done/max(p.Total, 1), amount(p.Done), amount(p.Total)))
	}
	if c.Backlog > 0 {
		lines = append(lines, fmt.Sprintf("backlog: %s documents to send again for their lookups", humanize.Comma(c.Backlog)))
	}
	if c.NextRun.After(now) {
		lines = append(lines, fmt.Sprintf("next run: in %s, at %s", roughly(c.NextRun.Sub(now)), c.NextRun.Local().Format(time.RFC3339)))
	}
	if d := c.Drift; d != nil {
		lines = append(lines, fmt.Sprintf("verified %s ago: %d missing, %d stale, %d extra", roughly(now.Sub(d.Time)), d.Missing, d.Stale, d.Extra))
	}
	for _, name := range slices.Sorted(maps.Keys(c.Counters)) {
		lines = append(lines, fmt.Sprintf("%s: %s", name, humanize.Comma(int64(c.Counters[name]))))
	}
	if e := c.LastError; e != nil {
		lines = append(lines, fmt.Sprintf("last error, %s ago (%d in all): %s", roughly(now.Sub(e.Time)), c.Errors, e.Message))
	}
	return lines
}

func printCluster(w io.Writer, roll *state.Roll) {
	unitsOf := map[string][]string{}
	for _, h := range roll.Units {
		unitsOf[h.Member] = append(unitsOf[h.Member], h.Unit)
	}
	printTable(w, "MEMBER\tHOST\tLISTEN\tVERSION\tUNITS", roll.Members, func(m state.Member) []string {
		units := cmp.Or(strings.Join(unitsOf[m.ID], ", "), "-")
		if m.Standby {
			units = "on standby"
		}
		return []string{m.ID, m.Host, cmp.Or(m.Listen, "off"), m.Version, units}
	})
	if idle := unitsOf[""]; idle != nil {
		printLines(w, "", []string{"held by nobody: " + strings.Join(idle, ", ")})
	}
	printLines(w, "", roll.Notes)
}

func printTable[Row any](w io.Writer, heading string, rows []Row, cells func(Row) []string) {
	if len(rows) == 0 {
		return
	}
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "\n%s\n", heading)
	for _, row := range rows {
		texts := cells(row)
		for i, text := range texts {
			texts[i] = admin.OneLine(text)
		}
		fmt.Fprintln(table, strings.Join(texts, "\t"))
	}
	table.Flush()
}

func printLines(w io.Writer, indent string, lines []string) {
	for _, line := range lines {
		fmt.Fprintln(w, indent+admin.OneLine(line))
	}
}

func commonCells(c monitor.Component) []string {
	return []string{c.Name, c.Type, string(c.Condition), fmt.Sprintf("%.1fs", c.Lag), perSecond(c.Rate)}
}

func amounts(counts ...uint64) (texts []string) {
	for _, n := range counts {
		texts = append(texts, humanize.Comma(int64(n)))
	}
	return texts
}

func perSecond(rate float64) string {
	if rate >= 10 {
		return humanize.Comma(int64(math.Round(rate))) + "/s"
	}
	return humanize.FtoaWithDigits(rate, 1) + "/s"
}

func roughly(d time.Duration) string { return max(d, 0).Round(time.Second).String() }
