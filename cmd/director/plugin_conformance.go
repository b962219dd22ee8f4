package main

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/datastream-director/datastream/plugins/plugintest"
)

func testPluginCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "test BINARY [-- ARGUMENT...]", Short: "Run the conformance suite on a plugin", Args: takes(1, unlimited),
		Long: "Runs the conformance suite on a plugin.\n\n" +
			"It really reads, commits and writes, so name a source or a destination that is there for tests.",
	}
	var subject plugintest.Subject
	cmd.Flags().StringVar(&subject.Properties, "properties", "", "the plugin's settings as YAML, such as '{path: out.jsonl}'")
	cmd.Flags().DurationVar(&subject.Patience, "timeout", time.Minute, "the limit for each check")
	format := formatFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		if subject.Path, err = filepath.Abs(args[0]); err != nil {
			return err
		}
		if subject.Args = args[1:]; subject.Properties != "" {
			subject.Dir, err = os.Getwd()
		} else { // files that only a default names should not be left behind
			subject.Dir, err = os.MkdirTemp("", "director-plugin-test")
			defer os.RemoveAll(subject.Dir)
		}
		if err != nil {
			return err
		}
		report := plugintest.Run(cmd.Context(), subject)
		if format.isJSON() {
			err = printJSON(cmd.OutOrStdout(), report)
		} else {
			err = printConformance(cmd.OutOrStdout(), report)
		}
		if err == nil && !report.Passed {
			return exitFailure
		}
		return err
	}
	return cmd
}

func printConformance(w io.Writer, report plugintest.Report) error {
	table, counts := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0), map[plugintest.Outcome]int{}
	for _, result := range report.Results {
		line := result.Check
		if counts[result.Outcome]++; result.Reason != "" {
			line += ": " + printable(result.Reason)
		}
		fmt.Fprintf(table, "%s\t%s\n", result.Outcome, line)
	}
	fmt.Fprintf(table, "%d passed, %d failed\n", counts[plugintest.Passed], counts[plugintest.Failed])
	return table.Flush()
}
