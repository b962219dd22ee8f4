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

	"github.com/datastream-director/datastream/cmd/director/migrate"
	"github.com/datastream-director/datastream/cmd/director/migrate/couchbase"
	"github.com/datastream-director/datastream/cmd/director/migrate/logstash"
	"github.com/datastream-director/datastream/cmd/director/migrate/monstache"
)

func importCommand() *cobra.Command {
	fromMonstache := importFrom(monstache.Tool)
	fromMonstache.Use, fromMonstache.Args = fromMonstache.Use+" [-- MONSTACHE'S FLAGS]", takes(1, unlimited)

	var checkpoints string
	fromCouchbase := importFrom(func([]string) migrate.Tool { return couchbase.Tool(checkpoints) })
	fromCouchbase.Flags().StringVar(&checkpoints, "checkpoints", "", "start from this `file` of cbes-checkpoint-backup")

	return group("import", "Print another tool's config as director's",
		fromMonstache, fromCouchbase, importFrom(func([]string) migrate.Tool { return logstash.Tool() }))
}

// importFrom returns the command for a tool, which is given the arguments after the file.
func importFrom(tool func(arguments []string) migrate.Tool) *cobra.Command {
	cmd := &cobra.Command{Use: tool(nil).Name + " FILE", Short: "Convert a config of " + tool(nil).Title, Args: takes(1, 1)}
	cmd.Long = cmd.Short + ". Run it in that tool's folder and environment.\n\n" +
		"The exit status is 3 if something is not carried over. Each such thing is listed with its line and what to do."
	format := formatFlag(cmd)
	secretsDir := cmd.Flags().String("secrets-dir", "", "save the secrets that the config refers to in this `folder`")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		request := migrate.Request{File: args[0], Environ: os.Environ(), BuiltIn: builtInCatalog()}
		if *secretsDir != "" && filepath.Clean(*secretsDir) != "secrets" {
			request.SecretsDir = *secretsDir
		}
		result, err := tool(args[1:]).Import(cmd.Context(), request)
		if err != nil {
			return err
		}
		if *secretsDir != "" {
			for _, secret := range result.Secrets {
				err = errors.Join(err, secret.Save(*secretsDir))
			}
		}
		switch {
		case err != nil:
		case format.isJSON():
			err = printJSON(cmd.OutOrStdout(), result)
		default:
			_, err = io.WriteString(cmd.OutOrStdout(), result.Config)
			printLeftToDo(cmd.ErrOrStderr(), result, *secretsDir != "")
		}
		if len(result.Gaps) > 0 {
			return cmp.Or(err, error(exitDifferences))
		}
		return err
	}
	return cmd
}

func printLeftToDo(w io.Writer, result *migrate.Result, saved bool) {
	for _, gap := range result.Gaps {
		fmt.Fprintln(w, gap)
	}
	if count := len(result.Gaps); count > 0 {
		fmt.Fprintf(w, "%s not carried over\n", english.Plural(count, "thing is", "things are"))
	}
	if count := len(result.Secrets); count > 0 && !saved {
		fmt.Fprintf(w, "The config refers to %s; add --secrets-dir secrets to have import save them\n", english.Plural(count, "secret", ""))
	}
}
