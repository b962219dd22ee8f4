package monstache

import (
	"regexp"
	"slices"
	"strings"

	m "github.com/datastream-director/datastream/cmd/director/migrate"
)

// steps returns what every document goes through, in Monstache's order.
func (c *converter) steps() (steps []m.Step) {
	if kept := failing(c.patterns("namespace-drop-regex"), c.patterns("namespace-drop-exclude-regex")); kept != nil {
		steps = append(steps, m.NewStep("drop", "if", `$op == "drop" && (`+strings.Join(kept, " || ")+")"))
	}
	for _, s := range c.scripts("filter") {
		step := s.step().With("mode", m.String("filter"))
		steps = append(steps, step.With("rejected", m.String("keep").Remark("As in Monstache. Remove this to delete a document that stops passing.")))
	}
	for _, s := range c.scripts("script") {
		text, _ := s.text() // lint reports a file that is missing
		c.steered = c.steered || strings.Contains(text, "_meta_monstache")
		steps = append(steps, s.step())
	}
	if c.on("index-oplog-time") {
		steps = append(steps, c.oplogTime()...)
	}
	return steps
}

func (c *converter) oplogTime() []m.Step {
	return []m.Step{
		m.NewStep("set", "field", c.text("oplog-ts-field-name", "oplog_ts"), "copy_from", "$meta.cluster_time"),
		m.NewStep("set", "field", c.text("oplog-date-field-name", "oplog_date"), "expr", formatted(c.text("oplog-date-field-format", "2006/01/02 15:04:05"))),
	}
}

func formatted(layout string) string { return "$time.Format(" + m.Quote(layout) + ")" }

// script is a [[script]], a [[filter]] or a [[pipeline]].
type script struct {
	*m.Setting
	namespace    string
	source, path *m.Setting
}

// scripts returns those of one kind, with the one for all namespaces first.
func (c *converter) scripts(kind string) (all []script) {
	for _, s := range c.file.Get(kind).Items() {
		found := script{s, s.Get("namespace").Text(), s.Get("script"), s.Get("path")}
		if found.source.Empty() == found.path.Empty() {
			c.Fault(s.Place, "%s must have either script or path; give it one of them", kind)
		} else {
			all = append(all, found)
		}
	}
	slices.SortStableFunc(all, func(a, b script) int { return min(len(a.namespace), 1) - min(len(b.namespace), 1) })
	return all
}

func (s script) text() (string, error) {
	if s.path.Empty() {
		return s.source.Text(), nil
	}
	return m.ReadFile(s.path.Text())
}

var trailingSpace = regexp.MustCompile(`(?m)[ \t]+$`)

func (s script) step() m.Step {
	step := m.NewStep("script").With("path", m.AsText(s.path))
	if s.namespace != "" {
		step.Text("if", among([]string{s.namespace}))
	}
	if !s.source.Empty() { // YAML can show it line by line only if none ends in a space
		step.Set("source", m.String(trailingSpace.ReplaceAllString(strings.TrimSpace(s.source.Written()), "")+"\n").From(s.source))
	}
	return step
}
