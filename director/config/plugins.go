package config

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"sync"

	"github.com/datastream-director/datastream/director/host"
	pb "github.com/datastream-director/datastream/plugins/proto"
	"github.com/datastream-director/datastream/plugins/settings"
)

// plugins runs one process of each type of plugin, to ask it for its schema and to judge settings.
type plugins struct {
	catalog host.Catalog
	running map[string]func() (*Plugin, error) // by kind, type and checksum
}

// Plugin is a running plugin that has described itself.
type Plugin struct {
	*host.Process
	Summary, Version string
	Schema           *settings.Schema
}

func newPlugins(catalog host.Catalog) *plugins {
	return &plugins{catalog: catalog, running: map[string]func() (*Plugin, error){}}
}

// start begins to run a type of plugin, unless it is running, and returns the function that waits for it.
func (ps *plugins) start(ctx context.Context, e host.Entry) func() (*Plugin, error) {
	key := digest(e.Kind, e.Type, e.SHA256)
	if ps.running[key] == nil {
		wait := sync.OnceValues(func() (*Plugin, error) { return StartPlugin(ctx, e) })
		go wait() //nolint:errcheck // close waits for the same result
		ps.running[key] = wait
	}
	return ps.running[key]
}

func (ps *plugins) close() {
	var stopping sync.WaitGroup
	for _, wait := range ps.running {
		stopping.Go(func() {
			if p, err := wait(); err == nil {
				p.Stop(host.ErrDone)
			}
		})
	}
	stopping.Wait()
}

// judge has the plugin check a component's settings.
func (p *Plugin) judge(ctx context.Context, c *Component) (*pb.ConfigureResponse, settings.Problems) {
	response, problems, err := p.Set(ctx, c.Name, c.Settings)
	if err != nil {
		problems.Add("", "the plugin failed on these settings (%v); ask its author", err)
	}
	return response, problems
}

// StartPlugin runs a plugin and asks what it is. The caller stops it.
func StartPlugin(ctx context.Context, e host.Entry) (*Plugin, error) {
	process, err := host.Start(ctx, e.Executable, slog.New(slog.DiscardHandler))
	if err != nil {
		return nil, err
	}
	d, err := process.Description(ctx)
	p := &Plugin{Process: process, Summary: d.GetSummary(), Version: d.GetVersion(), Schema: settings.Object()}
	switch {
	case err != nil:
	case d.Kind != e.Kind:
		err = fmt.Errorf("%s is a plugin of the kind %q; name its file director-%s-%s", e.Path, d.Kind, d.Kind, e.Type)
	case len(d.Schema) > 0:
		if err = json.Unmarshal(d.Schema, p.Schema); err != nil {
			err = fmt.Errorf("%s gave a schema that is not JSON Schema (%w); ask its author", e.Path, err)
		}
	}
	if err != nil {
		process.Stop(host.ErrDone)
		return nil, err
	}
	return p, nil
}
