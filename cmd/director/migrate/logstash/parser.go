package logstash

import (
	m "github.com/datastream-director/datastream/cmd/director/migrate"
)

// statement is a plugin, or else the branches of an if.
type statement struct {
	// plugin is a table of settings, under the plugin's name.
	plugin   *m.Setting
	branches []branch
}

type branch struct {
	// origin names the branch in messages.
	origin *m.Setting
	// condition is an expression. It is empty for an else.
	condition string
	// untranslated says why the condition cannot be used.
	untranslated error
	body         []statement
}

// parser reads the grammar of a Logstash pipeline.
type parser struct {
	scanner
	untranslated error // of the condition that is being read
}

// parse returns the statements of the sections input, filter and output.
func parse(im *m.Import, text string) (map[string][]statement, error) {
	p, sections := &parser{scanner: scanner{Import: im, rest: text, line: 1}}, map[string][]statement{}
	for p.advance(""); p.rest != ""; {
		name := word.FindString(p.rest)
		if name != "input" && name != "filter" && name != "output" {
			p.expected("input, filter or output")
			break
		}
		p.advance(name)
		sections[name] = append(sections[name], p.block()...)
	}
	return sections, p.err
}

func (p *parser) block() (statements []statement) {
	defer p.nest()()
	for p.expect("{"); p.more("}"); {
		at := p.place()
		if p.takeText("if") {
			statements = append(statements, statement{branches: p.branches(at)})
		} else if name := p.take(word); name != "" {
			statements = append(statements, statement{plugin: p.table(p.Setting(at, m.Table, name))})
		} else {
			p.expected("a plugin's name")
		}
	}
	return statements
}

func (p *parser) branches(at m.Place) (branches []branch) {
	for conditional := true; ; conditional = p.takeText("if") {
		b := branch{origin: p.Setting(at, m.Text, "this branch")}
		if p.untranslated = nil; conditional {
			b.condition, b.untranslated = p.condition(), p.untranslated
		}
		b.body = p.block()
		if branches, at = append(branches, b), p.place(); !conditional || !p.takeText("else") {
			return branches
		}
	}
}

// table reads settings between braces. Those of one name are joined, as Logstash does with lists and hashes.
func (p *parser) table(table *m.Setting) *m.Setting {
	defer p.nest()()
	members := map[string]*m.Setting{}
	for p.expect("{"); p.more("}"); {
		at, key := p.place(), ""
		if name := p.scalar("a key"); name != nil {
			key = name.Text()
		} else if key = p.take(word); key == "" {
			p.expected("a setting's name")
		}
		p.expect("=>")
		value := p.value(key)
		switch earlier := members[key]; {
		case earlier == nil:
			value.Place, members[key] = at, table.Add(value)
		case earlier.Kind == value.Kind && value.Kind != m.Text:
			earlier.Children = append(earlier.Children, value.Children...)
		case earlier.Kind == m.List:
			earlier.Add(value)
		default:
			first := *earlier
			earlier.Kind, earlier.Value, earlier.Children = m.List, "", append([]*m.Setting{&first}, value.Items()...)
		}
	}
	return table
}

// value gives a plugin within a plugin, which is a codec, as a table with its name as Value.
func (p *parser) value(key string) *m.Setting {
	if v := p.scalar(key); v != nil {
		return v
	}
	v := p.Setting(p.place(), m.Text, key)
	if p.takeText("[") {
		defer p.nest()()
		for v.Kind = m.List; p.more("]"); p.takeText(",") {
			v.Add(p.value(key))
		}
		return v
	}
	switch v.Value, v.Bare = p.take(word), true; {
	case len(p.rest) > 0 && p.rest[0] == '{':
		v.Kind = m.Table
		p.table(v)
	case v.Value == "":
		p.expected("a value")
	}
	return v
}
