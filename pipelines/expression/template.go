package expression

import (
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/ncruces/go-strftime"

	"github.com/datastream-director/datastream/pipelines/document"
	"github.com/datastream-director/datastream/pipelines/item"
	"github.com/datastream-director/datastream/plugins/rawbson"
	"github.com/datastream-director/datastream/plugins/settings"
)

// Template is text with placeholders, {path} or {path:%Y.%m.%d}. It is safe for concurrent use.
type Template struct {
	placeholders []placeholder
	tail         string
	reads        item.Reads
	fallback     *string
}

type placeholder struct {
	before string
	field  item.Field
	layout string // of strftime, if the value is a time
}

// MissingFieldError reports a placeholder whose value is absent, null, empty text, an object or an array, or is
// not a time where one is needed.
type MissingFieldError struct{ Path string }

func (e *MissingFieldError) Error() string {
	return fmt.Sprintf("field %q has no value that a template can use; set one in a pipeline, or drop such records", e.Path)
}

// CompileTemplate returns a template, which lacks the placeholders that have problems.
func CompileTemplate(source string, scope *item.Scope) (*Template, settings.Problems) {
	t := new(Template)
	var problems settings.Problems
	fault := func(at int, message string) {
		problems = append(problems, settings.Problem{Message: message, Offset: utf8.RuneCountInString(source[:at])})
	}
	for at := 0; at < len(source); {
		open := nextBrace(source, at)
		if t.tail += source[at:open]; open == len(source) {
			break
		}
		end := nextBrace(source, open+1)
		switch at = open + 1; {
		case source[open] == '}':
			fault(open, `"}" has no "{" before it; write a placeholder like {field}`)
		case end == len(source) || source[end] == '{':
			fault(open, `"{" has no "}" after it; write a placeholder like {field}`)
		default:
			if err := t.add(source[at:end], scope); err != nil {
				fault(open, err.Error())
			}
			at = end + 1
		}
	}
	return t, problems
}

func nextBrace(source string, from int) int {
	if i := strings.IndexAny(source[from:], "{}"); i >= 0 {
		return from + i
	}
	return len(source)
}

func (t *Template) add(inner string, scope *item.Scope) error {
	name, layout, timed := strings.Cut(inner, ":")
	if name = strings.TrimSpace(name); name == "" {
		return fmt.Errorf("{%s} names no field; write a placeholder like {field}", inner)
	}
	if timed && !strings.Contains(layout, "%") {
		return fmt.Errorf("%q is not a time format; write it like {%s:%%Y.%%m.%%d}", layout, name)
	}
	field, err := item.ParseField(name)
	if err != nil {
		return err
	}
	t.placeholders, t.tail = append(t.placeholders, placeholder{t.tail, field, layout}), ""
	t.reads |= scope.Reads(field)
	return nil
}

// WithDefault returns a template in which text stands in for missing values.
func (t *Template) WithDefault(text string) *Template {
	lenient := *t
	lenient.fallback = &text
	return &lenient
}

// Reads returns the parts of a record on which the text depends.
func (t *Template) Reads() item.Reads { return t.reads }

// Append appends the text for an item. On an error, a *MissingFieldError, it returns dst as it was.
func (t *Template) Append(dst []byte, it *item.Item) ([]byte, error) {
	out := dst
	for i := range t.placeholders {
		p, ok := &t.placeholders[i], false
		if out, ok = p.append(append(out, p.before...), it); ok {
			continue
		}
		if t.fallback == nil {
			return dst, &MissingFieldError{p.field.String()}
		}
		out = append(out, *t.fallback...)
	}
	return append(out, t.tail...), nil
}

// Lead returns the start of an item's text, as far as that depends on no other parts of the record than those given.
func (t *Template) Lead(it *item.Item, known item.Reads) string {
	var lead []byte
	for i := range t.placeholders {
		p := &t.placeholders[i]
		if lead = append(lead, p.before...); p.field.Part()&^known != 0 {
			return string(lead)
		}
		lead, _ = p.append(lead, it) // a part that is missing makes no text at all
	}
	return string(lead) + t.tail
}

func (p *placeholder) append(dst []byte, it *item.Item) ([]byte, bool) {
	if part := p.field.Part(); part&(item.ReadsKey|item.ReadsTypedKey) != 0 && p.layout == "" && p.field.Path() == "" {
		return p.field.AppendKey(dst, it), true
	}
	v := p.field.Get(it)
	t, isTime := time.Time{}, false
	if p.layout != "" || v.Kind() == document.Time {
		t, isTime = instant(v)
	}
	switch {
	case v.IsContainer() || !v.IsFinite():
		return dst, false
	case isTime && p.layout != "":
		return strftime.AppendFormat(dst, p.layout, t.UTC()), true
	case p.layout != "" || v.Kind() == document.Time && !isTime:
		return dst, false
	}
	out := v.AppendText(dst)
	return out, len(out) > len(dst)
}

// instant reads a date, RFC 3339 text or epoch milliseconds, in a year of four digits.
func instant(v value) (time.Time, bool) {
	t, ok := v.Time()
	if v.Kind() == document.Number {
		const exactInFloat = 1 << 53
		millis := v.Float()
		t, ok = time.UnixMilli(int64(millis)), millis > -exactInFloat && millis < exactInFloat
	}
	return t, ok && rawbson.DateHasText(t.UnixMilli())
}
