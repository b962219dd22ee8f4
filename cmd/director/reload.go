package main

import (
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/datastream-director/datastream/director/admin"
)

func reloadCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "reload", Short: "Have the running director load its config again, and report the outcome"}
	format := formatFlag(cmd)
	return withState(cmd, 0, func(cmd *cobra.Command, _ []string, client *admin.Client) error {
		outcome, err := client.Reload()
		switch {
		case err != nil:
			return err
		case format.isJSON():
			err = printJSON(cmd.OutOrStdout(), outcome)
		default:
			printOutcome(cmd.OutOrStdout(), outcome)
		}
		switch {
		case outcome.Failure != "":
			return errors.Join(err, exitFailure)
		case !outcome.Applied:
			return errors.Join(err, exitInvalid)
		}
		return err
	})
}

func printOutcome(w io.Writer, outcome admin.Outcome) {
	printProblems(w, outcome.Problems)
	list := func(verb string, names []string) {
		for _, name := range names {
			fmt.Fprintln(w, verb, name)
		}
	}
	list("started", outcome.Started)
	list("restarted", outcome.Restarted)
	list("stopped", outcome.Stopped)
	if outcome.Failure != "" {
		fmt.Fprintln(w, outcome.Failure)
	}
	if outcome.Applied {
		fmt.Fprintln(w, "the config is applied")
	} else {
		fmt.Fprintln(w, "the config was not applied, and the old one keeps running")
	}
}
