package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/datastream-director/datastream/director/admin"
)

func stateCommand() *cobra.Command {
	reset := &cobra.Command{Use: "reset --input NAME", Short: "Forget an input's position, so that it starts afresh"}
	input := reset.Flags().String("input", "", "the input's name")
	_ = reset.MarkFlagRequired("input") // the flag was just added
	withState(reset, 0, func(cmd *cobra.Command, _ []string, client *admin.Client) error {
		found, err := client.Reset(*input)
		if err == nil && !found {
			return fmt.Errorf("no position is stored for an input named %q; check the name and --state", *input)
		} else if err == nil {
			fmt.Fprintf(cmd.OutOrStdout(), "input %s starts afresh\n", *input)
		}
		return err
	})
	return group("state", "Work on the stored state", reset)
}
