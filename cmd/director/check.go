package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"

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
	// Warnings are of what does not keep it from working, such as a collection that may yet be made.
	Warnings []string `json:"warnings,omitempty"`
}

// warningLog keeps the warnings that a plugin logs.
type warningLog struct {
	slog.Handler
	secrets *config.Redactor

	mu    sync.Mutex
	lines []string
}

func (w *warningLog) Enabled(_ context.Context, level slog.Level) bool {
	return level >= slog.LevelWarn
}

func (w *warningLog) Handle(_ context.Context, r slog.Record) error {
	words := []string{r.Message}
	for attr := range r.Attrs {
		words = append(words, attr.String())
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.lines = append(w.lines, w.secrets.Redact(strings.Join(words, " ")))
	return nil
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
				warnings := &warningLog{Handler: slog.DiscardHandler, secrets: &secrets}
				supervisor := host.Supervise(c.Spec, slog.New(warnings))
				err := supervisor.Check(cmd.Context())
				if err == nil && i < len(cfg.Inputs) {
					err = checkJoins(cmd.Context(), cfg.Inputs[i], supervisor)
				}
				supervisor.Close() // which reads its log to the end
				warnings.mu.Lock()
				defer warnings.mu.Unlock()
				if results[i] = (checked{Kind: c.Kind, Name: c.Name, Warnings: warnings.lines}); err != nil {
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
				for _, warning := range r.Warnings {
					fmt.Fprintln(cmd.OutOrStdout(), "      warning:", printable(warning))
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
