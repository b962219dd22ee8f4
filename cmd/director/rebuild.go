package main

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/datastream-director/datastream/director/admin"
	"github.com/datastream-director/datastream/director/flow/rebuild"
)

func rebuildCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "rebuild", Short: "Fill a new index while the old one serves, verify it, and swap the alias"}
	format, yes := formatFlag(cmd), yesFlag(cmd)
	var request rebuild.Request
	cmd.Flags().StringVar(&request.Target, "target", "", "the target, if several can be rebuilt")
	cmd.Flags().BoolVar(&request.Force, "force", false, "swap even if searchers will find fewer documents")
	cmd.Flags().BoolVar(&request.Cancel, "cancel", false, "give the rebuild up, and remove the new index")
	detach := cmd.Flags().Bool("detach", false, "do not wait; a running director does the work, or else the next one")
	status := cmd.Flags().Bool("status", false, "only show how far each rebuild has come")
	cmd.MarkFlagsMutuallyExclusive("force", "cancel", "status")
	return withState(cmd, 0, func(cmd *cobra.Command, _ []string, client *admin.Client) error {
		out := cmd.OutOrStdout()
		if *status {
			return showRebuilds(out, client, request.Target, format)
		}
		if request.Cancel {
			if err := confirm(cmd, *yes, "removes the new index that is being filled"); err != nil {
				return err
			}
		}
		r, err := client.Rebuild(request)
		if err == nil && r.Warning != "" && !request.Cancel {
			fmt.Fprintln(cmd.ErrOrStderr(), "warning:", printable(r.Warning))
		}
		if err == nil && !*detach {
			r, err = followRebuild(cmd.ErrOrStderr(), client, r)
		}
		switch {
		case err != nil:
			return err
		case format.isJSON():
			err = printJSON(out, r)
		default:
			printRebuild(out, r)
		}
		if err == nil && r.Phase == rebuild.PhaseHeld {
			return exitDifferences
		} else if err == nil && r.Phase == rebuild.PhaseCancelled && !request.Cancel {
			return exitFailure
		}
		return err
	})
}

func showRebuilds(w io.Writer, client *admin.Client, target string, format format) error {
	all, err := client.Rebuilds()
	all = slices.DeleteFunc(all, func(r rebuild.Rebuild) bool { return cmp.Or(target, r.Target) != r.Target })
	switch {
	case err != nil:
		return err
	case format.isJSON():
		return printJSON(w, all)
	case len(all) == 0:
		fmt.Fprintln(w, "there has been no rebuild")
	}
	for _, r := range all {
		printRebuild(w, r)
	}
	return nil
}

// followRebuild reports each turn that a rebuild takes, until it is over or held.
func followRebuild(w io.Writer, client *admin.Client, r rebuild.Rebuild) (rebuild.Rebuild, error) {
	const pollInterval, reportInterval = 100 * time.Millisecond, 10 * time.Second
	var shown rebuild.Rebuild
	var shownAt time.Time
	for r.Phase.HasWork() {
		if r.Phase != shown.Phase || r.Trouble != shown.Trouble || time.Since(shownAt) >= reportInterval {
			printRebuild(w, r)
			shown, shownAt = r, time.Now()
		}
		time.Sleep(pollInterval)
		all, err := client.Rebuilds()
		at := slices.IndexFunc(all, func(other rebuild.Rebuild) bool { return other.Target == r.Target })
		if err != nil {
			return r, fmt.Errorf("director is gone (%w); the rebuild goes on when it is started again, or with director rebuild", err)
		} else if at < 0 {
			return r, fmt.Errorf("the state has been replaced, and has no rebuild of target %s", r.Target)
		}
		r = all[at]
	}
	return r, nil
}

func printRebuild(w io.Writer, r rebuild.Rebuild) {
	fmt.Fprintf(w, "the rebuild of %s is %s", r.Target, r.Phase)
	if p := r.Progress; p != nil && p.Done < p.Total {
		fmt.Fprintf(w, ", %d of %d", p.Done, p.Total)
	}
	if why := cmp.Or(r.Trouble, r.Cause); why != "" {
		fmt.Fprint(w, ": ", printable(why))
	}
	if fmt.Fprintln(w); r.Phase == rebuild.PhaseHeld {
		fmt.Fprintln(w, "the old index still serves; mend that and run director rebuild again, swap all the same with --force, or give up with --cancel")
	}
	for _, s := range r.Swapped {
		if fmt.Fprintf(w, "%s is served by %s", printable(s.Name), printable(s.Serving)); s.Kept != "" {
			fmt.Fprintf(w, "; the old documents are kept in %s", printable(s.Kept))
		}
		fmt.Fprintln(w)
	}
}
