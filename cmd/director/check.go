package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/datastream-director/datastream/director/config"
	"github.com/datastream-director/datastream/director/flow/joins"
	"github.com/datastream-director/datastream/director/host"
	"github.com/datastream-director/datastream/director/state"
)

type checked struct {
	Kind  string `json:"kind"`
	Name  string `json:"name"`
	Error string `json:"error,omitempty"`
}

func checkCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "check", Short: "Connect to every input and target, and name what is missing"}
	format := formatFlag(cmd)
	return withPath(cmd, 0, func(cmd *cobra.Command, _ []string, path string) error {
		cfg, err := load(cmd.Context(), path, false)
		if err != nil {
			return err
		}
		var secrets config.Redactor
		secrets.Add(cfg.Secrets...)
		var components []*config.Component
		for _, in := range cfg.Inputs {
			components = append(components, &in.Component)
		}
		for _, t := range cfg.Targets {
			components = append(components, &t.Component)
		}
		components = append(components, cfg.Processors()...)
		results := make([]checked, len(components))
		var group errgroup.Group
		group.SetLimit(16)
		for i, c := range components {
			group.Go(func() error {
				supervisor := host.Supervise(c.Spec, slog.New(slog.DiscardHandler))
				defer supervisor.Close()
				results[i] = checked{Kind: c.Kind, Name: c.Name}
				err := supervisor.Check(cmd.Context())
				if err == nil && i < len(cfg.Inputs) {
					err = checkJoins(cmd.Context(), cfg.Inputs[i], supervisor)
				}
				if err != nil {
					results[i].Error = secrets.Redact(err.Error())
				}
				return nil
			})
		}
		if err = group.Wait(); state.IsURI(string(cfg.State)) {
			results = append(results, checkState(cmd.Context(), string(cfg.State), &secrets))
		}
		if format.isJSON() {
			err = printJSON(cmd.OutOrStdout(), results)
		} else {
			for _, r := range results {
				if r.Error == "" {
					fmt.Fprintf(cmd.OutOrStdout(), "ok    %s %s\n", r.Kind, r.Name)
				} else {
					fmt.Fprintf(cmd.OutOrStdout(), "FAIL  %s %s: %s\n", r.Kind, r.Name, r.Error)
				}
			}
		}
		if slices.ContainsFunc(results, func(r checked) bool { return r.Error != "" }) {
			return exitFailure
		}
		return err
	})
}

func checkState(ctx context.Context, uri string, secrets *config.Redactor) checked {
	result := checked{Kind: "state", Name: state.Printable(uri)}
	store, err := state.Dial(uri)
	if err == nil {
		defer store.Close()
		_, err = store.Check(ctx)
	}
	if err != nil {
		result.Error = secrets.Redact(err.Error())
	}
	return result
}

func checkJoins(ctx context.Context, in *config.Input, supervisor *host.Supervisor) error {
	advice, err := joins.Advise(ctx, in, supervisor)
	if len(advice) > 0 {
		return errors.New(strings.Join(advice, ". "))
	}
	return err
}
