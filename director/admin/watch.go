package admin

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"net/rpc/jsonrpc"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"github.com/datastream-director/datastream/director/config"
	"github.com/datastream-director/datastream/director/flow/monitor"
	"github.com/datastream-director/datastream/director/flow/tap"
	"github.com/datastream-director/datastream/plugins/settings"
)

var errNotRunning = errors.New("no director is running with this state; start one with director run, or give the --state that it has")

// Client returns a client within this process.
func (s *Service) Client() *Client {
	ours, theirs := net.Pipe()
	go s.server().ServeCodec(jsonrpc.NewServerCodec(theirs))
	return &Client{rpc: jsonrpc.NewClient(ours)}
}

// Complete adds to the status of an engine what only its director knows.
func (r *Reloader) Complete(status monitor.Status) monitor.Status {
	notes := r.Notes()
	status.Troubles, status.Notes, status.StaleConfig = append(status.Troubles, r.Troubles()...), append(status.Notes, notes...), notes != nil
	if build, ok := debug.ReadBuildInfo(); ok {
		status.Version = build.Main.Version
	}
	return status
}

// Config returns the config that runs, or is about to.
func (r *Reloader) Config() *config.Config { return r.accepted.Load() }

// Status says how the director is doing.
func (s *Service) Status(_ struct{}, status *monitor.Status) error {
	if s.Reloader == nil {
		return errNotRunning
	}
	*status = s.Reloader.Complete(s.Engine.Status())
	status.Listen = s.Listen
	return nil
}

// Status is Service.Status.
func (c *Client) Status() (monitor.Status, error) {
	return call[monitor.Status](c, "Status", struct{}{})
}

// Tap is Engine.Tap. It refuses a name that the config lacks, which would select nothing for ever.
func (s *Service) Tap(request tap.Request, seen *tap.Sample) (err error) {
	if s.Reloader == nil {
		return errNotRunning
	}
	if err = checkNames(s.Reloader.Config(), request); err == nil {
		*seen, err = s.Engine.Tap(request)
	}
	return err
}

func checkNames(cfg *config.Config, t tap.Request) error {
	var inputs, routes, targets []string
	for _, in := range cfg.Inputs {
		inputs = append(inputs, in.Name)
		for _, r := range in.Routes {
			routes = append(routes, r.Name)
		}
	}
	for _, target := range cfg.Targets {
		targets = append(targets, target.Name)
	}
	check := func(kind, name string, known []string) error {
		if name == "" || slices.Contains(known, name) {
			return nil
		}
		return fmt.Errorf("no %s %q is running; %s", kind, name, settings.Suggest(name, known))
	}
	target, _, _ := strings.Cut(t.Target, "/") // a rebuild is NAME/rebuild
	return errors.Join(check("input", t.Input, inputs), check("route", t.Route, routes), check("target", target, targets), check("pipeline", t.Pipeline, cfg.Pipelines))
}

// Tap passes on what a tap sees until ctx ends. The first visit, which may be of nothing, says that the tap is open.
func (c *Client) Tap(ctx context.Context, request tap.Request, visit func(tap.Sample) error) error {
	ticker := time.NewTicker(200 * time.Millisecond)
	defer ticker.Stop()
	request.ID, request.Close = rand.Text(), false
	defer func() {
		request.Close = true
		_, _ = call[tap.Sample](c, "Tap", request) // if this fails, the tap expires
	}()
	for ctx.Err() == nil {
		seen, err := call[tap.Sample](c, "Tap", request)
		if err == nil {
			err = visit(seen)
		}
		if err != nil {
			return err
		}
		select {
		case <-ticker.C:
		case <-ctx.Done():
		}
	}
	return nil
}
