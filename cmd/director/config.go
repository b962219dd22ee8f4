package main

import (
	"encoding/json"

	"github.com/spf13/cobra"
	"gopkg.in/yaml.v3"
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
		var document yaml.Node
		if err := yaml.Unmarshal(cfg.Masked(), &document); err != nil {
			return err
		}
		useBlockStyle(&document)
		encoder := yaml.NewEncoder(cmd.OutOrStdout())
		encoder.SetIndent(2)
		return encoder.Encode(&document)
	})
}

func useBlockStyle(node *yaml.Node) {
	node.Style = 0
	for _, child := range node.Content {
		useBlockStyle(child)
	}
}
