package main

import (
	"cmp"
	"context"
	"fmt"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/datastream-director/datastream/director/config"
	pb "github.com/datastream-director/datastream/plugins/proto"
	"github.com/datastream-director/datastream/plugins/sdk"
)

func pluginCommand() *cobra.Command {
	return group("plugin", "Work on plugins", listPluginsCommand(), newPluginCommand(), testPluginCommand(), servePluginCommand())
}

func servePluginCommand() *cobra.Command {
	return &cobra.Command{
		Use: "serve KIND TYPE", Short: "Be a built-in plugin, as director asks of itself", Hidden: true, Args: cobra.ExactArgs(2),
		RunE: func(_ *cobra.Command, args []string) error {
			for _, p := range builtInPlugins() {
				if p.Kind == args[0] && p.Type == args[1] {
					paceCollector(p.Kind == pb.KindInput)
					sdk.Serve(p)
					return nil
				}
			}
			return fmt.Errorf("there is no built-in %s of the type %q", args[0], args[1])
		},
	}
}

// describePlugins needs no config: without one, plugin_dir has its default.
func describePlugins(ctx context.Context, path string) []config.Described {
	return config.Describe(ctx, config.Catalog(path, builtInCatalog()))
}

type listedPlugin struct {
	Kind    string `json:"kind"`
	Type    string `json:"type"`
	Version string `json:"version"`
	Path    string `json:"path,omitempty"`
	Summary string `json:"summary"`
	Error   string `json:"error,omitempty"`
}

func listPluginsCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "list", Short: "List the built-in plugins and those in plugin_dir"}
	format := formatFlag(cmd)
	return withPath(cmd, 0, func(cmd *cobra.Command, _ []string, path string) error {
		var all []listedPlugin
		for _, d := range describePlugins(cmd.Context(), path) {
			p := listedPlugin{Kind: d.Kind, Type: d.Type, Version: d.Version, Summary: d.Summary}
			if !d.BuiltIn {
				p.Path = d.Path
			}
			if d.Err != nil {
				p.Error = d.Err.Error()
			}
			all = append(all, p)
		}
		if format.isJSON() {
			return printJSON(cmd.OutOrStdout(), all)
		}
		table := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
		fmt.Fprintln(table, "KIND\tTYPE\tFROM\tSUMMARY")
		for _, p := range all {
			fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", p.Kind, p.Type, cmp.Or(p.Path, "built in"), printable(cmp.Or(p.Error, p.Summary)))
		}
		return table.Flush()
	})
}
