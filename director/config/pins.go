package config

import (
	"cmp"
	"slices"

	"gopkg.in/yaml.v3"

	"github.com/datastream-director/datastream/director/host"
	pb "github.com/datastream-director/datastream/plugins/proto"
)

// catalog returns the plugins that can be run, each with any checksum to which the config pins it. Pins are read
// ahead of all else, since a file that does not match its pin must not even be asked for its schema.
func (l *loader) catalog() host.Catalog {
	catalog := l.options.BuiltIn.With(string(l.config.PluginDir))
	for i := range catalog {
		found := &catalog[i]
		for _, use := range l.usesOf(*found) {
			if written := valueOf(use.node, "sha256"); written != nil && written.Value != "" && !found.BuiltIn {
				sum, _ := l.resolve(written.Value, use.file)
				found.SHA256 = cmp.Or(found.SHA256, sum, "unknown") // which matches no file
			}
		}
	}
	return catalog
}

// use is the mapping of a component, or of a step's settings.
type use struct {
	file *file
	node *yaml.Node
}

func (l *loader) usesOf(plugin host.Entry) (uses []use) {
	if plugin.Kind != pb.KindProcessor {
		for _, e := range l.entries[plugin.Kind+"s"] {
			if name := valueOf(e.node, "type"); name != nil {
				if resolved, _ := l.resolve(name.Value, e.file); resolved == plugin.Type {
					uses = append(uses, use{e.file, e.node})
				}
			}
		}
		return uses
	}
	var search func(f *file, node *yaml.Node)
	search = func(f *file, node *yaml.Node) {
		if step := valueOf(node, plugin.Type); step != nil {
			uses = append(uses, use{f, step})
		}
		for _, child := range node.Content {
			search(f, child)
		}
	}
	for _, e := range l.entries["pipelines"] {
		search(e.file, e.node)
	}
	return uses
}

// valueOf returns nil unless node is a mapping with that key.
func valueOf(node *yaml.Node, key string) *yaml.Node {
	for pair := range slices.Chunk(node.Content, 2) {
		if node.Kind == yaml.MappingNode && pair[0].Value == key {
			return pair[1]
		}
	}
	return nil
}
