package main

import (
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/datastream-director/datastream/director/state"
	pb "github.com/datastream-director/datastream/plugins/proto"
)

func versionCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "version", Short: "Print the versions of director, its plugin protocol and its state", Args: cobra.NoArgs}
	format := formatFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		build, _ := debug.ReadBuildInfo()
		versions := struct {
			Director string `json:"director"`
			Go       string `json:"go"`
			Protocol uint   `json:"plugin_protocol"`
			State    int    `json:"state_format"`
		}{build.Main.Version, runtime.Version(), pb.Handshake().ProtocolVersion, state.FormatVersion}
		if format.isJSON() {
			return printJSON(cmd.OutOrStdout(), versions)
		}
		_, err := fmt.Fprintf(cmd.OutOrStdout(), "director %s (%s, plugin protocol %d, state format %d)\n", versions.Director, versions.Go, versions.Protocol, versions.State)
		return err
	}
	return cmd
}
