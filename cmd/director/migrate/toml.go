package migrate

import (
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"
)

// ParseTOML returns the settings in a file's text. That may hold variables, which the tools replace before they parse.
// If a template has made the text, numbers tells the line of the file that each of its own comes from.
func (im *Import) ParseTOML(file, text string, numbers ...int) (*Setting, error) {
	text, lines, err := im.placeVariables(file, text, numbers)
	if err != nil {
		return nil, err
	}
	r := &tomlReader{im: im, file: file, lines: lines, members: map[member]*Setting{}}
	root := im.Setting(Place{Source: file}, Table, "the file")
	r.parser.Reset([]byte(text))
	for table := root; r.parser.NextExpression() && r.err == nil; {
		switch e := r.parser.Expression(); e.Kind {
		case unstable.KeyValue:
			r.keyValue(table, e, 0)
		case unstable.Table:
			table = r.descend(root, e, Table, 0)
		case unstable.ArrayTable:
			list := r.descend(root, e, List, 0)
			table = list.Add(im.Setting(r.place(e.Child()), Table, list.Key))
		}
	}
	if r.err != nil {
		return nil, r.err
	}
	// The parser gives places, and the decoder knows the rules, such as that no key is set twice.
	if err := toml.Unmarshal([]byte(text), new(map[string]any)); err != nil {
		at, remedy := root.Place, "correct it"
		if fault, ok := errors.AsType[*toml.DecodeError](err); ok {
			row, _ := fault.Position()
			l := lines[min(row, len(lines))-1]
			if faulty, _, _ := strings.Cut(text[l.offset:], "\n"); strings.ContainsAny(faulty, "\u00a0“”‘’`") {
				remedy = CopiedRemedy
			}
			at.Line = l.written
		}
		return nil, at.Errorf("this is not valid TOML (%s); %s", strings.TrimPrefix(err.Error(), "toml: "), remedy)
	}
	return root, nil
}

// line is a line of the text that is parsed, and its number in the file.
type line struct{ offset, written int }

var (
	// tomlToken finds strings and comments, and the variables outside them.
	tomlToken = regexp.MustCompile(`(?s:'''.*?(?:'''|$)|"""(?:\\.|.)*?(?:"""|$))|'[^'\n]*'?|"(?:\\.|[^"\\\n])*"?|#.*|` + variableInText.String())
	// syntactic finds what a value cannot hold if it is to mean the same before and after parsing.
	syntactic = regexp.MustCompile(`['"\\\n]|^\s*[\[{]`)
)

// placeVariables keeps each variable that is a value or lies within one, and fills in those that make up syntax.
func (im *Import) placeVariables(file, text string, numbers []int) (string, []line, error) {
	var out strings.Builder
	passed := 0
	written := func() int {
		if passed < len(numbers) {
			return numbers[passed]
		}
		return passed + 1
	}
	lines := []line{{0, written()}}
	write := func(part string, step int) {
		for piece := range strings.Lines(part) {
			if out.WriteString(piece); strings.HasSuffix(piece, "\n") {
				passed += step
				lines = append(lines, line{out.Len(), written()})
			}
		}
	}
	tokens, done := tomlToken.FindAllStringIndex(text, -1), 0
	for _, at := range variableInText.FindAllStringIndex(text, -1) {
		write(text[done:at[0]], 1)
		for len(tokens) > 1 && tokens[0][1] <= at[0] {
			tokens = tokens[1:]
		}
		variable, bare := text[at[0]:at[1]], tokens[0][0] == at[0]
		switch value, unset := im.resolve(variable); {
		case text[tokens[0][0]] == '#':
		case syntactic.MatchString(value):
			write(value, 0)
		case !bare:
			write(variable, 0)
		case strings.HasSuffix(strings.TrimRight(text[done:at[0]], " \t"), "="):
			write("'"+variable+"'", 0)
		case unset != "":
			return "", nil, Place{file, written()}.Errorf("the variable %s is not set; set it, and import again", unset)
		default:
			write(value, 0)
		}
		if done = at[1]; out.Len() > 4*maxFileBytes {
			return "", nil, Place{file, written()}.Errorf("the variables make the file larger than %d MiB; shorten them", 4*maxFileBytes>>20)
		}
	}
	write(text[done:], 1)
	return out.String(), lines, nil
}

type member struct {
	table *Setting
	key   string
}

type tomlReader struct {
	im      *Import
	file    string
	lines   []line
	parser  unstable.Parser
	members map[member]*Setting
	err     error
}

func (r *tomlReader) place(key *unstable.Node) Place {
	next, _ := slices.BinarySearchFunc(r.lines, int(key.Raw.Offset)+1, func(l line, offset int) int { return l.offset - offset })
	return Place{r.file, r.lines[next-1].written}
}

// descend follows a dotted key, and makes what is missing. Its last part is of the given kind.
func (r *tomlReader) descend(s *Setting, e *unstable.Node, kind Kind, depth int) *Setting {
	for keys := e.Key(); keys.Next() && r.within(keys.Node(), depth); depth++ {
		if s.Kind == List && len(s.Children) > 0 {
			s = s.Children[len(s.Children)-1]
		}
		m := member{s, string(keys.Node().Data)}
		if r.members[m] == nil {
			if r.members[m] = s.Add(r.im.Setting(r.place(keys.Node()), Table, m.key)); keys.IsLast() {
				r.members[m].Kind = kind
			}
		}
		s = r.members[m]
	}
	return s
}

func (r *tomlReader) within(key *unstable.Node, depth int) bool {
	if depth >= MaxDepth {
		r.tooDeep(r.place(key))
	}
	return r.err == nil
}

func (r *tomlReader) tooDeep(at Place) {
	r.err = at.Errorf("this is nested more than %d levels deep; check that it is the right file", MaxDepth)
}

func (r *tomlReader) keyValue(table *Setting, e *unstable.Node, depth int) {
	r.fill(r.descend(table, e, Text, depth), e.Value(), depth)
}

func (r *tomlReader) fill(s *Setting, value *unstable.Node, depth int) {
	switch children := value.Children(); {
	case depth >= MaxDepth:
		r.tooDeep(s.Place)
	case value.Kind == unstable.Array:
		for s.Kind = List; children.Next(); {
			r.fill(s.Add(r.im.Setting(s.Place, Text, s.Key)), children.Node(), depth+1)
		}
	case value.Kind == unstable.InlineTable:
		for s.Kind = Table; children.Next(); {
			r.keyValue(s, children.Node(), depth+1)
		}
	default:
		s.Value, s.Bare = string(value.Data), value.Kind != unstable.String
		if n, err := strconv.ParseInt(s.Value, 0, 64); err == nil && s.Bare {
			s.Value = strconv.FormatInt(n, 10)
		}
	}
}
