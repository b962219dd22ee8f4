package config

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"maps"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/datastream-director/datastream/director/host"
	"github.com/datastream-director/datastream/pipelines"
	"github.com/datastream-director/datastream/plugins/settings"
)

// Options say how to load a config.
type Options struct {
	// BuiltIn lists the plugins that need no file in plugin_dir.
	BuiltIn host.Catalog
	// NoSecrets passes over variables, secrets and files that are absent. The result must not be run.
	NoSecrets bool
	// Text, if set, stands for the file at the path, which need not be there.
	Text []byte
}

type loader struct {
	options  Options
	config   *Config
	problems Problems
	entries  map[string][]*entry // by section
	schema   *settings.Schema    // of a file

	// unstartable holds the messages about plugins that cannot be started.
	unstartable map[string]bool

	library   *pipelines.Library
	pipelines *registry[*pipeline]
}

// Load reads the file or folder at path. Of a config with faults, only Secrets and Watched may be used, unless
// all are Unstartable: it then lacks just the inputs that depend on those plugins.
func Load(ctx context.Context, path string, options Options) (*Config, Problems) {
	l, complete := read(path, options)
	if complete {
		plugins := newPlugins(l.catalog())
		defer plugins.close()
		l.config.Watched = append(l.config.Watched, string(l.config.PluginDir))
		l.compilePipelines(ctx, plugins)
		inputs, targets := l.components(ctx, plugins)
		l.route(path, inputs, targets)
		l.link()
		l.checkShards()
		l.readTests()
		l.warnOfUnusedPipelines()
		l.keepPipelines()
		l.holdBack()
	}
	return l.finish()
}

// LoadSettings reads just the director section, so that the state can be found while the rest has faults.
func LoadSettings(path string) (*Config, Problems) {
	l, _ := read(path, Options{})
	return l.finish()
}

// Catalog returns the plugins that a config could use, with its pins. The config need not be there.
func Catalog(path string, builtIn host.Catalog) host.Catalog {
	l, _ := read(path, Options{BuiltIn: builtIn})
	return l.catalog()
}

func (l *loader) finish() (*Config, Problems) {
	for section, entries := range l.entries {
		for _, e := range entries {
			if section != "director" {
				l.config.merged[section] = append(l.config.merged[section], e.data)
			}
		}
	}
	var secrets Redactor
	secrets.Add(l.config.Secrets...)
	return l.config, l.problems.tidy(&secrets)
}

// read gathers the entries of every file. If a file is unreadable, what refers to its entries cannot be judged.
func read(path string, options Options) (l *loader, complete bool) {
	l = &loader{
		options: options, config: &Config{merged: map[string][]json.RawMessage{}},
		entries: map[string][]*entry{}, unstartable: map[string]bool{}, schema: settings.SchemaOf[sections](),
	}
	paths, err := []string{path}, error(nil)
	if options.Text == nil {
		paths, err = Files(path)
	}
	switch {
	case errors.Is(err, fs.ErrNotExist) && len(paths) == 0:
		l.problems = Problems{{File: path, Message: "there is no such file or folder; name your config, or write one with director init"}}
	case err != nil:
		l.problems = Problems{{File: path, Message: err.Error() + "; check the name and the permissions"}}
	case len(paths) == 0:
		l.problems = Problems{{File: path, Message: "the folder holds no .yaml or .yml file; add one, or name another folder"}}
	}
	complete = l.problems == nil
	for _, path := range paths {
		f, roots, problems := parseFile(path, options.Text)
		l.problems, complete = append(l.problems, problems...), complete && (roots != nil || problems == nil)
		for _, root := range roots {
			l.gather(f, root)
		}
	}
	l.readSettings(path)
	return l, complete
}

func (l *loader) gather(f *file, root *yaml.Node) {
	known := settings.Keys(l.schema)
	if root.Kind != yaml.MappingNode {
		if root.ShortTag() != "!!null" {
			l.problems = append(l.problems, f.problemAt(root, "this is not a config; start with a section: %s", strings.Join(known, ", ")))
		}
		return
	}
	for pair := range slices.Chunk(root.Content, 2) {
		switch section := pair[0].Value; {
		case slices.Contains(known, section):
			for _, node := range itemsOf(pair[1]) {
				l.entries[section] = append(l.entries[section], newEntry(f, node))
			}
		case !strings.HasPrefix(section, "x-"): // those hold anchors
			l.problems = append(l.problems, f.problemAt(pair[0], "unknown section %q; %s", section, settings.Suggest(section, known)))
		}
	}
}

// schemaOf returns the schema of one entry in a section.
func (l *loader) schemaOf(section string) *settings.Schema {
	s := l.schema.Properties.Value(section)
	if s.Items != nil {
		return s.Items
	}
	return s
}

// readSettings lays each file's director section over the defaults, whose paths start beside the config.
func (l *loader) readSettings(path string) {
	home, _ := filepath.Abs(path)
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		home = filepath.Dir(home)
	}
	schema := l.schemaOf("director")
	defaults, _ := (&settings.Conformer{Dir: home}).Conform(nil, schema)
	merged, first := fieldsOf(defaults), map[string]*entry{}
	_ = json.Unmarshal(defaults, &l.config.Settings)
	l.findSecretsDir()
	for _, e := range l.entries["director"] {
		written := decode[map[string]json.RawMessage](l, e, schema)
		for _, key := range slices.Sorted(maps.Keys(written)) {
			switch {
			case e.places[key] == nil || e.faulty[key]:
			case first[key] != nil:
				l.fault(e, key, "%q is set twice, first at %s; keep one", key, first[key].place(key))
			default:
				merged[key], first[key] = written[key], e
			}
		}
	}
	data, _ := json.Marshal(merged)
	_ = json.Unmarshal(data, &l.config.Settings)
	l.config.merged["director"] = []json.RawMessage{data}
	if e := first["token"]; e != nil && !isToken(string(l.config.Token)) {
		l.fault(e, "token", "token must be %d or more ASCII characters, with no space; or leave it out, and director makes one", ShortestToken)
	}
	if e := first["listen"]; e != nil {
		if err := CheckListen(l.config.Listen); err != nil {
			l.fault(e, "listen", "%v", err)
		}
	}
	if e := first["log"]; e != nil {
		l.checkLog(e)
	}
	l.checkCluster(first["state"], first["lease"])
}

// ShortestToken keeps a token from being guessed.
const ShortestToken = 16

func isToken(text string) bool {
	return len(text) >= ShortestToken && !strings.ContainsFunc(text, func(r rune) bool { return r <= ' ' || r > '~' })
}

// findSecretsDir reads secrets_dir ahead of the other settings, which may hold secrets.
func (l *loader) findSecretsDir() {
	for _, e := range l.entries["director"] {
		if node := valueOf(e.node, "secrets_dir"); node != nil {
			dir, _ := l.resolve(node.Value, e.file) // a fault is reported with the others
			if !filepath.IsAbs(dir) {
				dir = filepath.Join(e.file.dir, dir)
			}
			l.config.SecretsDir = settings.Path(dir)
		}
	}
}

// CheckListen checks an address to listen on.
func CheckListen(address string) error {
	if _, _, err := net.SplitHostPort(address); err != nil && address != "off" {
		return errors.New("listen is not an address; write it like 127.0.0.1:9750, or off")
	}
	return nil
}

// fieldsOf returns the members of conformed JSON, which are none if it was faulty.
func fieldsOf(object json.RawMessage) map[string]json.RawMessage {
	var fields map[string]json.RawMessage
	if _ = json.Unmarshal(object, &fields); fields == nil {
		fields = map[string]json.RawMessage{}
	}
	return fields
}
