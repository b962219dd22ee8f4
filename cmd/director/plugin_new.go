package main

import (
	"fmt"
	"runtime/debug"
	"slices"

	"github.com/spf13/cobra"

	"github.com/datastream-director/datastream/cmd/director/scaffold"
	"github.com/datastream-director/datastream/pipelines/processors"
	pb "github.com/datastream-director/datastream/plugins/proto"
)

func newPluginCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "new KIND NAME", Short: "Write the Go module of a new input, target or processor into ./director-KIND-NAME",
		Args: cobra.MatchAll(takes(2, 2), func(_ *cobra.Command, args []string) error {
			if isBuiltIn(args[0], args[1]) {
				return fmt.Errorf("%s is a built-in %s, which would hide the plugin; choose another name", args[1], args[0])
			}
			return scaffold.Plugin{Kind: args[0], Name: args[1]}.Validate()
		}),
		ValidArgsFunction: func(_ *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
			if len(args) > 0 {
				return nil, cobra.ShellCompDirectiveNoFileComp
			}
			return pb.Kinds(), cobra.ShellCompDirectiveNoFileComp
		},
	}
	checkout := cmd.Flags().String("sdk", "", "a checkout of director to take the SDK from, in place of the one that matches this binary")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		sdk, err := chooseSDK(*checkout)
		if err != nil {
			return err
		}
		p := scaffold.Plugin{Kind: args[0], Name: args[1]}
		if err := p.Write(cmd.Context(), ".", sdk); err != nil {
			return err
		}
		_, err = fmt.Fprintf(cmd.OutOrStdout(), "wrote %[1]s; try it: cd %[1]s && go build -o plugins/ . && director run --once\n", p.Module())
		return err
	}
	return cmd
}

func isBuiltIn(kind, name string) bool {
	if kind == pb.KindProcessor {
		return slices.ContainsFunc(processors.Table(), func(d processors.Declaration) bool { return d.Name == name })
	}
	_, found := builtInCatalog().Find(kind, name)
	return found
}

func chooseSDK(checkout string) (scaffold.SDK, error) {
	if checkout != "" {
		return scaffold.SDKAt(checkout)
	}
	build, _ := debug.ReadBuildInfo()
	return scaffold.FindSDK(build.Main.Version, scaffold.Places())
}
