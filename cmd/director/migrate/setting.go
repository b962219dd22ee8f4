package migrate

import (
	"slices"
	"strconv"
	"strings"
)

// Kind is the shape of a setting.
type Kind int

// The kinds. Text is any single value.
const (
	Text Kind = iota
	List
	Table
)

// Setting is a value in a tool's config. A nil one is unset, and reads as empty.
//
// As the tools do, it takes a number or a switch in quotes, and one value in place of a list.
type Setting struct {
	Place
	Kind Kind
	// Key is its name within its table.
	Key string
	// Value is that of a Text. It may hold variables.
	Value string
	// Bare says that Value was written without quotes.
	Bare bool
	// Reference, if set, is how a config can get Value without showing it.
	Reference string
	// Children are the items of a List, or the members of a Table.
	Children []*Setting

	im   *Import
	read bool
}

// Setting returns a new setting.
func (im *Import) Setting(at Place, kind Kind, key string) *Setting {
	return &Setting{Place: at, Kind: kind, Key: key, im: im}
}

// Add appends a child, and returns it.
func (s *Setting) Add(child *Setting) *Setting {
	s.Children = append(s.Children, child)
	return child
}

// Peek returns a table's member, without counting it as read.
func (s *Setting) Peek(key string) *Setting {
	if s == nil || s.Kind != Table {
		return nil
	}
	for _, member := range slices.Backward(s.Children) {
		if strings.EqualFold(member.Key, key) {
			return member
		}
	}
	return nil
}

// Get returns the setting at a dotted path, which then counts as carried over.
func (s *Setting) Get(path string) *Setting {
	for key := range strings.SplitSeq(path, ".") {
		if s = s.expect(Table, "a table").Peek(key); s != nil {
			s.read = true
		}
	}
	return s
}

// Put replaces the setting at a dotted path.
func (s *Setting) Put(path string, value *Setting) {
	key, rest, nested := strings.Cut(path, ".")
	old := s.Peek(key)
	switch {
	case !nested:
		value.Key = key
		s.Children = append(slices.DeleteFunc(s.Children, func(member *Setting) bool { return member == old }), value)
	case old == nil:
		s.Add(s.im.Setting(value.Place, Table, key)).Put(rest, value)
	default:
		old.Put(rest, value)
	}
}

func (s *Setting) expect(kind Kind, what string) *Setting {
	if s != nil && s.Kind != kind {
		s.refuse(what)
		return nil
	}
	return s
}

func (s *Setting) refuse(what string) { s.im.Fault(s.Place, "%s must be %s; correct it", s.Key, what) }

// Items returns the items of a list, or else the setting alone.
func (s *Setting) Items() []*Setting {
	switch {
	case s == nil:
		return nil
	case s.Kind == List:
		return s.Children
	}
	return []*Setting{s}
}

// Empty reports whether the setting is unset, off, zero or holds nothing.
func (s *Setting) Empty() bool {
	return s == nil || len(s.Children) == 0 && (s.Value == "" || s.Value == "false" || s.Bare && s.Value == "0")
}

// Written returns the text with its variables, for a value that is only passed on.
func (s *Setting) Written() string {
	if s = s.expect(Text, "a single value"); s == nil {
		return ""
	}
	if unspellable.MatchString(s.Value) {
		return s.Text()
	}
	return s.Value
}

// Text returns the text as the environment makes it now, for a value on which the conversion depends.
func (s *Setting) Text() string {
	if s = s.expect(Text, "a single value"); s == nil {
		return ""
	}
	text, unset := s.im.resolve(s.Value)
	if unset != "" {
		s.Gap("depends on the variable %s, which is not set; set it, and import again", unset)
	}
	return text
}

// Texts is Text for each item.
func (s *Setting) Texts() (texts []string) {
	for _, item := range s.Items() {
		texts = append(texts, item.Text())
	}
	return texts
}

// Bool returns a switch, or its default.
func (s *Setting) Bool(unset bool) bool {
	text := s.Text()
	on, err := strconv.ParseBool(text)
	if text == "" {
		return unset
	} else if err != nil {
		s.refuse("true or false")
	}
	return on
}

// Int returns a whole number.
func (s *Setting) Int() int64 {
	text := s.Text()
	n, err := strconv.ParseInt(text, 10, 64)
	if text != "" && err != nil {
		s.refuse("a whole number")
	}
	return n
}

// Gap reports that the setting is not carried over. The message follows its name.
func (s *Setting) Gap(format string, args ...any) {
	s.im.Gap(s.Place, "%s "+format, append([]any{s.Key}, args...)...)
}

// Note adds a comment on the setting. The message follows its name.
func (s *Setting) Note(format string, args ...any) {
	s.im.Note(s.Place, "%s "+format, append([]any{s.Key}, args...)...)
}

// A Form writes a setting for director. It gives nil for one that asks for the default.
type Form func(*Setting) *Node

// AsText is the form of text that is passed on.
func AsText(s *Setting) *Node {
	if s.Written() == "" {
		return nil
	}
	return String(s.Written()).From(s)
}

// AsTexts is the form of a list of texts.
func AsTexts(s *Setting) *Node {
	if len(s.Items()) == 0 {
		return nil
	}
	list := Sequence().From(s)
	for _, item := range s.Items() {
		list.Append(String(item.Written()))
	}
	return list
}

// AsBool is the form of a switch.
func AsBool(s *Setting) *Node {
	if s == nil || variableInText.MatchString(s.Value) {
		return AsText(s)
	}
	return Bool(s.Bool(false)).From(s)
}

// AsInt is the form of a whole number.
func AsInt(s *Setting) *Node {
	if s == nil || variableInText.MatchString(s.Value) {
		return AsText(s)
	}
	return Int(s.Int()).From(s)
}

// AsLimit is the form of a number that asks for the default unless it is positive.
func AsLimit(s *Setting) *Node {
	if s != nil && !variableInText.MatchString(s.Value) && s.Int() <= 0 {
		return nil
	}
	return AsInt(s)
}
