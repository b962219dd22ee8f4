package logstash

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	m "github.com/datastream-director/datastream/cmd/director/migrate"
)

// mutate takes its settings in Logstash's fixed order, whatever theirs in the file.
func (s *steps) mutate() guard {
	get := s.plugin.Get
	for f, value := range s.pairs(get("coerce")) {
		if len(f) == 1 { // @metadata itself, which is never null
			continue
		}
		s.add("set", "if", f.expression()+" == nil && "+m.Quote(f[len(f)-1])+" in "+f[:len(f)-1].expression(), "field", f.path()).With("value", s.text(value))
	}
	for f, name := range s.pairs(get("rename")) {
		if target, ok := s.field(get("rename"), name.Text()); ok {
			s.edit("rename", f, "target_field", target.path()).Flag("override", true)
		}
	}
	for f, value := range s.pairs(get("update")) {
		text := s.text(value)
		s.add("set", "if", f.present(), "field", f.path()).With("value", text)
	}
	for f, value := range s.pairs(get("replace")) {
		text := s.text(value)
		s.add("set", "field", f.path()).With("value", text)
	}
	for f, kind := range s.pairs(get("convert")) {
		s.convert(f, kind)
	}
	s.gsub(get("gsub"))
	for _, f := range s.fields(get("uppercase")) {
		s.edit("uppercase", f)
	}
	for _, f := range s.fields(get("capitalize")) {
		s.add("set", "if", "len("+f.expression()+") > 0", "field", f.path(), "expr", fmt.Sprintf("upper(%s[:1]) + lower(%[1]s[1:])", f.expression()))
	}
	for _, f := range s.fields(get("lowercase")) {
		s.edit("lowercase", f)
	}
	for _, f := range s.fields(get("strip")) {
		s.edit("trim", f)
	}
	for f, separator := range s.pairs(get("split")) {
		pattern := regexp.QuoteMeta(separator.Text())
		if pattern == " " { // which Ruby takes for any run of spaces
			pattern = `\s+`
			s.add("trim", "if", f.is("string"), "field", f.path())
		}
		s.add("split", "if", f.is("string"), "field", f.path(), "separator", pattern)
	}
	for f, separator := range s.pairs(get("join")) {
		s.add("join", "if", f.is("array"), "field", f.path()).With("separator", m.String(separator.Written()))
	}
	for f, names := range s.pairs(get("merge")) {
		for _, added := range s.fields(names) {
			s.add("append", "if", added.present(), "field", f.path(), "copy_from", added.path())
		}
	}
	for f, name := range s.pairs(get("copy")) {
		if target, ok := s.field(get("copy"), name.Text()); ok {
			s.add("set", "if", f.present(), "field", target.path(), "copy_from", f.path())
		}
	}
	return guard{}
}

func (f field) is(kind string) string { return fmt.Sprintf("type(%s) == %q", f.expression(), kind) }

// text returns a value with placeholders. Logstash makes text of a number.
func (s *steps) text(value *m.Setting) *m.Node {
	if value.Kind != m.List {
		return m.String(s.value(value.Written()))
	}
	list := m.Sequence()
	for _, item := range value.Items() {
		list.Append(s.text(item))
	}
	return list
}

func (s *steps) convert(f field, kind *m.Setting) {
	types := map[string]string{"integer": "long", "int": "long", "float": "double", "string": "string", "boolean": "boolean"}
	if types[kind.Text()] == "" {
		s.plugin.Gap("converts %s to a type that director lacks; use gsub, and then integer or float", f.path())
		return
	}
	s.edit("convert", f, "type", types[kind.Text()])
}

// rubyReplacement finds what Ruby or Java take for more than itself in a replacement.
var rubyReplacement = regexp.MustCompile(`\\k<(\w+)>|\\([\d&])(\d?)|\\\\?|\$`)

// replacement respells Ruby's as Java's, which a step takes.
func replacement(ruby string) string {
	return rubyReplacement.ReplaceAllStringFunc(ruby, func(token string) string {
		switch parts := rubyReplacement.FindStringSubmatch(token); {
		case parts[1] != "":
			return "${" + parts[1] + "}"
		case parts[2] != "":
			return "$" + strings.Replace(parts[2], "&", "0", 1) + m.Either(parts[3] == "", "", `\`+parts[3])
		}
		return `\` + token[:1]
	})
}

func (s *steps) gsub(list *m.Setting) {
	if len(list.Items())%3 != 0 {
		s.Fault(list.Place, "gsub needs a field, a pattern and a replacement each time; complete the list")
		return
	}
	for triple := range slices.Chunk(list.Items(), 3) {
		f, ok := s.field(list, triple[0].Text())
		pattern, err := m.Ruby.Translate(triple[1].Text())
		switch {
		case !ok:
		case err != nil:
			triple[1].Gap("is left out for %s: %v; rewrite the pattern", f.path(), err)
		case sprintf.MatchString(triple[1].Text()) || sprintf.MatchString(triple[2].Text()):
			triple[1].Gap("is left out for %s, as it has a placeholder; compute the field with set and expr", f.path())
		default:
			s.edit("gsub", f, "pattern", pattern).With("replacement", m.String(replacement(triple[2].Text())))
		}
	}
}

// decorate adds the steps of the options that every plugin has, which apply once it has succeeded.
func (s *steps) decorate(tags *m.Setting) {
	for f, value := range s.pairs(s.plugin.Get("add_field")) {
		text := s.text(value)
		s.add("append", "if", f.present(), "field", f.path()).With("value", text)
		s.add("set", "field", f.path()).With("value", text).With("override", m.Bool(false))
	}
	var removed []string
	for _, f := range s.fields(s.plugin.Get("remove_field")) {
		removed = append(removed, f.path())
	}
	if removed != nil {
		s.add("remove").With("field", m.Strings(removed...)).Flag("ignore_missing", true)
	}
	if len(tags.Items()) > 0 {
		text := s.text(tags)
		s.add("append", "field", "tags").With("value", text)
	}
	for _, tag := range s.plugin.Get("remove_tag").Items() {
		if sprintf.MatchString(tag.Text()) {
			tag.Gap("has a placeholder; remove that tag with set and expr")
		} else {
			s.add("set", "if", field{"$doc", "tags"}.is("array"), "field", "tags", "expr", "filter(tags, # != "+m.Quote(tag.Text())+")")
		}
	}
}
