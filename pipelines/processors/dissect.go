package processors

import (
	"cmp"
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/datastream-director/datastream/pipelines/document"
	"github.com/datastream-director/datastream/pipelines/item"
)

type dissectSettings struct {
	fieldSettings
	Pattern         string `json:"pattern" required:"true" doc:"The text, with %{field} for each part. %{} and %{?name} skip a part, %{field->} skips repeats of the text after it, %{+field} and %{+field/2} add to a field, and %{*a} names the field that gets %{&a}."`
	AppendSeparator string `json:"append_separator" doc:"The text between parts that are added to one field."`
}

func declareDissect() Declaration {
	return editor(dissectSettings.build, Declaration{
		Name:    "dissect",
		Summary: "Takes fields out of text by the fixed text between them. It is much faster than `grok`.",
		Example: Example{
			`{ field: line, pattern: "[%{level}] %{text}" }`,
			`{"line":"[warn] disk is full"}`,
			`{"line":"[warn] disk is full","level":"warn","text":"disk is full"}`,
		},
		Differences: []string{"A part that starts with a repeat of the text before it is kept, where Elasticsearch makes it empty."},
	})
}

// dissection is a compiled pattern.
type dissection struct {
	prefix  string
	keys    []dissectKey
	outputs []dissectOutput
}

type dissectKey struct {
	modifier, name string
	order          int
	padded         bool
	after          string // the text that ends the part
}

// dissectOutput is one field and the parts that make its value.
type dissectOutput struct {
	name    string
	field   item.Field
	parts   []int
	namedBy int // the part that names the field, or -1
}

func (s dissectSettings) build(b *builder) edit {
	d := parseDissection(b, s.Pattern)
	d.plan(b)
	return s.readText(b, func(it *item.Item, text string) error {
		parts, ok := d.cut(text, make([]string, 0, 32))
		if !ok {
			return inField(s.Field, errors.New("does not match the pattern; correct the pattern, or add on_failure"))
		}
		for _, output := range d.outputs {
			if err := output.write(it, parts, s.AppendSeparator); err != nil {
				return err
			}
		}
		return nil
	})
}

func parseDissection(b *builder, pattern string) *dissection {
	pieces := strings.Split(pattern, "%{")
	d, syntax := &dissection{prefix: pieces[0]}, regexp.MustCompile(`(?s)^([+?*&]?)([^}]*?)(?:/(\d{1,6}))?(->)?\}(.*)$`)
	for i, piece := range pieces[1:] {
		m := syntax.FindStringSubmatch(piece)
		switch {
		case m == nil:
			b.refuse("pattern", "a key is not closed; write it like %%{field}")
		case m[5] == "" && i < len(pieces)-2:
			b.refuse("pattern", "nothing follows the key %q, so its part has no end; put the text between the keys", m[2])
		default:
			order, _ := strconv.Atoi(m[3])
			d.keys = append(d.keys, dissectKey{m[1], m[2], order, m[4] != "", m[5]})
		}
	}
	return d
}

// plan works out which parts go to which field.
func (d *dissection) plan(b *builder) {
	find := func(modifier, name string) int {
		return slices.IndexFunc(d.keys, func(k dissectKey) bool { return k.modifier == modifier && k.name == name })
	}
	for i, key := range d.keys {
		at := slices.IndexFunc(d.outputs, func(o dissectOutput) bool { return o.name == key.name && o.namedBy < 0 })
		switch {
		case key.name == "" || key.modifier == "?":
		case key.modifier == "*" || key.modifier == "&":
			if find("*", key.name) < 0 || find("&", key.name) < 0 {
				b.refuse("pattern", "%%{*%s} and %%{&%[1]s} go together; add the other", key.name)
			} else if key.modifier == "&" {
				d.outputs = append(d.outputs, dissectOutput{key.name, item.BodyField("").Named("%{*" + key.name + "}"), []int{i}, find("*", key.name)})
			}
		case at < 0:
			d.outputs = append(d.outputs, dissectOutput{key.name, b.target("pattern", key.name), []int{i}, -1})
		case find("+", key.name) < 0:
			d.outputs[at].parts[0] = i
		default:
			d.outputs[at].parts = append(d.outputs[at].parts, i)
			slices.SortStableFunc(d.outputs[at].parts, func(x, y int) int { return cmp.Compare(d.keys[x].order, d.keys[y].order) })
		}
	}
	if !slices.ContainsFunc(d.keys, func(k dissectKey) bool { return k.name != "" && k.modifier != "?" }) {
		b.refuse("pattern", "the pattern writes no field; add a key like %%{field}")
	}
}

// cut appends a part for each key.
func (d *dissection) cut(text string, parts []string) ([]string, bool) {
	text, ok := strings.CutPrefix(text, d.prefix)
	if !ok || text == "" {
		return nil, false
	}
	for _, key := range d.keys {
		part := text
		if key.after != "" {
			if part, text, ok = strings.Cut(text, key.after); !ok {
				return nil, false
			}
			for key.padded && strings.HasPrefix(text, key.after) {
				text = text[len(key.after):]
			}
		}
		parts = append(parts, part)
	}
	return parts, true
}

func (o dissectOutput) write(it *item.Item, parts []string, separator string) (err error) {
	field, text := o.field, parts[o.parts[0]]
	if o.namedBy >= 0 {
		if field, err = within(it, field, parts[o.namedBy]); err != nil {
			return err
		}
	}
	for _, i := range o.parts[1:] {
		text = it.Arena().Keep(append(append(append(it.Arena().Scratch(), text...), separator...), parts[i]...))
	}
	return field.Set(it, document.Text(text))
}
