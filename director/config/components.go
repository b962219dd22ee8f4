package config

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/datastream-director/datastream/director/host"
	"github.com/datastream-director/datastream/director/schedule"
	pb "github.com/datastream-director/datastream/plugins/proto"
	"github.com/datastream-director/datastream/plugins/settings"
)

// Defaults for a target whose plugin names none.
const (
	defaultBatchSize = 1000
	defaultMaxBytes  = 8 << 20
)

// pending is a component whose plugin is starting.
type pending struct {
	component
	entry  *entry
	found  host.Entry
	plugin func() (*plugin, error) // nil if the type is unknown
}

// components configures every input and target, also those that are off, so that lint finds their faults too.
func (l *loader) components(ctx context.Context, ps *plugins) (*registry[*Input], *registry[*Target]) {
	pendingInputs, pendingTargets := l.begin(ctx, ps, pb.KindInput), l.begin(ctx, ps, pb.KindTarget)
	inputs, targets := newRegistry[*Input](pb.KindInput), newRegistry[*Target](pb.KindTarget)
	for _, p := range pendingInputs {
		inputs.add(l, p.entry, p.Name, l.input(ctx, p))
	}
	for _, p := range pendingTargets {
		targets.add(l, p.entry, p.Name, l.target(ctx, p))
	}
	return inputs, targets
}

func (l *loader) begin(ctx context.Context, ps *plugins, kind string) []pending {
	var all []pending
	for _, e := range l.entries[kind+"s"] {
		p := pending{component: decode[component](l, e, l.schemaOf(kind+"s")), entry: e}
		var known bool
		switch p.found, known = ps.catalog.Find(kind, p.Type); {
		case !known:
			l.fault(e, "type", "unknown %s type %q, and plugin_dir has no director-%s-%s; %s",
				kind, p.Type, kind, p.Type, settings.Suggest(p.Type, ps.catalog.Types(kind)))
		case p.found.BuiltIn && p.SHA256 != "":
			l.fault(e, "sha256", "sha256 pins a third-party plugin, and %s is built in; remove it", p.Type)
		default:
			p.found.SHA256 = cmp.Or(p.SHA256, p.found.SHA256)
			p.plugin = ps.start(ctx, p.found)
		}
		all = append(all, p)
	}
	return all
}

func (l *loader) input(ctx context.Context, p pending) *Input {
	in := &Input{candidates: map[string][]int{}}
	response := configure(ctx, l, p, &in.Component, &in.Options)
	in.Traits = cmp.Or(response.GetInput(), new(pb.InputTraits))
	in.watches, in.excludes = compileLazily(in.Traits.Watches), compileLazily(in.Traits.Excludes)
	in.Chain, in.logic = l.chain(p.entry, p.Pipelines, "")
	if in.Schedule = l.schedule(p.entry, in.Options.Settings); in.Schedule != nil && in.Traits.Follows {
		field := "properties.interval"
		if in.Options.Cron != "" {
			field = "properties.cron"
		}
		l.fault(p.entry, field, "this input follows its source, so a schedule would never be due; remove the schedule, or turn following off")
	}
	return in
}

func (l *loader) target(ctx context.Context, p pending) *Target {
	t := new(Target)
	response := configure(ctx, l, p, &t.Component, &t.Options)
	t.Traits = cmp.Or(response.GetTarget(), &pb.TargetTraits{Sequential: true})
	t.Chain, t.logic = l.chain(p.entry, p.Pipelines, t.Options.FieldFormat)
	l.scheduleTarget(p.entry, t, response != nil)

	var problems settings.Problems
	t.Address, problems = compileAddress(t.Traits, l.library)
	switch id := t.Traits.GetId(); {
	case t.Mirrors() && t.Address.ID == nil:
		problems.Add("", "the plugin keeps the latest records but declares no id template; ask its author to add one")
	case t.Mirrors() && problems == nil && t.Address.ID.Reads()&^readsOrigin == 0:
		problems.Add(id.Field, "every record of a namespace would get the same id and overwrite the last; put {$key} or a field in braces into %s", id.Field)
	}
	o := &t.Options
	if t.Traits.Sequential || t.Address.ID == nil && t.Traits.Concurrency == 0 {
		if o.Concurrency > 1 {
			problems.Warn("concurrency", "this target takes one write at a time, so concurrency has no effect; remove it")
		}
		o.Concurrency = 1
	}
	o.Concurrency = cmp.Or(o.Concurrency, int(t.Traits.Concurrency), 1)
	o.BatchSize = cmp.Or(o.BatchSize, l.config.BatchSize, int(t.Traits.BatchSize), defaultBatchSize)
	o.MaxBytes = cmp.Or(o.MaxBytes, settings.Size(t.Traits.MaxBytes), defaultMaxBytes)
	l.report(p.entry, "properties", problems)
	return t
}

// scheduleTarget reads a target's two schedules, which share its timezone.
func (l *loader) scheduleTarget(e *entry, t *Target, hasTraits bool) {
	delivery := t.Options.Settings
	if t.Options.VerifyCron != "" {
		var problems settings.Problems
		t.VerifySchedule, problems = schedule.Settings{Cron: t.Options.VerifyCron, Timezone: delivery.Timezone}.Parse()
		for i, p := range problems {
			problems[i].Field, problems[i].Message = strings.Replace(p.Field, "cron", "verify_cron", 1), strings.Replace(p.Message, "cron", "verify_cron", 1)
		}
		if hasTraits && (!t.Mirrors() || !t.Traits.Compares) {
			problems.Add("verify_cron", "this target keeps a log or cannot compare documents, so it cannot be verified; remove verify_cron")
		}
		if l.report(e, "properties", problems); delivery.Cron == "" || problems.Err() != nil {
			delivery.Timezone = ""
		}
	}
	t.Schedule = l.schedule(e, delivery)
}

func (l *loader) schedule(e *entry, s schedule.Settings) schedule.Schedule {
	parsed, problems := s.Parse()
	l.report(e, "properties", problems)
	return parsed
}

// configure splits a component's properties into the engine's options and the plugin's settings, and has the
// plugin judge those. It returns nil if the plugin could not be asked.
func configure[Options any](ctx context.Context, l *loader, p pending, c *Component, options *Options) *pb.ConfigureResponse {
	e := p.entry
	*c = Component{Spec: host.Spec{Executable: p.found.Executable, Name: p.Name}, Kind: p.found.Kind, Type: p.Type, entry: e, on: p.Status}
	if p.plugin == nil {
		return nil
	}
	if !p.found.BuiltIn {
		l.config.Watched = append(l.config.Watched, p.found.Path)
	}
	plugin, err := p.plugin()
	if err != nil {
		c.unstartable, l.unstartable[err.Error()] = true, true
		l.fault(e, "type", "%v", err)
		return nil
	}
	engine := settings.SchemaOf[Options]()
	data := l.conform(e, "properties", e.properties, withOptions(plugin.Schema, engine))
	_ = json.Unmarshal(data, options) // it has their shape
	e.data = bytes.Replace(e.data, []byte(`"properties":null`), append([]byte(`"properties":`), data...), 1)
	fields := fieldsOf(data)
	for _, key := range settings.Keys(engine) {
		delete(fields, key)
	}
	c.Settings, _ = json.Marshal(fields)
	c.Fingerprint = l.fingerprint(p.found, e, c.Settings)

	response, problems := plugin.judge(ctx, c)
	l.report(e, "properties", problems)
	return response
}

// withOptions returns a plugin's schema with the properties that the engine handles.
func withOptions(plugin, engine *settings.Schema) *settings.Schema {
	joined := *plugin
	joined.Type, joined.Properties = "object", settings.Object().Properties
	for _, s := range []*settings.Schema{plugin, engine} {
		for _, key := range settings.Keys(s) {
			joined.Properties.Set(key, s.Properties.Value(key))
		}
	}
	return &joined
}

func (l *loader) fingerprint(plugin host.Entry, e *entry, data []byte) string {
	parts := []string{plugin.Kind, plugin.Type, plugin.SHA256, string(data)}
	if info, err := os.Stat(plugin.Path); err == nil && !plugin.BuiltIn {
		parts = append(parts, fmt.Sprint(plugin.Path, info.Size(), info.ModTime()))
	}
	for _, path := range e.certificates {
		if !filepath.IsAbs(path) {
			path = filepath.Join(e.file.dir, path)
		}
		content, _ := readLimited(path) // the plugin reports a file that it cannot read
		parts, l.config.Watched = append(parts, string(content)), append(l.config.Watched, path)
	}
	return digest(parts...)
}
