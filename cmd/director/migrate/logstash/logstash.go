// Package logstash imports a Logstash pipeline that reads Alibaba Cloud OSS and writes to Elasticsearch.
package logstash

import (
	"cmp"
	"slices"

	m "github.com/datastream-director/datastream/cmd/director/migrate"
)

// Tool returns the importer.
func Tool() m.Tool {
	return m.Tool{Name: "logstash", Title: "Logstash", Options: options(), Convert: convert}
}

type converter struct {
	*m.Import
	options     m.Options
	inputs      []string
	temporaries int
}

// temporary returns a number for a name in $meta.
func (c *converter) temporary() int {
	c.temporaries++
	return c.temporaries
}

func convert(im *m.Import, text string) error {
	sections, err := parse(im, text)
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(sections["input"], func(s statement) bool { return s.plugin != nil && s.plugin.Key == "oss" }) {
		return m.Place{Source: im.File}.Errorf("there is no oss input; name a pipeline that has one, or join the files of one that is split")
	}
	c := &converter{Import: im, options: options()}
	filters := c.Pipeline("filters", c.block(sections["filter"])...)
	for _, s := range sections["input"] {
		switch {
		case s.plugin == nil:
			c.Fault(s.branches[0].origin.Place, "an input cannot have a condition; remove it")
		case s.plugin.Key == "oss":
			c.input(s.plugin, filters)
		default:
			s.plugin.Gap("is an input that is not carried over; import knows only oss, and director plugin list shows director's own")
		}
	}
	c.outputs(sections["output"], nil)
	c.Advice = append(c.Advice, "Stop Logstash and start director. What is announced meanwhile waits in the queue.")
	return nil
}

func (c *converter) input(plugin *m.Setting, filters []string) {
	input := c.Input(cmp.Or(plugin.Get("id").Written(), plugin.Get("bucket").Written()), "oss")
	c.inputs = append(c.inputs, input.Name)
	p, s := m.Mapping(), &steps{converter: c, plugin: plugin}
	if c.codec(plugin.Get("codec"), p) == "json" {
		s.normalizeTimestamp()
	}
	keep := m.Bool(false)
	s.add("set", "field", "@timestamp", "copy_from", "$time").With("override", keep)
	s.add("set", "field", "@version", "value", "1").With("override", keep)
	if kind := plugin.Get("type"); kind != nil {
		text := s.text(kind)
		s.add("set", "field", "type").With("value", text).With("override", keep)
	}
	s.decorate(plugin.Get("tags"))
	input.Set("pipelines", m.Strings(append(c.Pipeline(input.Name+"-events", s.list...), filters...)...))
	c.options.Copy(plugin, "oss", m.OfInput, input.Properties().From(plugin)).Merge(p)
	c.options.Audit(plugin, "oss")
}

// codec sets the codec and its charset, and returns the codec.
func (c *converter) codec(setting *m.Setting, input *m.Node) string {
	name := "plain"
	if setting != nil && setting.Kind == m.Table {
		name = setting.Value
		c.options.Copy(setting, "oss.codec", m.OfInput, input)
	} else if setting != nil {
		name = setting.Text()
		setting.Kind, setting.Value = m.Table, ""
	}
	codec := map[string]string{"json": "json", "json_lines": "json", "plain": "lines", "line": "lines"}[name]
	if codec == "" {
		codec = "lines"
		setting.Gap("%s is not carried over, so each line is a record; set the input's codec if director has one that fits", name)
	}
	input.Text("codec", codec)
	return codec
}

func asPattern(s *m.Setting) *m.Node {
	if s.Text() == "" {
		return nil
	}
	pattern, err := m.Ruby.Translate(s.Text())
	if err != nil {
		s.Gap("is left out, so those objects would be read: %v; rewrite it", err)
		return nil
	}
	return m.String(pattern).From(s)
}
