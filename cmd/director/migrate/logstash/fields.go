package logstash

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	m "github.com/datastream-director/datastream/cmd/director/migrate"
)

// field is the path of a value, from $doc or $meta.
type field []string

// inputMeta is what the oss input writes to $meta.
var inputMeta = []string{"bucket", "key", "last_modified", "content_type", "etag", "size", "metadata"}

// reference reads a name such as message or [client][ip].
func reference(name string) field {
	steps := []string{name}
	if strings.HasPrefix(name, "[") && strings.HasSuffix(name, "]") {
		steps = strings.Split(name[1:len(name)-1], "][")
	}
	switch {
	case steps[0] != "@metadata":
		return append(field{"$doc"}, steps...)
	case len(steps) > 2 && steps[1] == "oss":
		steps[2] = strings.ReplaceAll(strings.ToLower(steps[2]), "-", "_")
		steps = steps[1:]
	case len(steps) > 1 && (slices.Contains(inputMeta, steps[1]) || steps[1] == "address"):
		steps[1] += "_"
	}
	return append(field{"$meta"}, steps[1:]...)
}

// path returns the field as a processor names it.
func (f field) path() string {
	if f[0] == "$doc" && !strings.HasPrefix(f[1], "$") && f[1] != "_ingest" {
		f = f[1:]
	}
	return strings.Join(f, ".")
}

var (
	identifier = regexp.MustCompile(`^[A-Za-z_]\w*$`)
	reserved   = strings.Fields("and or not in matches contains startsWith endsWith let if else nil null true false ctx _ingest")
)

func (f field) expression() string {
	var out strings.Builder
	out.WriteString(f[0])
	for _, step := range f[1:] {
		if identifier.MatchString(step) && !slices.Contains(reserved, step) {
			out.WriteString("." + step)
		} else {
			out.WriteString("[" + m.Quote(step) + "]")
		}
	}
	return strings.TrimPrefix(out.String(), "$doc.")
}

func (f field) present() string { return f.expression() + " != nil" }

// steps gathers the steps that stand for one plugin.
type steps struct {
	*converter
	plugin *m.Setting
	list   []m.Step
}

func (s *steps) add(processor string, settings ...string) m.Step {
	step := m.NewStep(processor, settings...).Dispensable(s.plugin)
	s.list = append(s.list, step)
	return step
}

// edit adds a step that passes over a missing field, as Logstash's do.
func (s *steps) edit(processor string, f field, settings ...string) m.Step {
	return s.add(processor, append([]string{"field", f.path()}, settings...)...).With("ignore_missing", m.Bool(true))
}

// field returns the field that a setting names, if a step can.
func (s *steps) field(origin *m.Setting, name string) (field, bool) {
	if name == "" || strings.ContainsAny(name, "{}") {
		origin.Gap("names a field by a placeholder, or not at all; write that step yourself")
		return nil, false
	}
	return reference(name), true
}

// fields returns those that a list names.
func (s *steps) fields(list *m.Setting) (fields []field) {
	for _, name := range list.Texts() {
		if f, ok := s.field(list, name); ok {
			fields = append(fields, f)
		}
	}
	return fields
}

// pairs yields the fields that are the keys of a hash, with their values. Older configs write a hash as a list.
func (s *steps) pairs(hash *m.Setting) func(yield func(field, *m.Setting) bool) {
	return func(yield func(field, *m.Setting) bool) {
		for key, value := range s.members(hash) {
			if f, ok := s.field(hash, key); ok && !yield(f, value) {
				return
			}
		}
	}
}

func (c *converter) members(hash *m.Setting) func(yield func(string, *m.Setting) bool) {
	return func(yield func(string, *m.Setting) bool) {
		for items := hash.Items(); len(items) > 0; items = items[1:] {
			switch {
			case items[0].Kind == m.Table:
				for _, member := range items[0].Children {
					if !yield(member.Key, member) {
						return
					}
				}
			case len(items) == 1:
				c.Fault(hash.Place, "%s must be a hash; write it like { \"key\" => \"value\" }", hash.Key)
			case !yield(items[0].Text(), items[1]):
				return
			default:
				items = items[1:]
			}
		}
	}
}

var sprintf = regexp.MustCompile(`%\{\{[^{}]+\}\}|%\{[^{}]+\}`)

// value writes text with Logstash's placeholders for a processor.
func (s *steps) value(text string) string { return s.placeholders(text, "{{", "}}") }

// template writes it for a target.
func (s *steps) template(text string) string { return s.placeholders(text, "{", "}") }

// placeholders adds steps that put into $meta what the placeholders here cannot say, such as a brace.
func (s *steps) placeholders(text, opening, closing string) string {
	var out strings.Builder
	held := func(processor, key string, settings ...string) {
		name := fmt.Sprint("$meta.text_", s.temporary())
		s.add(processor, append([]string{key, name}, settings...)...)
		out.WriteString(opening + name + closing)
	}
	for text != "" {
		at := sprintf.FindStringIndex(text)
		if at == nil {
			at = []int{len(text), len(text)}
		}
		plain, found := text[:at[0]], text[at[0]:at[1]]
		if strings.Contains(plain+opening[:min(len(found), 1)], "{{") || opening == "{" && strings.ContainsAny(plain, "{}") {
			held("set", "field", "expr", m.Quote(s.Now(plain)))
		} else {
			out.WriteString(plain)
		}
		inner := strings.Trim(found, "%{}")
		layout, timed := strings.CutPrefix(inner, "+")
		switch text = text[at[1]:]; {
		case found == "":
		case !timed && !strings.HasPrefix(found, "%{{"):
			if f := reference(inner); opening == "{" && strings.Contains(inner, ":") {
				held("set", "field", "copy_from", f.path())
			} else {
				out.WriteString(opening + f.path() + closing)
			}
		case opening == "{" && strftime(layout) != "":
			out.WriteString("{@timestamp:" + strftime(layout) + "}")
		case layout == "%s":
			held("date", "target_field", "field", "@timestamp", "formats", "ISO8601", "output_format", "epoch_second")
		default:
			held("date", "target_field", "field", "@timestamp", "formats", "ISO8601", "output_format", respell(layout, writtenLetters))
		}
	}
	return out.String()
}
