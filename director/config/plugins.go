package config

import (
	"context"
	"fmt"
	"log/slog"
	"sync"

	"github.com/datastream-director/datastream/director/host"
	"github.com/datastream-director/datastream/plugins/process"
	pb "github.com/datastream-director/datastream/plugins/proto"
	"github.com/datastream-director/datastream/plugins/settings"
)

// plugins runs one process of each type of plugin, to ask it for its schema and to judge settings.
type plugins struct {
	catalog host.Catalog
	running map[string]func() (*plugin, error) // by kind, type and checksum
}

// plugin is a running plugin that has described itself.
type plugin struct {
	*host.Process
	Summary, Version string
	Schema           *settings.Schema
}

func newPlugins(catalog host.Catalog) *plugins {
	return &plugins{catalog: catalog, running: map[string]func() (*plugin, error){}}
}

// start begins to run a type of plugin, unless it is running, and returns the function that waits for it.
func (ps *plugins) start(ctx context.Context, e host.Entry) func() (*plugin, error) {
	key := digest(e.Kind, e.Type, e.SHA256)
	if ps.running[key] == nil {
		wait := sync.OnceValues(func() (*plugin, error) { return startPlugin(ctx, e) })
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
func (p *plugin) judge(ctx context.Context, c *Component) (*pb.ConfigureResponse, settings.Problems) {
	response, problems, err := p.Set(ctx, c.Name, c.Settings)
	if err != nil {
		problems.Add("", "the plugin failed on these settings (%v); ask its author", err)
	}
	return response, problems
}

func startPlugin(ctx context.Context, e host.Entry) (*plugin, error) {
	started, err := host.Start(ctx, e.Executable, slog.New(slog.DiscardHandler))
	if err != nil {
		return nil, err
	}
	d, err := started.Description(ctx)
	p := &plugin{Process: started, Summary: d.GetSummary(), Version: d.GetVersion()}
	if err == nil && d.Kind != e.Kind {
		err = fmt.Errorf("it is of the kind %q; name its file director-%s-%s", d.Kind, d.Kind, e.Type)
	} else if err == nil {
		p.Schema, err = process.SchemaOf(d)
	}
	if err != nil {
		started.Stop(host.ErrDone)
		return nil, fmt.Errorf("%s: %w", e.Path, err)
	}
	return p, nil
}
