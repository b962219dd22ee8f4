package logstash

import (
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	m "github.com/datastream-director/datastream/cmd/director/migrate"
	"github.com/datastream-director/datastream/pipelines/processors"
)

// capture finds an escape, %{NAME:field:type} and the start of a named group.
var capture = regexp.MustCompile(`\\.|%\{(\w+)(?::([^:{}]+))?(:\w+)?\}|\(\?<([^=!>][^>]*)>`)

// withoutECS has the commonest patterns for whole lines, with the names that Logstash gives their fields unless it follows ECS.
var withoutECS = map[string]string{
	"HTTPD_COMMONLOG": `%{IPORHOST:clientip} %{NOTSPACE:ident} %{NOTSPACE:auth} \[%{HTTPDATE:timestamp}\] ` +
		`"(?:%{WORD:verb} %{NOTSPACE:request}(?: HTTP/%{NUMBER:httpversion})?|%{DATA:rawrequest})" (?:-|%{NUMBER:response}) (?:-|%{NUMBER:bytes})`,
	"HTTPD_COMBINEDLOG": `%{HTTPD_COMMONLOG} %{QS:referrer} %{QS:agent}`,
	"COMMONAPACHELOG":   `%{HTTPD_COMMONLOG}`,
	"COMBINEDAPACHELOG": `%{HTTPD_COMBINEDLOG}`,
	"SYSLOGPROG":        `%{PROG:program}(?:\[%{POSINT:pid}\])?`,
	"SYSLOGFACILITY":    `<%{NONNEGINT:facility}.%{NONNEGINT:priority}>`,
	"SYSLOGBASE":        `%{SYSLOGTIMESTAMP:timestamp} (?:%{SYSLOGFACILITY} )?%{SYSLOGHOST:logsource} %{SYSLOGPROG}:`,
	"URIHOST":           `%{IPORHOST}(?::%{POSINT:port})?`,
}

// grokFilter is the conversion of one grok filter.
type grokFilter struct {
	*steps
	ecs bool
	// known holds the definitions that the step needs to be given, and used those that it has been.
	known, used  map[string]string
	stock        map[string]string
	captured     []string
	mayBeEmpty   []string
	untranslated error
}

func (s *steps) grok() guard {
	g := &grokFilter{steps: s, known: map[string]string{}, used: map[string]string{}, stock: processors.GrokPatterns()}
	if g.ecs = strings.HasPrefix(s.plugin.Get("ecs_compatibility").Text(), "v"); !g.ecs {
		maps.Copy(g.known, withoutECS)
		g.known["QS"] = `"(?:\\.|[^\\"])*"|'(?:\\.|[^\\'])*'` // whose quotes belong to the value
	}
	g.readFolders()
	for name, definition := range s.members(s.plugin.Get("pattern_definitions")) {
		g.known[name] = definition.Text()
	}
	sources, patterns := []string(nil), map[string][]string{}
	for name, list := range s.members(s.plugin.Get("match")) {
		if patterns[name] == nil {
			sources = append(sources, name)
		}
		for _, item := range list.Items() {
			patterns[name] = append(patterns[name], g.translate(item.Text()))
		}
	}
	every, overwrite := !s.plugin.Get("break_on_match").Bool(true), s.fields(s.plugin.Get("overwrite"))
	keepEmpty, failure := s.plugin.Get("keep_empty_captures").Bool(false), guard{tags: s.failureTags("_grokparsefailure")}
	if g.untranslated != nil {
		s.plugin.Gap("is left out: %v; rewrite its pattern", g.untranslated)
		return guard{}
	} else if len(sources) != 1 || every && len(patterns[sources[0]]) > 1 {
		s.plugin.Gap("is left out, as a step matches one field by the first pattern that fits; write a grok filter for each")
		return guard{}
	}
	source, definitions := reference(sources[0]), m.Mapping()
	for _, name := range slices.Sorted(maps.Keys(g.used)) {
		definitions.Put(name, m.String(g.used[name]))
	}
	s.add("grok", "field", source.path()).With("patterns", m.Strings(patterns[sources[0]]...)).With("pattern_definitions", definitions)
	if slices.Contains(g.captured, source.path()) && !slices.ContainsFunc(overwrite, func(f field) bool { return slices.Equal(f, source) }) {
		s.plugin.Gap("captures into the field that it matches, where Logstash makes a list of both and director keeps the capture; add it to overwrite if that will do")
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(g.mayBeEmpty))) {
		if f := reference(name); !keepEmpty {
			s.add("remove", "if", f.expression()+` == ""`, "field", f.path())
		}
	}
	return failure
}

// translate rewrites a pattern, and the definitions that it uses.
func (g *grokFilter) translate(pattern string) string {
	rewritten, err := m.Ruby.Rewrite(capture.ReplaceAllStringFunc(pattern, func(token string) string {
		parts := capture.FindStringSubmatch(token)
		name, target := parts[1], cmp.Or(parts[2], parts[4])
		g.use(name)
		if target == "" {
			return token
		}
		path := reference(target).path()
		if g.captured = append(g.captured, path); name == "" || g.known[name] != "" && name != "QS" || slices.Contains([]string{"DATA", "GREEDYDATA", "SPACE"}, name) {
			g.mayBeEmpty = append(g.mayBeEmpty, target)
		}
		if name == "" {
			return "(?<" + path + ">"
		}
		return "%{" + name + ":" + path + parts[3] + "}"
	}))
	if err != nil {
		g.untranslated = err
	}
	return rewritten
}

func (g *grokFilter) use(name string) {
	if _, done := g.used[name]; done || name == "" {
		return
	}
	if definition, known := g.known[name]; known {
		g.used[name] = ""
		g.used[name] = g.translate(definition)
	} else if !g.ecs && g.writesFields(name) {
		g.plugin.Gap("uses %s, whose fields get their ECS names here; define it in pattern_definitions as Logstash does, or set ecs_compatibility if Logstash follows ECS too", name)
	}
}

func (g *grokFilter) writesFields(name string) bool {
	return slices.ContainsFunc(capture.FindAllStringSubmatch(g.stock[name], -1), func(parts []string) bool {
		return parts[2] != "" || parts[4] != "" || parts[1] != "" && g.known[parts[1]] == "" && g.writesFields(parts[1])
	})
}

var definitionLine = regexp.MustCompile(`(?m)^[ \t]*(\w+)[ \t]+(.*)$`)

func (g *grokFilter) readFolders() {
	folders, glob := g.plugin.Get("patterns_dir"), cmp.Or(g.plugin.Get("patterns_files_glob").Text(), "*")
	for _, folder := range folders.Texts() {
		paths := []string{folder}
		if info, err := os.Stat(folder); err == nil && info.IsDir() {
			paths, _ = filepath.Glob(filepath.Join(folder, glob))
		}
		for _, path := range paths {
			text, err := m.ReadFile(path)
			if err != nil {
				folders.Gap("is not all read: %v", err)
			}
			for _, line := range definitionLine.FindAllStringSubmatch(text, -1) {
				g.known[line[1]] = line[2]
			}
		}
	}
}
