package main

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"maps"
	"os"
	"os/signal"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/datastream-director/datastream/director/admin"
	"github.com/datastream-director/datastream/director/config"
	"github.com/datastream-director/datastream/director/flow"
	"github.com/datastream-director/datastream/director/state"
)

// runner is one use of the run command.
type runner struct {
	once                bool
	state               *string
	listen              string
	logLevel, logFormat *choice

	reloader      *admin.Reloader
	log, debugLog *slog.Logger
	statsInterval time.Duration
	display       *display
}

func runCommand() *cobra.Command {
	cmd, r := &cobra.Command{Use: "run", Short: "Run a config, and reload it when it changes"}, new(runner)
	cmd.Flags().BoolVar(&r.once, "once", false, "deliver all that the sources hold now, and exit")
	cmd.Flags().StringVar(&r.listen, "listen", "", "the address of the probes, the metrics and the console, or off, in place of director.listen")
	r.state = stateFlag(cmd)
	r.logLevel = choiceFlag(cmd, "log-level", "the least level to log, in place of director.log.level", "info", "debug", "warn", "error")
	r.logFormat = choiceFlag(cmd, "log-format", "the form of log lines, in place of director.log.format", "text", "json")
	withPath(cmd, 0, func(cmd *cobra.Command, _ []string, path string) error { return r.run(cmd.Context(), path) })
	cmd.Args = cobra.MatchAll(cmd.Args, func(*cobra.Command, []string) error { return config.CheckListen(cmp.Or(r.listen, "off")) })
	return cmd
}

func (r *runner) run(ctx context.Context, path string) error {
	running, stopSignals := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer stopSignals()
	paceCollector(false)
	scheduleForThroughput()
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)

	r.reloader = &admin.Reloader{Path: path, Options: config.Options{BuiltIn: builtInCatalog()}, Secrets: new(config.Redactor)}
	cfg, problems := r.reloader.Load(ctx)
	if r.once && problems.Err() != nil || !r.reloader.Accept(cfg, problems, true) {
		return problems
	}
	closeLog, err := r.openLog(cfg.Log)
	if err != nil {
		return err
	}
	defer closeLog()
	admin.LogProblems(r.log, problems)

	location := cmp.Or(*r.state, string(cfg.State))
	r.reloader.Secrets.AddPassword(location)
	r.reloader.Log = r.log
	open := openLone
	if state.IsURI(location) {
		open = openMember
	}
	seat, err := open(ctx, location, flow.Options{Once: r.once, Secrets: r.reloader.Secrets, Log: r.log, DebugLog: r.debugLog}, r.reloader)
	if err != nil {
		return err
	}
	defer seat.store.Close()
	engine, service := seat.worker, seat.service
	r.reloader.Engine = engine
	if address := cmp.Or(r.listen, cfg.Listen); address != "off" {
		listener, err := admin.Listen(address)
		if err != nil {
			return err
		}
		service.Listen = listener.Addr().String()
		stop, err := admin.Web{
			Local: seat.status, Config: r.reloader.Config, Commands: seat.commands, Folder: state.Folder(location),
		}.Serve(listener)
		if err != nil {
			return err
		}
		defer stop()
	}
	began := time.Now()
	if _, err := engine.Apply(ctx, cfg); err != nil {
		return err
	}
	stopCommands, err := seat.serve()
	if err != nil {
		r.log.Warn("commands such as reload cannot reach this director", "error", err)
		stopCommands = func() {}
	}
	r.log.Info("started", "inputs", len(cfg.Inputs), "targets", len(cfg.Targets), "state", state.Printable(location), "listen", cmp.Or(service.Listen, "off"))

	err = r.attend(running, engine, hangups)
	stopCommands()
	// A second signal ends the wait for what is under way.
	draining, stopDraining := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer stopDraining()
	engine.Close(draining)
	r.display.close()
	return r.conclude(err, engine.Counts(), time.Since(began))
}

// attend shows progress and reloads until the engine has no reason to go on, or ctx ends.
func (r *runner) attend(ctx context.Context, engine worker, hangups <-chan os.Signal) error {
	ctx, cancel := context.WithCancel(ctx)
	var helpers sync.WaitGroup
	defer helpers.Wait()
	defer cancel()
	helpers.Go(func() { r.display.follow(ctx, engine, r.log) })
	helpers.Go(func() { r.announce(ctx, engine.Status) })
	if !r.once {
		helpers.Go(func() { r.reloader.Watch(ctx) })
		helpers.Go(func() {
			for {
				select {
				case <-hangups:
					r.reloader.Reload(ctx)
				case <-ctx.Done():
					return
				}
			}
		})
	}
	return engine.Wait(ctx)
}

func (r *runner) conclude(err error, counts flow.Counts, took time.Duration) error {
	var status error
	switch interrupted := errors.Is(err, context.Canceled); {
	case interrupted && r.once:
		r.log.Error("stopped before all was delivered; run it again to go on")
		status = exitFailure
	case err != nil && !interrupted:
		r.log.Error("stopped", "error", err)
		status = exitFailure
	case r.once && counts.DeadLettered > 0:
		status = exitDifferences
	}
	attrs := []slog.Attr{slog.Uint64("written", counts.Written), slog.Uint64("filtered", counts.Filtered), slog.Uint64("dead_lettered", counts.DeadLettered)}
	for _, name := range slices.Sorted(maps.Keys(counts.Own)) {
		attrs = append(attrs, slog.Uint64(name, counts.Own[name]))
	}
	r.log.LogAttrs(context.Background(), slog.LevelInfo, "finished", append(attrs, slog.Duration("took", took.Round(time.Millisecond)))...)
	return status
}
