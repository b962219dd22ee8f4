package processors

import (
	"strings"

	"github.com/datastream-director/datastream/pipelines/document"
	"github.com/datastream-director/datastream/plugins/settings"
)

// descend accounts for a walk over a container that lies at some depth.
func descend(arena *document.Arena, container value, depth int) error {
	if depth >= document.MaxDepth {
		return document.ErrTooDeep
	}
	return arena.Spend(container.Size() / 4) // reading is cheaper than making
}

// mapMembers returns a new container of what convert makes of each member, without those for which it returns
// Missing. Convert also sees the container so far. Any other value comes back as it is.
func mapMembers(arena *document.Arena, v value, depth int, convert func(sofar value, name string, member value) (value, error)) (value, error) {
	if !v.IsContainer() {
		return v, nil
	}
	if err := descend(arena, v, depth); err != nil {
		return value{}, err
	}
	result := emptyLike(arena, v)
	for name, member := range v.Members {
		converted, err := convert(result, name, member)
		switch {
		case err != nil:
			return value{}, err
		case !converted.Exists():
			continue
		case v.Kind() == document.Array:
			result.Add(converted)
		default:
			result.Put(name, converted)
		}
		if err := arena.Spend(itemCost); err != nil {
			return value{}, err
		}
	}
	return result, nil
}

func emptyLike(arena *document.Arena, container value) value {
	if container.Kind() == document.Array {
		return arena.Array()
	}
	return arena.Object()
}

// selection is a set of paths in the document, as a tree of their steps. Unlike a single path, it reaches into
// every item of an array, and to both a nested field and a key with dots.
type selection struct {
	steps map[string]*selection
	whole bool // a path ends here
	index int  // of that path
}

func (b *builder) selection(key string, names []string) *selection {
	root := new(selection)
	for i, name := range names {
		field := b.source(settings.Item(key, i), name)
		if !field.InBody() || field.Path() == "" {
			b.refuse(settings.Item(key, i), "%s is not a field of the document; name one like customer.email", name)
		}
		node := root
		for step := range strings.SplitSeq(string(field.Path()), ".") {
			if node.steps == nil {
				node.steps = map[string]*selection{}
			}
			if node.steps[step] == nil {
				node.steps[step] = new(selection)
			}
			node = node.steps[step]
		}
		node.whole, node.index = true, i
	}
	return root
}

// inside returns what is selected within a member of a container, or nil.
func (s *selection) inside(container value, name string) *selection {
	if container.Kind() == document.Array {
		return s
	}
	for step := range strings.SplitSeq(name, ".") {
		if s == nil || s.whole {
			break
		}
		s = s.steps[step]
	}
	return s
}
