package main

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"
)

func yesFlag(cmd *cobra.Command) *bool {
	return cmd.Flags().BoolP("yes", "y", false, "do not ask first")
}

// confirm returns nil if the user agrees to what a sentence announces. Only a terminal is asked, so that piped
// data is never taken for an answer.
func confirm(cmd *cobra.Command, yes bool, consequence string) error {
	if yes {
		return nil
	}
	if !term.IsTerminal(int(os.Stdin.Fd())) {
		return fmt.Errorf("this %s; add --yes to go ahead", consequence)
	}
	fmt.Fprintf(cmd.ErrOrStderr(), "This %s. Go ahead? [y/N] ", consequence)
	answer, _ := bufio.NewReader(os.Stdin).ReadString('\n') // no answer is no
	if answer = strings.ToLower(strings.TrimSpace(answer)); answer != "y" && answer != "yes" {
		return errors.New("nothing was changed")
	}
	return nil
}
