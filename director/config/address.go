package config

import (
	"errors"
	"fmt"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/datastream-director/datastream/pipelines"
	"github.com/datastream-director/datastream/pipelines/item"
	pb "github.com/datastream-director/datastream/plugins/proto"
	"github.com/datastream-director/datastream/plugins/record"
	"github.com/datastream-director/datastream/plugins/settings"
)

// Address holds a target's templates. ID and Routing are nil if it declares none.
type Address struct {
	ID, Routing *pipelines.Template
	// Steered says that a step on the way to this mirror may choose any container, id and routing in place of those.
	Steered bool
	// SortsKeys says that keys such as {a, b} and {b, a} come to one id.
	SortsKeys bool
	names     []name
	suffix    string // of a successor's containers
}

// name is one part of a container's name.
type name struct {
	*pb.Name
	template *pipelines.Template
}

// ErrUnwanted reports a record that lacks a field of its container's name, where the user asked to drop such records.
var ErrUnwanted = errors.New("a field of the name is missing")

func compileAddress(traits *pb.TargetTraits, library *pipelines.Library) (Address, settings.Problems) {
	var problems settings.Problems
	compile := func(t *pb.Template) *pipelines.Template {
		if t.GetText() == "" {
			return nil
		}
		template, found := library.Template(t.Text)
		problems.Nest(t.Field, found)
		return template
	}
	a := Address{ID: compile(traits.GetId()), Routing: compile(traits.GetRouting())}
	a.SortsKeys = a.MergesKeys() && strings.Contains(traits.GetId().GetText(), item.SortedKey)
	for _, n := range traits.GetContainer() {
		if template := compile(n.Template); template != nil {
			if n.OnMissing == pb.Name_ON_MISSING_DEFAULT_VALUE {
				template = template.WithDefault(n.Substitute)
			}
			a.names = append(a.names, name{n, template})
		}
	}
	return a, problems
}

// Reads returns the parts of a record on which its address depends.
func (a *Address) Reads() pipelines.Reads {
	return a.containerReads() | readsOf(a.ID) | readsOf(a.Routing)
}

// MergesKeys reports whether keys such as 7 and "7" come to one id.
func (a *Address) MergesKeys() bool { return readsOf(a.ID)&readsKey == pipelines.ReadsKey }

// Keyed reports whether the id holds the key, so that no two events share one.
func (a *Address) Keyed() bool { return readsOf(a.ID)&readsKey != 0 && !a.Steered }

// Fixed reports whether all records of a namespace go to one container.
func (a *Address) Fixed() bool { return a.containerReads()&^readsOrigin == 0 }

func (a *Address) containerReads() (reads pipelines.Reads) {
	if a.Steered {
		reads = pipelines.ReadsBody
	}
	for _, n := range a.names {
		reads |= n.template.Reads()
	}
	return reads
}

func readsOf(t *pipelines.Template) pipelines.Reads {
	if t == nil {
		return 0
	}
	return t.Reads()
}

// AppendContainer appends the container of an item as the templates spell it, for Clean.
func (a *Address) AppendContainer(dst []byte, it *pipelines.Item) ([]byte, error) {
	for i, n := range a.names {
		if chosen := a.Chosen(item.AddressIndex, it); chosen != "" && i == len(a.names)-1 {
			return append(append(dst, chosen...), partEnd), nil
		}
		var err error
		switch dst, err = n.template.Append(dst, it); {
		case err == nil:
		case n.OnMissing == pb.Name_ON_MISSING_FALLBACK:
			dst = append(dst, n.Substitute...)
		case n.OnMissing == pb.Name_ON_MISSING_DROP:
			return dst, ErrUnwanted
		default:
			return dst, fmt.Errorf("%s: %w", n.Template.Field, err)
		}
		dst = append(dst, partEnd)
	}
	return dst, nil
}

// Chosen returns a part of the address that a step has chosen, or nothing. The text dies with the item.
func (a *Address) Chosen(part item.Field, it *pipelines.Item) string {
	if !a.Steered {
		return ""
	}
	return part.Get(it).Text()
}

// partEnd is a byte that UTF-8 never holds.
const partEnd = 0xFF

// Pattern is AppendContainer for all records of a namespace, with a star for whatever differs between them.
func (a *Address) Pattern(input, namespace string) string {
	it := pipelines.NewWorkspace(input).Begin(&record.Record{Op: record.Drop, Namespace: namespace})
	if spelled, err := a.AppendContainer(nil, it); err == nil && a.Fixed() {
		return string(spelled)
	}
	var spelled []byte
	for _, n := range a.names {
		spelled, _ = n.template.WithDefault("*").Append(spelled, it) // with a default it cannot fail
		spelled = append(spelled, partEnd)
	}
	return string(spelled)
}

// IDLead returns what the ids of all records of a namespace start with. It leaves room for a hash after it.
func (a *Address) IDLead(input, namespace string) string {
	const longest = 128
	if a.ID == nil || a.Steered {
		return ""
	}
	lead := a.ID.Lead(pipelines.NewWorkspace(input).Begin(&record.Record{Op: record.Drop, Namespace: namespace}), readsOrigin)
	return strings.ToValidUTF8(lead[:min(len(lead), longest)], "")
}

// Clean turns what AppendContainer spelled into a name that the target can use.
func (a *Address) Clean(spelled string) string {
	parts := strings.SplitN(strings.TrimSuffix(spelled, string([]byte{partEnd})), string([]byte{partEnd}), len(a.names))
	for i, part := range parts {
		parts[i] = a.names[i].clean(part)
	}
	return strings.Join(parts, ".") + a.suffix
}

func (n name) clean(text string) string {
	if n.Lowercase {
		text = strings.ToLower(text)
	}
	cleaned := strings.Map(func(r rune) rune {
		if strings.ContainsRune(n.Forbidden, r) {
			return '_'
		}
		return r
	}, pb.Text(text))
	if cleaned != "" && strings.IndexByte(n.ForbiddenFirst, cleaned[0]) >= 0 {
		cleaned = "x" + cleaned
	}
	if limit := int(n.MaxBytes); limit > 0 && len(cleaned) > limit {
		suffix := fmt.Sprintf("-%016x", xxh3.HashString(text))
		cleaned = strings.ToValidUTF8(cleaned[:max(limit-len(suffix), 0)], "") + suffix
	}
	return cleaned
}
