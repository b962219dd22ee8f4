// Command director routes records from inputs to targets, as a YAML config says.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/datastream-director/datastream/director/config"
)

// The exit statuses beside 0.
const (
	exitFailure     exitStatus = 1
	exitInvalid     exitStatus = 2 // of the config or the command line
	exitDifferences exitStatus = 3 // finished, but with new dead letters or differences
)

// exitStatus is an error that has been reported already.
type exitStatus int

func (s exitStatus) Error() string { return fmt.Sprintf("exit status %d", int(s)) }

func main() {
	root, understood := newRoot(), false
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		err := errors.Join(cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups())
		understood = err == nil
		return err
	}
	cmd, err := root.ExecuteContextC(context.Background())
	if status, ok := errors.AsType[exitStatus](err); ok || err == nil {
		os.Exit(int(status))
	}
	if problems, ok := errors.AsType[config.Problems](err); ok {
		printProblems(os.Stderr, problems)
		os.Exit(int(exitInvalid))
	}
	if _, ok := errors.AsType[usageError](err); ok || !understood {
		fmt.Fprintf(os.Stderr, "director: %v\nSee %s --help.\n", err, cmd.CommandPath())
		os.Exit(int(exitInvalid))
	}
	fmt.Fprintln(os.Stderr, "director:", err)
	os.Exit(int(exitFailure))
}

func newRoot() *cobra.Command {
	build, _ := debug.ReadBuildInfo()
	root := &cobra.Command{
		Use:   "director",
		Short: "Keeps search indexes and MongoDB collections true to their sources",
		Long: "director keeps search indexes and MongoDB collections true to their sources.\n\n" +
			"PATH is a YAML file or a folder of them, and defaults to director.yaml.\n" +
			"Exit status: 0 success, 1 failure, 2 invalid config or usage, 3 new dead letters or differences.",
		Version: build.Main.Version, SilenceUsage: true, SilenceErrors: true,
	}
	root.AddCommand(
		statusCommand(), tapCommand(), consoleCommand(),
		runCommand(), lintCommand(), checkCommand(), testCommand(), reloadCommand(), verifyCommand(), resyncCommand(), rebuildCommand(), deadLettersCommand(),
		stateCommand(), initCommand(), importCommand(), configCommand(), schemaCommand(), pluginCommand(), versionCommand(),
	)
	return root
}

// group returns a command that only holds others, and refuses a name that it lacks.
func group(name, short string, commands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: name, Short: short, Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() }}
	cmd.AddCommand(commands...)
	return cmd
}
