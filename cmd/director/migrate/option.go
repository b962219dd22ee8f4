package migrate

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/datastream-director/datastream/plugins/settings"
)

// Option is one of a tool's options, and what becomes of it. The conversion, its comments and the manual's tables
// all come from this.
type Option struct {
	// Name is the dotted path of its setting. It answers for all below it, unless that has options of its own.
	Name string
	// Variable is the variable of the environment that can set it, if any.
	Variable string

	fate  fate
	here  string // a sentence in Markdown, without its full stop
	owner Owner
	key   string
	form  Form
}

type fate int

const (
	converted fate = iota
	needless
	lost
)

// Owner is the part of a config that takes a setting, as the manual calls it.
type Owner string

// The owners.
const (
	OfInput    Owner = "The input's "
	OfTarget   Owner = "The target's "
	OfStep     Owner = "The step's "
	OfDirector Owner = "Under `director`, "
)

// Copied declares an option that has a key of its own here. Options.Copy converts it.
func Copied(name string, owner Owner, key string, form Form) Option {
	return Option{Name: name, here: fmt.Sprintf("%s`%s`", owner, key), owner: owner, key: key, form: form}
}

// Converted declares an option that the tool's importer reads.
func Converted(name, here string) Option { return Option{Name: name, here: here} }

// Needless declares an option that director has no use for, or has a flag for. It becomes a comment.
func Needless(name, reason string) Option { return Option{Name: name, fate: needless, here: reason} }

// Lost declares an option that cannot be carried over, unless it is off.
func Lost(name, remedy string) Option { return Option{Name: name, fate: lost, here: remedy} }

// Each declares several options alike.
func Each(declare func(name, here string) Option, here string, names ...string) (options []Option) {
	for _, name := range names {
		options = append(options, declare(name, here))
	}
	return options
}

// Or returns the option with the variable that can set it.
func (o Option) Or(variable string) Option {
	o.Variable = variable
	return o
}

// Section is the options under one heading of the manual.
type Section struct {
	Title string
	// Prefix goes before the name of each option.
	Prefix  string
	Options []Option
}

// Options is all that a tool can be told.
type Options []Section

// All returns the options under their full names.
func (sections Options) All(yield func(Option) bool) {
	for _, section := range sections {
		for _, o := range section.Options {
			if o.Name = settings.Join(section.Prefix, o.Name); !yield(o) {
				return
			}
		}
	}
}

// Copy writes an owner's copied options from a table, whose own name is prefix.
func (sections Options) Copy(from *Setting, prefix string, owner Owner, into *Node) *Node {
	for o := range sections.All {
		if path, within := below(o.Name, prefix); within && o.owner == owner {
			into.Set(o.key, o.form(from.Get(path)))
		}
	}
	return into
}

func below(name, prefix string) (string, bool) {
	if prefix == "" {
		return name, true
	}
	return strings.CutPrefix(name, prefix+".")
}

// Audit reports each setting in a table that the conversion has not carried over. The table's options are
// those below any of the prefixes.
func (sections Options) Audit(table *Setting, prefixes ...string) {
	direct, nested := map[string]Option{}, map[string][]string{} // by key
	for o := range sections.All {
		for _, prefix := range prefixes {
			path, within := below(o.Name, prefix)
			if key, _, deeper := strings.Cut(path, "."); within && deeper {
				nested[key] = []string{settings.Join(prefix, key)}
			} else if within {
				direct[key] = o
			}
		}
	}
	keys := slices.Concat(slices.Sorted(maps.Keys(direct)), slices.Sorted(maps.Keys(nested)))
	for _, item := range table.Items() {
		if item.expect(Table, "a table") == nil {
			continue
		}
		seen := make([]bool, len(keys))
		for _, s := range slices.Backward(item.Children) {
			i := slices.IndexFunc(keys, func(key string) bool { return strings.EqualFold(key, s.Key) })
			switch {
			case i < 0:
				s.Gap("is not an option that import knows; %s", settings.Suggest(s.Key, keys))
			case nested[keys[i]] != nil:
				sections.Audit(s, nested[keys[i]]...)
			case seen[i]:
				s.Gap("is set again further down, and only that is carried over; join the two")
			default:
				seen[i] = true
				direct[keys[i]].audit(s)
			}
		}
	}
}

func (o Option) audit(s *Setting) {
	switch here := strings.ReplaceAll(o.here, "`", ""); {
	case o.fate == needless:
		s.Note("needs no setting. %s.", here)
	case s.read:
	case o.fate == lost && !s.Empty():
		s.Gap("is not carried over. %s.", here)
	default:
		s.Note("has no effect as it is set.")
	}
}

// Markdown returns the manual's tables.
func (sections Options) Markdown() string {
	var page strings.Builder
	for _, section := range sections {
		fmt.Fprintf(&page, "\n### %s\n\n| Option | Here |\n|---|---|\n", section.Title)
		for i, o := range section.Options {
			fmt.Fprintf(&page, "%s`%s`", Either(i > 0 && section.Options[i-1].here == o.here, ", ", "| "), o.Name)
			if o.Variable != "" {
				fmt.Fprintf(&page, " (`%s`)", o.Variable)
			}
			if i+1 == len(section.Options) || section.Options[i+1].here != o.here {
				fmt.Fprintf(&page, " | %s%s |\n", [...]string{needless: "*No setting.* ", lost: "**Not carried over.** "}[o.fate], o.here)
			}
		}
	}
	return page.String()
}
