package monstache

import (
	"cmp"
	"errors"
	"regexp"
	"strconv"
	"strings"
	"text/template"

	m "github.com/datastream-director/datastream/cmd/director/migrate"
)

const logFolder = "MONSTACHE_LOG_DIR"

// read returns the settings as Monstache takes them: flags beat variables, which beat the file.
func read(im *m.Import, text string, arguments []string) (*m.Setting, error) {
	flags, err := parseFlags(im, arguments)
	if err != nil {
		return nil, err
	}
	if flags.Get("tpl").Bool(templateAction.MatchString(text)) {
		if text, err = render(im, text); err != nil {
			return nil, err
		}
	}
	file, err := im.ParseTOML(im.File, text)
	if err != nil {
		return nil, err
	}
	for o := range options().All {
		if s, err := fromEnvironment(im, o, cmp.Or(flags.Get("env-delimiter").Text(), ",")); err != nil {
			return nil, err
		} else if s != nil {
			file.Put(o.Name, s)
		}
	}
	for _, flag := range flags.Children {
		file.Put(flag.Key, flag)
	}
	return file, nil
}

func isList(option string) bool {
	return strings.HasSuffix(option, "-namespaces") || option == "elasticsearch-urls" || option == "workers"
}

// parseFlags needs no list of switches, since Monstache takes nothing but flags.
func parseFlags(im *m.Import, arguments []string) (*m.Setting, error) {
	flags := im.Setting(m.Place{}, m.Table, "")
	for ; len(arguments) > 0; arguments = arguments[1:] {
		name, value, given := strings.Cut(strings.TrimLeft(arguments[0], "-"), "=")
		if !strings.HasPrefix(arguments[0], "-") {
			return nil, m.Place{Source: "the flags"}.Errorf("a value follows no flag; give Monstache's flags after --, as in -- -resume -worker a")
		}
		if !given {
			if value = "true"; len(arguments) > 1 && (!strings.HasPrefix(arguments[1], "-") || isNumber(arguments[1])) {
				value, arguments = arguments[1], arguments[1:]
			}
		}
		s := im.Setting(m.Place{Source: "the flag -" + name}, m.Text, name)
		s.Value = value
		switch list := strings.TrimSuffix(name, "s") + "s"; {
		case name == "f": // which names the file again
		case !isList(list) || name == "worker":
			flags.Put(name, s)
		case flags.Peek(list) == nil:
			flags.Add(im.Setting(s.Place, m.List, list)).Add(s)
		default:
			flags.Peek(list).Add(s)
		}
	}
	return flags, nil
}

func isNumber(text string) bool {
	_, err := strconv.Atoi(text)
	return err == nil
}

// fromEnvironment returns nil if no variable sets the option. A single value stays a variable.
func fromEnvironment(im *m.Import, o m.Option, delimiter string) (*m.Setting, error) {
	s, value := im.Setting(m.Place{Source: o.Variable}, m.Text, o.Name), im.Env[o.Variable]
	s.Value = m.Variable(o.Variable)
	if path := im.Env[o.Variable+"__FILE"]; path != "" && value == "" {
		text, err := m.ReadFile(path)
		if err != nil {
			return nil, err
		}
		value = strings.TrimRight(text, "\n")
		s.Source, s.Value, s.Reference = o.Variable+"__FILE", value, "$file{"+path+"}"
	}
	switch {
	case o.Variable == "" || value == "":
		return nil, nil
	case o.Variable == logFolder:
		s.Value += "/info.log"
	case isList(o.Name) && strings.Contains(value, delimiter):
		s.Kind, s.Value = m.List, ""
		for item := range strings.SplitSeq(value, delimiter) {
			s.Add(im.Setting(s.Place, m.Text, o.Name)).Value = item
		}
	}
	return s, nil
}

var (
	templateAction = regexp.MustCompile(`\{\{-?\s*(?:(?:if|with|range|index|or|printf)\s|\.\w)`)
	// printsVariable finds the actions that only print a variable.
	printsVariable = regexp.MustCompile(`(\{\{-?\s*)(?:index\s+\.\s+"(\w+)"|\.(\w+))(\s*-?\}\})`)
	templateFault  = regexp.MustCompile(`(?s)^template: config:(\d+)(?::\d+)?: (.*)`)
)

// render runs the file as a template over the environment. What it only prints stays a variable.
func render(im *m.Import, text string) (string, error) {
	t := template.New("config").Funcs(template.FuncMap{"variable": m.Variable})
	var out boundedText
	_, err := t.Parse(printsVariable.ReplaceAllString(text, `${1}variable "${2}${3}"${4}`))
	if err == nil {
		err = t.Execute(&out, im.Env)
	}
	if err == nil {
		return out.String(), nil
	}
	at, what := m.Place{Source: im.File}, err.Error()
	if parts := templateFault.FindStringSubmatch(what); parts != nil {
		at.Line, _ = strconv.Atoi(parts[1])
		what = parts[2]
	}
	return "", at.Errorf("this is not a valid template (%s); correct it, or add -- -tpl=false if the file is none", what)
}

type boundedText struct{ strings.Builder }

func (b *boundedText) Write(data []byte) (int, error) {
	if b.Len()+len(data) > 4<<20 {
		return 0, errors.New("it makes more than 4 MiB")
	}
	return b.Builder.Write(data)
}
