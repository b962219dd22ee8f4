package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/datastream-director/datastream/director/admin"
	"github.com/datastream-director/datastream/director/flow"
)

func resyncCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "resync", Short: "Copy the sources' documents again, while changes keep flowing"}
	format := formatFlag(cmd)
	var request flow.Resync
	cmd.Flags().StringVar(&request.Target, "target", "", "copy only to this target")
	cmd.Flags().StringVar(&request.Namespace, "namespace", "", "copy only this database.collection")
	return withState(cmd, 0, func(cmd *cobra.Command, _ []string, client *admin.Client) error {
		result, err := client.Resync(request)
		if err != nil {
			return err
		}
		if format.isJSON() {
			return printJSON(cmd.OutOrStdout(), result)
		}
		when := "will copy again when director is started"
		if result.Running {
			when = "is copying again"
		}
		for _, input := range result.Inputs {
			fmt.Fprintln(cmd.OutOrStdout(), "input", input, when)
		}
		return nil
	})
}
