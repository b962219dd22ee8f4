package main

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/datastream-director/datastream/director/config"
	"github.com/datastream-director/datastream/director/flow/trial"
)

type tested struct {
	Name        string   `json:"name"`
	Place       string   `json:"place"`
	Passed      bool     `json:"passed"`
	Differences []string `json:"differences,omitempty"`
}

func testCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "test", Short: "Run the config's tests through its routes and pipelines, with no network"}
	format := formatFlag(cmd)
	noSecrets := cmd.Flags().Bool("no-secrets", false, "pass over variables, secrets and files that are absent, as in CI")
	return withPath(cmd, 0, func(cmd *cobra.Command, _ []string, path string) error {
		cfg, err := load(cmd.Context(), path, *noSecrets)
		if err != nil {
			return err
		}
		if len(cfg.Tests) == 0 {
			return errors.New("the config has no tests; add some under tests, each with a name, an input, records and expect")
		}
		var secrets config.Redactor
		secrets.Add(cfg.Secrets...)
		results, failed := make([]tested, len(cfg.Tests)), 0
		for i, test := range cfg.Tests {
			differences, err := trial.RunTest(cmd.Context(), cfg, test)
			if err != nil {
				return fmt.Errorf("%s: %s", test.Place, secrets.Redact(err.Error()))
			}
			for j, line := range differences {
				differences[j] = secrets.Redact(line)
			}
			if results[i] = (tested{test.Name, test.Place, differences == nil, differences}); differences != nil {
				failed++
			}
		}
		if format.isJSON() {
			err = printJSON(cmd.OutOrStdout(), results)
		} else {
			printTests(cmd.OutOrStdout(), results, failed)
		}
		if failed > 0 {
			return exitDifferences
		}
		return err
	})
}

func printTests(w io.Writer, results []tested, failed int) {
	for _, r := range results {
		if r.Passed {
			fmt.Fprintf(w, "ok    %s\n", r.Name)
		} else {
			fmt.Fprintf(w, "FAIL  %s (%s)\n      %s\n", r.Name, r.Place, strings.ReplaceAll(strings.Join(r.Differences, "\n"), "\n", "\n      "))
		}
	}
	fmt.Fprintf(w, "%d passed, %d failed\n", len(results)-failed, failed)
}
