package main

import (
	"github.com/spf13/cobra"

	"github.com/datastream-director/datastream/director/config"
)

func schemaCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "schema", Short: "Print the JSON Schema of a config, with the plugins in its plugin_dir"}
	return withPath(cmd, 0, func(cmd *cobra.Command, _ []string, path string) error {
		return printJSON(cmd.OutOrStdout(), config.Schema(describePlugins(cmd.Context(), path)))
	})
}
