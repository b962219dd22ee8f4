package config

import (
	"context"
	"encoding/json"
	"slices"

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
		if l.usesOf(found) == nil {
			declared = append(declared, p)
			continue
		}
		l.config.Watched = append(l.config.Watched, found.Path)
		plugin, err := ps.start(ctx, found)()
		if err == nil {
			p.Summary, p.Schema = plugin.Summary, withOptions(plugin.Schema, settings.SchemaOf[pin]())
		}
		p.Configure = func(pipeline string, own map[string]json.RawMessage) (string, settings.Problems) {
			switch e := l.pipelines.entries[pipeline]; {
			case e == nil: // the pipeline has no name, which has been reported
				return "", nil
			case err != nil:
				l.unstartable[err.Error()], e.processors = true, append(e.processors, &Component{unstartable: true})
				return "", settings.Problems{{Message: err.Error()}}
			default:
				return l.configureStep(ctx, plugin, found, e, own)
			}
		}
		declared = append(declared, p)
	}
	return declared
}

func (l *loader) configureStep(ctx context.Context, running *plugin, found host.Entry, e *entry, own map[string]json.RawMessage) (string, settings.Problems) {
	var pinned string
	if _ = json.Unmarshal(own["sha256"], &pinned); pinned != "" && pinned != found.SHA256 {
		return "", settings.Problems{{Field: "sha256", Message: "another step pins this plugin to another checksum; use one for all"}}
	}
	delete(own, "sha256")
	c := &Component{Spec: host.Spec{Executable: found.Executable, Name: found.Type}, Kind: found.Kind, Type: found.Type}
	c.Settings, _ = json.Marshal(own)
	c.Fingerprint = l.fingerprint(found, e, c.Settings)
	e.processors = append(e.processors, c)
	_, problems := running.judge(ctx, c)
	return c.Fingerprint, problems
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
