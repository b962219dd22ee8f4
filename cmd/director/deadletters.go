package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/datastream-director/datastream/director/admin"
	"github.com/datastream-director/datastream/director/state"
	"github.com/datastream-director/datastream/plugins/record"
)

func deadLettersCommand() *cobra.Command {
	return group("dead-letters", "Look at the records that could not be delivered", listLettersCommand(), showLetterCommand(), purgeLettersCommand())
}

// letterView is a dead letter as users see it.
type letterView struct {
	ID        string          `json:"id"`
	Time      time.Time       `json:"time"`
	Input     string          `json:"input"`
	Target    string          `json:"target,omitempty"`
	Op        record.Op       `json:"op"`
	Namespace string          `json:"namespace"`
	Key       string          `json:"key"`
	Reason    string          `json:"reason"`
	Meta      json.RawMessage `json:"meta,omitempty"`
	// Body is text where the record is no document.
	Body json.RawMessage `json:"body,omitempty"`
}

func viewOf(l *state.Letter) letterView {
	return letterView{ID: l.ID(), Time: l.Time, Input: l.Input, Target: l.Target, Op: l.Op, Namespace: l.Namespace, Key: l.Key.String(), Reason: l.Reason}
}

func filterFlags(cmd *cobra.Command) *admin.Filter {
	f := new(admin.Filter)
	cmd.Flags().StringVar(&f.Input, "input", "", "only those of this input")
	cmd.Flags().StringVar(&f.Target, "target", "", "only those of this target")
	return f
}

func listLettersCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "list", Short: "List the dead letters, with their reasons"}
	format, filter := formatFlag(cmd), filterFlags(cmd)
	return withState(cmd, 0, func(cmd *cobra.Command, _ []string, client *admin.Client) error {
		views := []letterView{}
		if err := client.Letters(*filter, func(l *state.Letter) error {
			views = append(views, viewOf(l))
			return nil
		}); err != nil {
			return err
		}
		if format.isJSON() {
			return printJSON(cmd.OutOrStdout(), views)
		}
		return printLetters(cmd.OutOrStdout(), views)
	})
}

func printLetters(w io.Writer, views []letterView) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	if len(views) > 0 {
		fmt.Fprintln(table, "ID\tTIME\tINPUT\tTARGET\tNAMESPACE\tKEY\tREASON")
	}
	for _, v := range views {
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%.40s\t%.200s\n",
			v.ID, v.Time.Format(time.RFC3339), v.Input, cmp.Or(v.Target, "-"), printable(v.Namespace), printable(v.Key), printable(v.Reason))
	}
	fmt.Fprintln(table, english.Plural(len(views), "dead letter", ""))
	return table.Flush()
}

// printable keeps a record's text from steering the terminal.
func printable(text string) string {
	for _, r := range text {
		if !strconv.IsGraphic(r) {
			return strconv.QuoteToGraphic(text)
		}
	}
	return text
}

func showLetterCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "show ID", Short: "Print one dead letter, with its record, as JSON"}
	formatFlag(cmd)
	return withState(cmd, 1, func(cmd *cobra.Command, args []string, client *admin.Client) error {
		var found *state.Letter
		err := client.Letters(admin.Filter{IDPrefix: args[0]}, func(l *state.Letter) error {
			if found != nil {
				return fmt.Errorf("several ids start with %q; give more of it", args[0])
			}
			found = l
			return nil
		})
		if err != nil {
			return err
		}
		if found == nil {
			return fmt.Errorf("there is no dead letter %q; director dead-letters list shows the ids", args[0])
		}
		view, r := viewOf(found), found.Record()
		if view.Body, err = r.AppendJSON(nil); err != nil || !json.Valid(view.Body) {
			view.Body, _ = json.Marshal(string(r.Body))
		}
		if json.Valid(r.Meta) {
			view.Meta = r.Meta
		}
		return printJSON(cmd.OutOrStdout(), view)
	})
}

func purgeLettersCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "purge", Short: "Remove dead letters for good"}
	filter := filterFlags(cmd)
	cmd.Flags().StringVar(&filter.IDPrefix, "id", "", "only the one with this id")
	all := cmd.Flags().Bool("all", false, "every one")
	cmd.MarkFlagsOneRequired("all", "id", "input", "target")
	return withState(cmd, 0, func(cmd *cobra.Command, _ []string, client *admin.Client) error {
		if *filter == (admin.Filter{}) && !*all {
			return fmt.Errorf("nothing is selected; give --all, or a value for --id, --input or --target")
		}
		removed, err := client.Purge(*filter)
		if err == nil {
			fmt.Fprintln(cmd.OutOrStdout(), "removed", english.Plural(removed, "dead letter", ""))
		}
		return err
	})
}
