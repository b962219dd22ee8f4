package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"
	"golang.org/x/time/rate"

	"github.com/datastream-director/datastream/director/admin"
	"github.com/datastream-director/datastream/director/flow/tap"
	"github.com/datastream-director/datastream/director/logging"
)

func tapCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "tap", Short: "Show live records as they are read and as their targets get them, or before and after one pipeline"}
	format, flags := formatFlag(cmd), cmd.Flags()
	var request tap.Request
	flags.StringVar(&request.Input, "input", "", "only the records of this input")
	flags.StringVar(&request.Route, "route", "", "only those that this route takes")
	flags.StringVar(&request.Target, "target", "", "only those for this target")
	flags.StringVar(&request.Namespace, "namespace", "", "only those of this namespace, such as shop.orders")
	flags.StringVar(&request.Key, "key", "", "only those with this key")
	flags.StringVar(&request.Pipeline, "pipeline", "", "show records as they enter and leave this pipeline")
	flags.IntVar(&request.Rate, "rate", 100, "the most records to show in a second")
	limit := flags.Uint("limit", 0, "exit after this many records")
	duration := flags.Duration("duration", 0, "exit after this long, such as 30s")
	withDirector(cmd, func(cmd *cobra.Command, _ string, client *admin.Client) error {
		ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
		defer stop()
		if *duration > 0 {
			ctx, stop = context.WithTimeout(ctx, *duration)
			defer stop()
		}
		show := printSighting
		if format.isJSON() {
			show = printLine[tap.Sighting]
		}
		shown, opened, noting := uint(0), false, rate.Sometimes{Interval: 5 * time.Second}
		return client.Tap(ctx, request, func(seen tap.Sample) (err error) {
			if !opened {
				opened = true
				fmt.Fprintln(cmd.ErrOrStderr(), "waiting for records")
			}
			for i := 0; i < len(seen.Sightings) && err == nil && ctx.Err() == nil; i++ {
				err = show(cmd.OutOrStdout(), seen.Sightings[i])
				if shown++; shown == *limit {
					stop()
				}
			}
			if seen.Skipped > 0 && ctx.Err() == nil {
				noting.Do(func() {
					fmt.Fprintln(cmd.ErrOrStderr(), "this is a sample: more records flow than --rate lets through")
				})
			}
			return err
		})
	})
	cmd.Args = cobra.MatchAll(cmd.Args, func(*cobra.Command, []string) error {
		if request.Rate < 1 || request.Rate > tap.MostRate {
			return fmt.Errorf("--rate must be from 1 to %d", tap.MostRate)
		}
		return nil
	})
	return cmd
}

// printLine prints JSON on one line.
func printLine[T any](w io.Writer, value T) error {
	encoder := json.NewEncoder(logging.InertJSON(w))
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

func printSighting(w io.Writer, s tap.Sighting) error {
	from := fmt.Sprintf("%s: %s %s %s", s.Input, s.Before.Op, s.Before.Namespace, s.Before.Key)
	if s.Routes != nil {
		from += ", by route " + strings.Join(s.Routes, ", ")
	}
	fmt.Fprintln(w, admin.OneLine(from))
	err := printBody(w, "  < ", s.Before)
	for _, v := range s.After {
		to := "  > "
		if v.Target != "" {
			to += admin.OneLine(strings.Join(strings.Fields(fmt.Sprintf("%s: %s %s %s", v.Target, v.Op, v.Container, v.ID)), " ")) + " "
		}
		err = errors.Join(err, printBody(w, to, v))
	}
	if s.More > 0 {
		fmt.Fprintf(w, "  > and %d more\n", s.More)
	}
	if printLines(w, "  ! ", s.Failures); s.After == nil && s.Failures == nil {
		fmt.Fprintln(w, "  - filtered")
	}
	return err
}

func printBody(w io.Writer, prefix string, v tap.View) error {
	if fmt.Fprint(w, prefix); v.Body != nil {
		return printLine(w, v.Body)
	}
	var size string
	if v.Omitted > 0 {
		size = humanize.Bytes(uint64(v.Omitted)) + ", too large to show"
	}
	_, err := fmt.Fprintf(w, "(%s)\n", cmp.Or(size, "no body"))
	return err
}
