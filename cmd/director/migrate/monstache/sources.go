package monstache

import (
	"cmp"
	"strconv"
	"strings"

	m "github.com/datastream-director/datastream/cmd/director/migrate"
)

const logFolder = "MONSTACHE_LOG_DIR"

// read returns the settings as Monstache takes them: flags beat variables, which beat the file.
func read(im *m.Import, text string, arguments []string) (*m.Setting, error) {
	flags, err := parseFlags(im, arguments)
	if err != nil {
		return nil, err
	}
	var lines []int
	if flags.Get("tpl").Bool(templateAction.MatchString(text)) {
		if text, lines, err = render(im, text); err != nil {
			return nil, err
		}
	}
	file, err := im.ParseTOML(im.File, text, lines...)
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
		if !isUnset(flag) || file.Peek(flag.Key) == nil {
			file.Put(flag.Key, flag)
		}
	}
	return file, nil
}

// isUnset reports whether a flag has its default value, which Monstache cannot tell from no flag at all.
func isUnset(flag *m.Setting) bool {
	if strings.HasPrefix(flag.Key, "dropped-") || strings.HasSuffix(flag.Key, "-validate-pem-file") {
		return flag.Value == "true"
	}
	return flag.Empty() || flag.Value == "0"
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
			if value = "true"; len(arguments) > 1 && isValue(name, arguments[1]) {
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

// isValue reports whether an argument belongs to the flag before it. A secret or a number may start with a dash.
func isValue(flag, argument string) bool {
	_, err := strconv.Atoi(argument)
	return err == nil || !strings.HasPrefix(argument, "-") || strings.HasSuffix(flag, "-password") || strings.HasSuffix(flag, "-key")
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
