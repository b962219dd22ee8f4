package config

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/datastream-director/datastream/plugins/settings"
)

// entry is one item of a section, such as a target, and knows where each of its fields is written.
type entry struct {
	file   *file
	node   *yaml.Node
	places map[string]*yaml.Node
	// faulty holds the fields that have had their say, so that one slip gives one problem.
	faulty map[string]bool
	// passedOver counts those among them whose values are absent and were not asked for.
	passedOver int
	// properties wait until the schema of the entry's type is known.
	properties *yaml.Node
	// certificates are the files that its tls block names.
	certificates []string
	// processors are the plugins' steps in it, or in the pipelines that it lists.
	processors []*Component
	data       json.RawMessage
}

func newEntry(f *file, node *yaml.Node) *entry {
	return &entry{file: f, node: node, places: map[string]*yaml.Node{"": node}, faulty: map[string]bool{}}
}

// decode conforms an entry to the schema of T. Faulty values are left zero.
func decode[T any](l *loader, e *entry, schema *settings.Schema) T {
	var value T
	e.data = l.conform(e, "", e.node, schema)
	_ = json.Unmarshal(e.data, &value) // it has the shape of T
	return value
}

// conform resolves and checks the node at a field of the entry.
func (l *loader) conform(e *entry, at string, node *yaml.Node, schema *settings.Schema) json.RawMessage {
	c := settings.Conformer{Dir: e.file.dir, Visit: func(field string, key, value *yaml.Node, s *settings.Schema) bool {
		field = settings.Join(at, field)
		if e.places[field] == nil || key != nil {
			if e.places[field] = value; key != nil && value.Kind != yaml.ScalarNode {
				e.places[field] = key
			}
		}
		if field == "properties" && at == "" {
			e.properties = value
			return false
		}
		return value.Kind != yaml.ScalarNode || l.resolveField(e, field, value, s)
	}}
	data, problems := c.Conform(node, schema)
	l.report(e, at, problems)
	return data
}

// resolveField reports whether the value can be had.
func (l *loader) resolveField(e *entry, field string, node *yaml.Node, schema *settings.Schema) bool {
	if schema.Type == "array" && schema.Items != nil {
		return true // the one value that stands for the list is visited again, as its item
	}
	written := node.Value
	value, err := l.resolve(written, e.file)
	if err != nil {
		if !l.options.NoSecrets || !errors.Is(err, errAbsent) {
			l.fault(e, field, "%v", err)
		} else {
			e.passedOver++
		}
		// Text gets a stand-in, so that the settings that go with it are judged as if it were there.
		e.faulty[field], node.Value = true, "absent"
		return schema.Type == "string" && schema.Enum == nil
	}
	node.Value = value
	secrets := secretsIn(value, schema)
	l.config.Secrets = append(l.config.Secrets, secrets...)
	isWritten := func(secret string) bool { return strings.Contains(written, secret) }
	if slices.ContainsFunc(secrets, isWritten) && !strings.HasPrefix(field, "records.") && !strings.HasPrefix(field, "expect.") {
		l.warn(e, field, "a secret is written here in plain text; use $secret{name} or ${VARIABLE}")
	}
	if schema.Format == settings.FormatPath && strings.Contains(field, "tls.") && !strings.Contains(value, "\n") {
		e.certificates = append(e.certificates, value)
	}
	return true
}

func (l *loader) fault(e *entry, field, format string, args ...any) {
	l.report(e, "", settings.Problems{{Field: field, Message: fmt.Sprintf(format, args...)}})
}

func (l *loader) warn(e *entry, field, format string, args ...any) {
	l.report(e, "", settings.Problems{{Field: field, Message: fmt.Sprintf(format, args...), Warning: true}})
}

// report places the problems that one check found below a field.
func (l *loader) report(e *entry, at string, problems settings.Problems) {
	var fields []string
	for _, p := range problems {
		field := settings.Join(at, p.Field)
		if e.follows(field) {
			continue
		}
		if !p.Warning {
			fields = append(fields, field)
		}
		line, column := e.locate(field, p.Offset)
		placed := e.file.problem(line, column, "%s", p.Message)
		placed.Warning, placed.Unstartable = p.Warning, l.unstartable[p.Message]
		l.problems = append(l.problems, placed)
	}
	for _, field := range fields {
		e.faulty[field] = true
	}
}

// follows reports whether a problem at field may merely follow from an earlier one: at that field, in one of its
// items, or at the mapping that lacks it.
func (e *entry) follows(field string) bool {
	if e.faulty[field] || e.faulty[e.nearest(field)] {
		return true
	}
	for faulty := range e.faulty {
		if parent(faulty) == field && field != "" && field != "properties" {
			return true
		}
	}
	return false
}

func parent(field string) string { return field[:max(strings.LastIndexByte(field, '.'), 0)] }

// nearest returns the field if it is written, or else the closest one around it that is.
func (e *entry) nearest(field string) string {
	for e.places[field] == nil {
		field = parent(field)
	}
	return field
}

// place returns file:line:column of a field.
func (e *entry) place(field string) string {
	line, column := e.locate(field, 0)
	return Problem{File: e.file.path, Line: line, Column: column}.Place()
}

// locate finds a character of a value in the source, where quotes, escapes and folded lines lie between them.
func (e *entry) locate(field string, offset int) (line, column int) {
	node := e.places[e.nearest(field)]
	value := []rune(node.Value)
	if offset == 0 || node != e.places[field] || len(value) == 0 {
		return node.Line, node.Column
	}
	wanted := []rune(strings.Join(strings.Fields(string(value[:min(offset+1, len(value))])), ""))
	line, column = node.Line, node.Column
	if node.Style&(yaml.LiteralStyle|yaml.FoldedStyle) != 0 {
		line, column = line+1, 1
	} else if node.Style&(yaml.SingleQuotedStyle|yaml.DoubleQuotedStyle) != 0 {
		column++
	}
	for last := min(line+len(value)/2, len(e.file.lines)); line <= last && len(wanted) > 0; line, column = line+1, 1 {
		for source := []rune(e.file.lines[line-1]); column <= len(source); column++ {
			if source[column-1] != wanted[0] {
				continue
			}
			if wanted = wanted[1:]; len(wanted) == 0 {
				return line, column
			}
		}
	}
	return node.Line, node.Column // the text came from a variable
}
