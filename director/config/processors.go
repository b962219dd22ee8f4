package config

import (
	"context"
	"encoding/json"
	"slices"

	"gopkg.in/yaml.v3"

	"github.com/datastream-director/datastream/director/host"
	"github.com/datastream-director/datastream/pipelines"
	pb "github.com/datastream-director/datastream/plugins/proto"
	"github.com/datastream-director/datastream/plugins/settings"
)

// processorPlugins declares the processors in plugin_dir. Only those that a pipeline names are run.
func (l *loader) processorPlugins(ctx context.Context, ps *plugins) []pipelines.Plugin {
	var declared []pipelines.Plugin
	for _, name := range ps.catalog.Types(pb.KindProcessor) {
		found, _ := ps.catalog.Find(pb.KindProcessor, name)
		p := pipelines.Plugin{Name: name, Schema: withOptions(new(settings.Schema), settings.SchemaOf[pin]())}
		var steps []*yaml.Node
		for _, e := range l.entries["pipelines"] {
			steps = appendValuesOf(steps, e.node, name)
		}
		if steps == nil {
			declared = append(declared, p)
			continue
		}
		// The pin is read ahead of the rest, so that a file that does not match it is never run.
		for _, step := range steps {
			for _, sum := range appendValuesOf(nil, step, "sha256") {
				found.SHA256, _ = l.resolve(sum.Value, l.entries["pipelines"][0].file)
			}
		}
		l.config.Watched = append(l.config.Watched, found.Path)
		plugin, err := ps.start(ctx, found)()
		if err == nil {
			p.Summary, p.Schema = plugin.Summary, withOptions(plugin.Schema, settings.SchemaOf[pin]())
		}
		p.Configure = func(pipeline string, own map[string]json.RawMessage) (string, settings.Problems) {
			if err != nil {
				return "", settings.Problems{{Message: err.Error()}}
			}
			return l.configureStep(ctx, plugin, found, l.pipelines.entries[pipeline], own)
		}
		declared = append(declared, p)
	}
	return declared
}

func (l *loader) configureStep(ctx context.Context, plugin *Plugin, found host.Entry, e *entry, own map[string]json.RawMessage) (string, settings.Problems) {
	if e == nil { // the pipeline has no name, which has been reported
		return "", nil
	}
	var pinned string
	if _ = json.Unmarshal(own["sha256"], &pinned); pinned != "" && pinned != found.SHA256 {
		return "", settings.Problems{{Field: "sha256", Message: "another step pins this plugin to another checksum; use one for all"}}
	}
	delete(own, "sha256")
	c := &Component{Spec: host.Spec{Executable: found.Executable, Name: found.Type}, Kind: found.Kind, Type: found.Type}
	c.Settings, _ = json.Marshal(own)
	c.Fingerprint = l.fingerprint(found, e, c.Settings)
	e.processors = append(e.processors, c)
	_, problems := plugin.judge(ctx, c)
	return c.Fingerprint, problems
}

// appendValuesOf finds a key at any depth.
func appendValuesOf(values []*yaml.Node, node *yaml.Node, key string) []*yaml.Node {
	for i, child := range node.Content {
		if node.Kind == yaml.MappingNode && i%2 == 1 && node.Content[i-1].Value == key {
			values = append(values, child)
		}
		values = appendValuesOf(values, child, key)
	}
	return values
}

// distinct joins lists of steps. Those with equal settings share a process.
func distinct(lists ...[]*Component) (all []*Component) {
	for _, c := range slices.Concat(lists...) {
		if !slices.ContainsFunc(all, func(other *Component) bool { return other.Fingerprint == c.Fingerprint }) {
			all = append(all, c)
		}
	}
	return all
}
