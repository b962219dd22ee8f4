package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/datastream-director/datastream/director/admin"
	"github.com/datastream-director/datastream/director/flow/verify"
)

func verifyCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "verify", Short: "Compare the targets with their sources, and repair what differs"}
	format := formatFlag(cmd)
	var request verify.Request
	var rate uint32
	cmd.Flags().StringVar(&request.Target, "target", "", "verify only this target")
	cmd.Flags().BoolVar(&request.Repair, "repair", false, "send again what is missing or stale, and remove what is extra")
	cmd.Flags().Var((*percentage)(&request.Sample), "sample", "compare only this share of the documents, such as 5%")
	cmd.Flags().Uint32Var(&rate, "rate", 0, "read at most this many documents in a second")
	return withState(cmd, 0, func(cmd *cobra.Command, _ []string, client *admin.Client) error {
		const progressInterval = 10 * time.Second
		ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
		defer stop()
		request.Rate = int(rate)
		shown := time.Now()
		reports, err := client.Verify(ctx, request, func(compared int64) {
			if time.Since(shown) >= progressInterval {
				shown = time.Now()
				fmt.Fprintln(cmd.ErrOrStderr(), compared, "documents so far")
			}
		})
		if err != nil {
			return err
		}
		if format.isJSON() {
			err = printJSON(cmd.OutOrStdout(), reports)
		} else {
			printReports(cmd.OutOrStdout(), reports, request.Repair)
		}
		switch {
		case err != nil:
			return err
		case !slices.ContainsFunc(reports, func(r verify.Report) bool { return !r.Skipped }):
			return errors.New("nothing could be verified")
		case slices.ContainsFunc(reports, func(r verify.Report) bool { return r.Drift() > 0 }):
			return exitDifferences
		}
		return nil
	})
}

func printReports(w io.Writer, reports []verify.Report, repaired bool) {
	for _, r := range reports {
		switch fmt.Fprintf(w, "target %s: ", r.Target); {
		case r.Skipped:
			fmt.Fprintln(w, "not verified")
		case r.Total() == 0:
			fmt.Fprintf(w, "%d compared, no differences\n", r.Compared)
		default:
			fmt.Fprintf(w, "%d compared, %d missing, %d stale, %d extra\n", r.Compared, r.Missing, r.Stale, r.Extra)
		}
		for _, kind := range []string{"missing", "stale", "extra", "foreign"} {
			for _, example := range r.Examples {
				if example.Kind == kind {
					line := fmt.Sprintf("  %-8s %s  %s  %s", kind, printable(example.Container), printable(example.ID), printable(strings.Join(example.Fields, ", ")))
					fmt.Fprintln(w, strings.TrimRight(line, " "))
				}
			}
		}
		for _, line := range closingLines(&r, repaired) {
			fmt.Fprintln(w, " ", printable(line))
		}
	}
}

func closingLines(r *verify.Report, repaired bool) (lines []string) {
	count := func(n int64, what string) {
		if n > 0 {
			lines = append(lines, fmt.Sprintf("%d %s", n, what))
		}
	}
	count(r.Pending, "pending: a change is on its way")
	count(r.Unchecked, "unchecked: a pipeline fails on them, or their route depends on more than their content")
	count(r.Foreign, "foreign: not in the source, and left alone as not director's; set exclusive: true if all here is")
	lines = append(lines, r.Notes...)
	if count(r.Repaired, "repaired"); repaired {
		count(r.Drift(), "could not be repaired")
	} else {
		count(r.Drift(), "to repair: run director verify --repair")
	}
	return lines
}

// percentage is a flag whose value is a share of 1.
type percentage float64

func (p *percentage) String() string {
	if *p == 0 {
		return ""
	}
	return fmt.Sprint(100*float64(*p), "%")
}

func (p *percentage) Type() string { return "percent" }

func (p *percentage) Set(text string) error {
	number, marked := strings.CutSuffix(strings.TrimSpace(text), "%")
	percent, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
	if within := percent > 0 && percent <= 100; err != nil || !marked || !within {
		return errors.New("write a percentage above 0 and up to 100, such as 5% or 0.1%")
	}
	*p = percentage(percent / 100)
	return nil
}
