package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
)

// usageError is a fault of the command line.
type usageError string

func (e usageError) Error() string { return string(e) }

const unlimited = -1

// takes checks the number of a command's arguments, and names a missing one as the command's Use does.
func takes(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		name, operands, _ := strings.Cut(cmd.Use, " ")
		switch {
		case len(args) < least:
			return fmt.Errorf("%s is missing; %s takes %s", strings.Fields(operands)[len(args)], name, operands)
		case len(args) > most && most != unlimited:
			return fmt.Errorf("%q is one argument too many; %s takes %s", args[most], name, operands)
		}
		return nil
	}
}

// demandOneOf refuses a command line that has none of the flags.
func demandOneOf(cmd *cobra.Command, flags ...string) {
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) error {
		if slices.ContainsFunc(flags, cmd.Flags().Changed) {
			return nil
		}
		return usageError(fmt.Sprintf("say what to %s, with one of --%s", cmd.Name(), strings.Join(flags, ", --")))
	}
}
