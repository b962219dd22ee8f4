package main

import (
	"encoding/json"
	"fmt"

	"github.com/spf13/cobra"
)

func configCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "config", Short: "Print the merged config, with defaults filled in and secrets masked"}
	format := choiceFlag(cmd, "format", "the form of the output", "yaml", "json")
	return withPath(cmd, 0, func(cmd *cobra.Command, _ []string, path string) error {
		cfg, err := load(cmd.Context(), path, false)
		if err != nil {
			return err
		}
		if format.value == "json" {
			return printJSON(cmd.OutOrStdout(), json.RawMessage(cfg.Masked()))
		}
		text, err := cfg.MaskedYAML()
		fmt.Fprint(cmd.OutOrStdout(), text)
		return err
	})
}
