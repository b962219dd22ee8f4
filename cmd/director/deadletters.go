package main

import (
	"bufio"
	"cmp"
	"encoding/json"
	"errors"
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
	"github.com/datastream-director/datastream/plugins/settings"
)

func deadLettersCommand() *cobra.Command {
	return group("dead-letters", "Work on the records that could not be delivered", listLettersCommand(), showLetterCommand(), replayLettersCommand(), purgeLettersCommand())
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

// age is a flag that sets a time some while ago.
type age struct{ time *time.Time }

func (age) String() string { return "" }

func (age) Type() string { return "duration" }

func (a age) Set(text string) error {
	var d settings.Duration
	err := d.UnmarshalText([]byte(text))
	*a.time = time.Now().Add(-d.Duration)
	return err
}

func filterFlags(cmd *cobra.Command) *admin.Filter {
	f, flags := new(admin.Filter), cmd.Flags()
	flags.StringVar(&f.IDPrefix, "id", "", "only the one with this id")
	flags.StringVar(&f.Input, "input", "", "only those of this input")
	flags.StringVar(&f.Target, "target", "", "only those of this target")
	flags.StringVar(&f.Namespace, "namespace", "", "only those of this database.collection")
	flags.StringVar(&f.Reason, "reason", "", "only those whose reason holds this text")
	flags.Var(age{&f.Before}, "older-than", "only those made before this long ago, such as 7d")
	flags.Var(age{&f.After}, "newer-than", "only those made within this long, such as 1h")
	return f
}

func listLettersCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "list", Short: "List the dead letters, grouped by reason"}
	format, filter := formatFlag(cmd), filterFlags(cmd)
	limit := cmd.Flags().Uint("limit", 10, "the most letters to show of each group; JSON has all")
	onlyGroups := cmd.Flags().Bool("groups", false, "only the groups and their counts")
	return withState(cmd, 0, func(cmd *cobra.Command, _ []string, client *admin.Client) error {
		out := cmd.OutOrStdout()
		if format.isJSON() && !*onlyGroups {
			return printEachLetter(out, client, *filter)
		}
		groups, err := client.LetterGroups(*filter)
		switch {
		case err != nil:
			return err
		case format.isJSON():
			return printJSON(out, groups)
		}
		shown := map[admin.Cause][]letterView{}
		if !*onlyGroups {
			err = client.Letters(*filter, func(l *state.Letter) error {
				if cause := admin.CauseOf(l); uint(len(shown[cause])) < *limit {
					shown[cause] = append(shown[cause], viewOf(l))
				}
				return nil
			})
		}
		return cmp.Or(err, printGroups(out, groups, shown))
	})
}

// printEachLetter writes a JSON array as the letters come, since there may be millions.
func printEachLetter(w io.Writer, client *admin.Client, f admin.Filter) error {
	out, separator := bufio.NewWriter(w), ""
	fmt.Fprintln(out, "[")
	if err := client.Letters(f, func(l *state.Letter) error {
		fmt.Fprint(out, separator)
		separator = ","
		return printJSON(out, viewOf(l))
	}); err != nil {
		return err
	}
	fmt.Fprintln(out, "]")
	return out.Flush()
}

func printGroups(w io.Writer, groups []admin.LetterGroup, shown map[admin.Cause][]letterView) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	for _, g := range groups {
		fmt.Fprintf(table, "%d from %s to %s: %.500s\n", g.Count, g.Input, cmp.Or(g.Target, "any target"), printable(g.Reason))
		for _, v := range shown[g.Cause] {
			fmt.Fprintf(table, "  %s\t%s\t%s\t%.40s\t%.200s\n", v.ID, v.Time.Format(time.RFC3339), printable(v.Namespace), printable(v.Key), printable(v.Reason))
		}
		if n := len(shown[g.Cause]); n > 0 && n < g.Count {
			fmt.Fprintf(table, "  and %d more\n", g.Count-n)
		}
		fmt.Fprintln(table)
	}
	fmt.Fprintln(table, countLetters(groups))
	return table.Flush()
}

func countLetters(groups []admin.LetterGroup) string {
	total := 0
	for _, g := range groups {
		total += g.Count
	}
	return english.Plural(total, "dead letter", "")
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

func replayLettersCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "replay", Short: "Deliver dead letters, through today's pipelines"}
	format, filter := formatFlag(cmd), filterFlags(cmd)
	overwrite := cmd.Flags().Bool("overwrite", false, "also send events that may replace a later one with the same id")
	return withState(cmd, 0, func(cmd *cobra.Command, _ []string, client *admin.Client) error {
		result, err := client.Replay(*filter, *overwrite)
		switch out := cmd.OutOrStdout(); {
		case err != nil:
			return err
		case format.isJSON():
			err = printJSON(out, result)
		default:
			fmt.Fprintf(out, "%d delivered, %d failed again, %d skipped\n", result.Delivered, result.Failed, result.Skipped)
			for _, why := range result.Why {
				fmt.Fprintln(out, "skipped:", printable(why))
			}
		}
		if err == nil && result.Failed+result.Skipped > 0 {
			return exitDifferences
		}
		return err
	})
}

func purgeLettersCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "purge", Short: "Remove dead letters for good"}
	filter, yes := filterFlags(cmd), yesFlag(cmd)
	all := cmd.Flags().Bool("all", false, "every one")
	demandOneOf(cmd, "all", "id", "input", "target", "namespace", "reason", "older-than", "newer-than")
	return withState(cmd, 0, func(cmd *cobra.Command, _ []string, client *admin.Client) error {
		if *filter == (admin.Filter{}) && !*all {
			return errors.New("nothing is selected; give --all, or a filter that has a value")
		}
		filter.Before = cmp.Or(filter.Before, time.Now()) // those that come while the user thinks were not agreed to
		groups, err := client.LetterGroups(*filter)
		if err == nil && len(groups) > 0 {
			err = confirm(cmd, *yes, "removes "+countLetters(groups)+" for good")
		}
		if err != nil {
			return err
		}
		removed, err := client.Purge(*filter)
		if err == nil {
			fmt.Fprintln(cmd.OutOrStdout(), "removed", english.Plural(removed, "dead letter", ""))
		}
		return err
	})
}
