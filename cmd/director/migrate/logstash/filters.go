package logstash

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	m "github.com/datastream-director/datastream/cmd/director/migrate"
)

// guard is when a filter acts, and the tags that its failure adds in place of a dead letter.
type guard struct {
	condition string
	tags      []string // nil if it makes a dead letter
}

func filters() map[string]func(*steps) guard {
	return map[string]func(*steps) guard{
		"csv": (*steps).csv, "date": (*steps).date, "dissect": (*steps).dissect, "drop": (*steps).drop, "grok": (*steps).grok,
		"json": (*steps).json, "kv": (*steps).kv, "mutate": (*steps).mutate, "split": (*steps).split, "urldecode": (*steps).urldecode,
	}
}

// block returns the steps of a part of the filter section.
func (c *converter) block(statements []statement) (list []m.Step) {
	for _, s := range statements {
		if s.plugin != nil {
			list = append(list, c.filter(s.plugin)...)
		} else {
			list = append(list, c.choice(s.branches)...)
		}
	}
	return list
}

func (c *converter) filter(plugin *m.Setting) []m.Step {
	convert := filters()[plugin.Key]
	if convert == nil {
		remedy := cmp.Or(otherFilters[plugin.Key], "do its work in a script step; import knows "+strings.Join(slices.Sorted(maps.Keys(filters())), ", "))
		plugin.Gap("is a filter that is not carried over; %s", remedy)
		return nil
	}
	s := &steps{converter: c, plugin: plugin}
	g := convert(s)
	s.decorate(plugin.Get("add_tag"))
	c.options.Audit(plugin, plugin.Key, "filter")
	if len(s.list) == 0 {
		return nil
	}
	if g.tags != nil {
		step := c.single(fmt.Sprint(plugin.Key, "-line-", plugin.Line), plugin, s.list, g.condition)
		if s.list = []m.Step{step}; len(g.tags) > 0 {
			step.Set("on_failure", m.Steps(m.NewStep("append", "field", "tags").With("value", m.Strings(g.tags...)).With("allow_duplicates", m.Bool(false))))
		}
		step.Flag("ignore_failure", len(g.tags) == 0)
	}
	s.list[0].Entry.Remark(fmt.Sprint(plugin.Key, ", line ", plugin.Line))
	return s.list
}

// single returns one step that runs the given ones on a condition. That is tested once, as they may change what it reads.
func (c *converter) single(name string, origin *m.Setting, list []m.Step, condition string) m.Step {
	step := list[0]
	if len(list) > 1 || step.Has("if") {
		step = m.NewStep("pipeline", "name", c.Pipeline(name, list...)[0]).Dispensable(origin)
	}
	step.Text("if", condition)
	return step
}

// choice returns the steps of an if. With several branches, the one to take is noted first.
func (c *converter) choice(branches []branch) (list []m.Step) {
	if branches = usable(branches); len(branches) == 0 {
		return nil
	}
	first := branches[0].origin
	chosen, choose := fmt.Sprint("$meta.branch_", c.temporary()), ""
	for i, b := range branches {
		condition := b.condition
		if len(branches) > 1 {
			condition = fmt.Sprint(chosen, " == ", i+1)
			choose += m.Either(b.condition == "", fmt.Sprint(i+1), fmt.Sprintf("(%s) ? %d : ", b.condition, i+1))
		}
		if body := c.block(b.body); body != nil {
			list = append(list, c.single(fmt.Sprint("if-line-", b.origin.Line), b.origin, body, condition))
		}
	}
	if list != nil && len(branches) > 1 {
		choose += m.Either(strings.HasSuffix(choose, " "), "0", "")
		list = slices.Insert(list, 0, m.NewStep("set", "field", chosen, "expr", choose).Dispensable(first))
		list[0].Entry.Remark(fmt.Sprint("if, line ", first.Line))
	}
	return list
}

// usable returns the branches before one whose condition cannot be had.
func usable(branches []branch) []branch {
	for i, b := range branches {
		if b.untranslated != nil {
			b.origin.Gap("is left out, with any else after it: %v", b.untranslated)
			return branches[:i]
		}
	}
	return branches
}

func (s *steps) failureTags(usual string) []string {
	if tags := s.plugin.Get("tag_on_failure"); tags != nil {
		return append([]string{}, tags.Texts()...)
	}
	return []string{usual}
}

// source returns the field that a setting names, which is message by default.
func (s *steps) source(key string) field {
	return reference(cmp.Or(s.plugin.Get(key).Text(), "message"))
}

// target returns the path that the setting of that name gives, if any.
func (s *steps) target() string {
	if name := s.plugin.Get("target").Text(); name != "" {
		return reference(name).path()
	}
	return ""
}

func (s *steps) drop() guard {
	if share := s.plugin.Get("percentage"); share != nil && share.Text() != "100" {
		share.Gap("samples at random, which a replay could not repeat, so nothing is dropped; drop by a condition on a field")
	} else {
		s.add("drop")
	}
	return guard{}
}

func (s *steps) json() guard {
	source, target := s.source("source"), s.target()
	s.add("json", "field", source.path(), "target_field", target).Flag("add_to_root", target == "").Flag("allow_duplicate_keys", true)
	if target == "" {
		s.normalizeTimestamp()
	}
	g := guard{source.present(), s.failureTags("_jsonparsefailure")}
	if s.plugin.Get("skip_on_invalid_json").Bool(false) {
		g.tags = []string{}
	}
	return g
}

// normalizeTimestamp reads a @timestamp that came with JSON, as Logstash does.
func (s *steps) normalizeTimestamp() {
	s.edit("date", reference("@timestamp"), "formats", "ISO8601").With("on_failure", m.Steps(
		m.NewStep("rename", "field", "@timestamp", "target_field", "_@timestamp").With("override", m.Bool(true)),
		m.NewStep("set", "field", "@timestamp", "copy_from", "$time"),
		m.NewStep("append", "field", "tags", "value", "_timestampparsefailure"),
	))
}

func (s *steps) csv() guard {
	source, columns := s.source("source"), s.plugin.Get("columns").Texts()
	if columns == nil {
		s.plugin.Gap("is left out, as it names no columns; name them, or read files with a header by the input's codec: csv")
		return guard{}
	}
	within, paths := s.plugin.Get("target").Text(), map[string]field{}
	var names []string
	for _, column := range columns {
		if paths[column] = reference(column); within != "" {
			paths[column] = append(reference(within), paths[column][1:]...)
		}
		names = append(names, paths[column].path())
	}
	step := s.add("csv", "field", source.path()).With("target_fields", m.Strings(names...))
	s.options.Copy(s.plugin, "csv", m.OfStep, step.Node)
	if s.plugin.Get("skip_header").Bool(false) {
		same := make([]string, len(columns))
		for i, column := range columns {
			same[i] = paths[column].expression() + " == " + m.Quote(column)
		}
		s.add("drop", "if", strings.Join(same, " && "))
	}
	for column, kind := range s.members(s.plugin.Get("convert")) {
		if f := paths[column]; f != nil {
			before := len(s.list)
			if s.convert(f, kind); len(s.list) > before {
				s.list[before].Flag("ignore_failure", true)
			}
		}
	}
	return guard{source.present(), []string{"_csvparsefailure"}}
}

var dissectKey = regexp.MustCompile(`%\{([+?&*]?)([^{}]*?)((?:/\d+)?(?:->)?)\}`)

func (s *steps) dissect() guard {
	for f, pattern := range s.pairs(s.plugin.Get("mapping")) {
		text := pattern.Text()
		spelled := dissectKey.ReplaceAllStringFunc(text, func(key string) string {
			parts := dissectKey.FindStringSubmatch(key)
			if parts[1] == "?" && strings.Contains(text, "%{&"+parts[2]+"}") {
				parts[1] = "*"
			}
			return "%{" + parts[1] + reference(parts[2]).path() + parts[3] + "}"
		})
		s.add("dissect", "field", f.path(), "pattern", spelled, "append_separator", appendSeparator(pattern))
	}
	for f, kind := range s.pairs(s.plugin.Get("convert_datatype")) {
		s.convert(f, kind)
	}
	return guard{tags: s.failureTags("_dissectfailure")}
}

var appended = regexp.MustCompile(`([^}]*)%\{\+`)

// appendSeparator finds the one separator of a step, where Logstash takes the text before each part.
func appendSeparator(pattern *m.Setting) (separator string) {
	for _, part := range appended.FindAllStringSubmatch(pattern.Text(), -1) {
		if before := cmp.Or(part[1], " "); separator == "" {
			separator = before
		} else if before != separator {
			pattern.Gap("is joined from parts with different text before them, and gets the first between all; join them with set")
		}
	}
	return separator
}

// kv first rewrites the text as one pair to a line, since Logstash passes over what is no pair and lets quotes hold spaces.
func (s *steps) kv() guard {
	source := s.source("source")
	class := func(key, usual string) string {
		return strings.NewReplacer(`\[`, `\[`, `\]`, `\]`, "[", `\[`, "]", `\]`).Replace(cmp.Or(s.plugin.Get(key).Text(), usual))
	}
	between, within := class("field_split", " "), class("value_split", "=")
	enclosed := `"([^"]+)"|'([^']+)'`
	groups := "$2$3$4"
	if s.plugin.Get("include_brackets").Bool(true) {
		enclosed, groups = enclosed+`|\(([^)]+)\)|\[([^\]]+)\]|<([^>]+)>`, groups+"$5$6$7"
	}
	pairs := fmt.Sprint("$meta.pairs_", s.temporary())
	pattern := fmt.Sprintf(`([^%[1]s%[2]s]+) *[%[2]s] *(?:%[3]s|([^%[1]s]+))|(?s:.)`, between, within, enclosed)
	s.add("gsub", "field", source.path(), "target_field", pairs, "pattern", pattern, "replacement", "$1\x1f"+groups+"\x1e")
	s.add("gsub", "field", pairs, "pattern", `(^|\x1e)(?:\x1f\x1e)+`, "replacement", "$1")
	step := s.add("kv", "if", pairs+` != ""`, "field", pairs, "field_split", `\x1e`, "value_split", `\x1f`, "target_field", s.target())
	s.options.Copy(s.plugin, "kv", m.OfStep, step.Node)
	return guard{source.present(), s.failureTags("_kv_filter_error")}
}

func (s *steps) split() guard {
	source := s.source("field")
	s.add("split", "if", source.is("string"), "field", source.path(), "separator", "(?:"+regexp.QuoteMeta(cmp.Or(s.plugin.Get("terminator").Text(), "\n"))+")+")
	s.add("unwind", "if", source.is("array"), "field", source.path())
	return guard{}
}

func (s *steps) urldecode() guard {
	source := s.source("field")
	s.edit("gsub", source, "pattern", `\+`, "replacement", "%2B", "description", "Logstash leaves a plus as it is")
	s.edit("urldecode", source)
	return guard{tags: s.failureTags("_urldecodefailure")}
}
