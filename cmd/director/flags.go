package main

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/datastream-director/datastream/director/admin"
	"github.com/datastream-director/datastream/director/config"
	"github.com/datastream-director/datastream/director/logging"
	"github.com/datastream-director/datastream/plugins/settings"
)

// withPath returns a command that takes PATH after the given number of other arguments.
func withPath(cmd *cobra.Command, others int, run func(cmd *cobra.Command, args []string, path string) error) *cobra.Command {
	cmd.Use += " [PATH]"
	cmd.Args = takes(others, others+1)
	cmd.ValidArgsFunction = cobra.FixedCompletions([]string{"yaml", "yml"}, cobra.ShellCompDirectiveFilterFileExt)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return run(cmd, args, append(args, "director.yaml")[others])
	}
	return cmd
}

// choice is a flag with a fixed set of values.
type choice struct {
	value   string
	allowed []string
	given   bool
}

// choiceFlag adds a flag whose default is the first of its values.
func choiceFlag(cmd *cobra.Command, name, usage string, allowed ...string) *choice {
	c := &choice{value: allowed[0], allowed: allowed}
	cmd.Flags().Var(c, name, usage)
	_ = cmd.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(allowed, cobra.ShellCompDirectiveNoFileComp)) // the flag was just added
	return c
}

func (c *choice) String() string { return c.value }

func (c *choice) Type() string { return strings.Join(c.allowed, "|") }

func (c *choice) Set(value string) error {
	if c.value, c.given = strings.ToLower(value), true; !slices.Contains(c.allowed, c.value) {
		return errors.New(settings.Suggest(value, c.allowed))
	}
	return nil
}

// or returns the flag's value if it was given, and otherwise a setting's.
func (c *choice) or(setting string) string {
	if c.given {
		return c.value
	}
	return setting
}

// format is the --format flag of a command that reports.
type format struct{ *choice }

func formatFlag(cmd *cobra.Command) format {
	return format{choiceFlag(cmd, "format", "the form of the report", "text", "json")}
}

func (f format) isJSON() bool { return f.value == "json" }

func printJSON[T any](w io.Writer, value T) error {
	encoder := json.NewEncoder(logging.InertJSON(w))
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	return encoder.Encode(value)
}

func stateFlag(cmd *cobra.Command) *string {
	return cmd.Flags().String("state", "", "the folder or MongoDB URI of the state, in place of director.state")
}

// load returns a config that is free of faults, or else its problems as an error.
func load(ctx context.Context, path string, noSecrets bool) (*config.Config, error) {
	cfg, problems := config.Load(ctx, path, config.Options{BuiltIn: builtInCatalog(), NoSecrets: noSecrets})
	return cfg, problems.Err()
}

func loaderOf(path string) admin.Loader {
	return func(ctx context.Context, noSecrets bool) (*config.Config, error) { return load(ctx, path, noSecrets) }
}

// withState returns a command that works on the state, through the director that has it open if there is one.
func withState(cmd *cobra.Command, others int, run func(cmd *cobra.Command, args []string, client *admin.Client) error) *cobra.Command {
	dir := stateFlag(cmd)
	return withPath(cmd, others, func(cmd *cobra.Command, args []string, path string) error {
		return withClient(cmd.Context(), dir, path, loaderOf(path), func(client *admin.Client) error { return run(cmd, args, client) })
	})
}

// withDirector returns a command that only a running director can serve.
func withDirector(cmd *cobra.Command, run func(cmd *cobra.Command, path string, client *admin.Client) error) *cobra.Command {
	dir := stateFlag(cmd)
	return withPath(cmd, 0, func(cmd *cobra.Command, _ []string, path string) error {
		return withClient(cmd.Context(), dir, path, nil, func(client *admin.Client) error { return run(cmd, path, client) })
	})
}

// withClient sets dir to the config's state, unless it is set.
func withClient(ctx context.Context, dir *string, path string, loader admin.Loader, use func(*admin.Client) error) error {
	var problems config.Problems
	if *dir == "" {
		var cfg *config.Config
		cfg, problems = config.LoadSettings(path)
		*dir = string(cfg.State)
	}
	client, err := admin.Connect(ctx, *dir, loader)
	if err != nil { // faults in the config matter only if they have hidden the state
		return errors.Join(problems.Err(), err)
	}
	return errors.Join(use(client), client.Close())
}
