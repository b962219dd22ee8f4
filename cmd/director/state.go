package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/datastream-director/datastream/director/admin"
	"github.com/datastream-director/datastream/director/config"
	"github.com/datastream-director/datastream/director/state"
)

func stateCommand() *cobra.Command {
	return group("state", "Work on the stored state", exportStateCommand(), importStateCommand(), resetStateCommand())
}

func exportStateCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "export FILE", Short: "Write the state as of one moment to a file, or with - to standard output"}
	yes := yesFlag(cmd)
	return withState(cmd, 1, func(cmd *cobra.Command, args []string, client *admin.Client) (err error) {
		var entries int
		export := func(w io.Writer) (err error) {
			entries, err = client.Export(cmd.Context(), w)
			return err
		}
		switch info, absent := os.Stat(args[0]); {
		case args[0] == "-" && term.IsTerminal(int(os.Stdout.Fd())):
			return errors.New("an export is not text; name a file, or redirect the output")
		case args[0] == "-":
			err = export(cmd.OutOrStdout())
		case absent == nil && !info.Mode().IsRegular():
			return fmt.Errorf("%s is not a plain file; name one, or - for standard output", args[0])
		case absent == nil:
			if err := confirm(cmd, *yes, "replaces the file "+args[0]); err != nil {
				return err
			}
			fallthrough
		default:
			err = writeWhole(args[0], export)
		}
		if err == nil {
			fmt.Fprintln(cmd.ErrOrStderr(), "exported", english.Plural(entries, "entry", "entries"))
		}
		return err
	})
}

// writeWhole makes a file that only its owner can read, and that appears only once it is complete.
func writeWhole(path string, write func(io.Writer) error) error {
	draft, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+"-")
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	if err := cmp.Or(write(draft), draft.Sync(), draft.Close()); err != nil {
		return err
	}
	return os.Rename(draft.Name(), path)
}

func importStateCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "import FILE", Short: "Replace the state by an export, from a file or with - from standard input"}
	yes, location := yesFlag(cmd), stateFlag(cmd)
	return withPath(cmd, 1, func(cmd *cobra.Command, args []string, path string) (err error) {
		export := os.Stdin
		if args[0] != "-" {
			if export, err = os.Open(args[0]); err != nil {
				return err
			}
			defer export.Close()
		}
		if *location == "" {
			cfg, problems := config.LoadSettings(path)
			if *location = string(cfg.State); problems.Err() != nil { // which may hide the state that is meant
				return problems.Err()
			}
		}
		if _, err := os.Stat(*location); !state.IsURI(*location) && errors.Is(err, os.ErrNotExist) {
			err = os.MkdirAll(*location, 0o700)
			*yes = err == nil // there is nothing to lose
		}
		return withClient(cmd.Context(), location, path, loaderOf(path), func(client *admin.Client) error {
			if err := confirm(cmd, *yes, "replaces "+wholeState); err != nil {
				return err
			}
			entries, err := client.Import(cmd.Context(), export)
			if err != nil {
				return fmt.Errorf("import %s: %w", args[0], err)
			}
			fmt.Fprintln(cmd.OutOrStdout(), "imported", english.Plural(entries, "entry", "entries"))
			return nil
		})
	})
}

const wholeState = "all positions, queues, dead letters and remembered addresses"

func resetStateCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "reset", Short: "Forget an input's position, or the whole state"}
	input := cmd.Flags().String("input", "", "forget this input's position, so that it starts afresh")
	all, yes := cmd.Flags().Bool("all", false, "forget "+wholeState), yesFlag(cmd)
	demandOneOf(cmd, "input", "all")
	cmd.MarkFlagsMutuallyExclusive("input", "all")
	return withState(cmd, 0, func(cmd *cobra.Command, _ []string, client *admin.Client) error {
		if *all {
			err := confirm(cmd, *yes, "removes "+wholeState)
			if err == nil {
				err = client.ResetAll()
			}
			if err == nil {
				fmt.Fprintln(cmd.OutOrStdout(), "the state is empty, and every input starts afresh")
			}
			return err
		}
		if err := confirm(cmd, *yes, fmt.Sprintf("forgets the position of input %q", *input)); err != nil {
			return err
		}
		found, err := client.Reset(*input)
		if err == nil && !found {
			return fmt.Errorf("no position is stored for an input named %q; check the name and --state", *input)
		} else if err == nil {
			fmt.Fprintf(cmd.OutOrStdout(), "input %s starts afresh\n", *input)
		}
		return err
	})
}
