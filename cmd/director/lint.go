package main

import (
	"fmt"
	"io"
	"time"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/datastream-director/datastream/director/config"
)

type lintReport struct {
	Valid     bool            `json:"valid"`
	Problems  config.Problems `json:"problems"`
	Schedules []upcoming      `json:"schedules"`
}

// upcoming is the next runs of a schedule.
type upcoming struct {
	Kind string   `json:"kind"`
	Name string   `json:"name"`
	Runs []string `json:"next_runs"`
}

func lintCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "lint", Short: "Report every problem in a config, with no network"}
	format := formatFlag(cmd)
	strict := cmd.Flags().Bool("strict", false, "fail on warnings too")
	noSecrets := cmd.Flags().Bool("no-secrets", false, "pass over variables, secrets and files that are absent, as in CI")
	return withPath(cmd, 0, func(cmd *cobra.Command, _ []string, path string) (err error) {
		cfg, problems := config.Load(cmd.Context(), path, config.Options{BuiltIn: builtInCatalog(), NoSecrets: *noSecrets})
		report := lintReport{Valid: problems.Err() == nil && (!*strict || len(problems) == 0), Problems: append(config.Problems{}, problems...), Schedules: []upcoming{}}
		if problems.Err() == nil {
			for _, in := range cfg.Inputs {
				report.addSchedule(&in.Component, in.Options.Timezone)
			}
			for _, t := range cfg.Targets {
				report.addSchedule(&t.Component, t.Options.Timezone)
			}
		}
		if format.isJSON() {
			err = printJSON(cmd.OutOrStdout(), report)
		} else {
			report.print(cmd.OutOrStdout(), path)
		}
		if !report.Valid {
			return exitInvalid
		}
		return err
	})
}

func (r *lintReport) addSchedule(c *config.Component, timezone string) {
	if c.Schedule == nil {
		return
	}
	zone, _ := time.LoadLocation(timezone) // the config has no faults
	u := upcoming{Kind: c.Kind, Name: c.Name}
	for at := time.Now(); len(u.Runs) < 3; {
		at = c.Schedule.Next(at)
		u.Runs = append(u.Runs, at.In(zone).Format(time.RFC3339))
	}
	r.Schedules = append(r.Schedules, u)
}

func (r *lintReport) print(w io.Writer, path string) {
	printProblems(w, r.Problems)
	for _, u := range r.Schedules {
		fmt.Fprintf(w, "%s %s next runs at %s\n", u.Kind, u.Name, english.OxfordWordSeries(u.Runs, "and"))
	}
	if faults := len(r.Problems.Faults()); len(r.Problems) > 0 {
		fmt.Fprintf(w, "%s, %s\n", english.Plural(faults, "error", ""), english.Plural(len(r.Problems)-faults, "warning", ""))
	} else {
		fmt.Fprintf(w, "%s is valid\n", path)
	}
}

func printProblems(w io.Writer, problems config.Problems) {
	for _, p := range problems {
		fmt.Fprint(w, p, "\n", p.Excerpt())
	}
}
