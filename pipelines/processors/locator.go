package processors

import (
	"fmt"
	"strings"

	"github.com/datastream-director/datastream/pipelines/document"
	"github.com/datastream-director/datastream/pipelines/item"
)

// locator is a field whose name may hold placeholders.
type locator struct {
	// field is the whole field, or else the part before the first placeholder. A record can thus choose a name,
	// but never a part of the record that the config did not name.
	field item.Field
	rest  *snippet
}

// locate returns a field that the step writes.
func (b *builder) locate(key, name string) locator {
	fixed, _, dynamic := strings.Cut(name, "{{")
	if !dynamic {
		return locator{field: b.target(key, name)}
	}
	prefix, start := "$doc", strings.LastIndexByte(fixed, '.')+1
	if start > 0 {
		prefix = name[:start-1]
	}
	rest := b.snippet(key, name)
	rest.texts[0] = rest.texts[0][start:]
	return locator{b.target(key, prefix).Named(name), &rest}
}

func (l *locator) find(it *item.Item) (item.Field, error) {
	if l.rest == nil {
		return l.field, nil
	}
	return within(it, l.field, l.rest.render(it))
}

// within returns the field at a path that comes from a record.
func within(it *item.Item, parent item.Field, path string) (item.Field, error) {
	const longest = 1 << 10
	if path == "" || path[0] == '.' || path[len(path)-1] == '.' || len(path) > longest {
		return parent, fmt.Errorf("a name for %q has an empty part or is over 1 KiB; test the record in an if, or add on_failure", parent)
	}
	// Each dot may be part of a key or stand between two, and each way is tried.
	return parent.Within(path), it.Arena().Spend(len(path) * strings.Count(path, "."))
}

// supplier returns a value that is in use nowhere else.
type supplier func(*item.Item) (value, error)

// literal supplies a value from the config, with the placeholders in its texts and names filled.
func (b *builder) literal(key string, v value) supplier {
	switch {
	case !hasPlaceholder(v.Text()):
		return func(*item.Item) (value, error) { return v, nil }
	case !v.IsContainer():
		text := b.snippet(key, v.Text())
		return func(it *item.Item) (value, error) { return document.Text(text.render(it)), nil }
	}
	var names []snippet
	var members []supplier
	for name, member := range v.Members {
		names, members = append(names, b.snippet(key, name)), append(members, b.literal(key, member))
	}
	return func(it *item.Item) (value, error) {
		filled := emptyLike(it.Arena(), v)
		for i, supply := range members {
			member, err := supply(it)
			switch {
			case err != nil:
				return value{}, err
			case v.Kind() == document.Array:
				filled.Add(member)
			default:
				filled.Put(names[i].render(it), member)
			}
		}
		return filled, nil
	}
}
