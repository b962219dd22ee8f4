package document

import (
	"errors"
	"fmt"
	"strings"
)

// Path names a value by dotted steps. A step may be the number of an array item, and a run of steps also finds a
// key that itself holds dots. Where both exist, the nested field wins. The empty path is the value itself.
type Path string

// Get returns the value at the path.
func (p Path) Get(v Value) Value {
	if p == "" {
		return v
	}
	return lookup(v, string(p))
}

func lookup(v Value, path string) Value {
	for end := 0; v.IsContainer(); end++ {
		dot := strings.IndexByte(path[end:], '.')
		if dot < 0 {
			return v.Field(path)
		}
		end += dot
		if found := lookup(v.Field(path[:end]), path[end+1:]); found.Exists() {
			return found
		}
	}
	return Value{}
}

// firstKey returns the length of the key in v through which the path leads: the one that reaches a value, or
// else the shortest that names a container, or else the first step.
func firstKey(v Value, path string) int {
	first, container := strings.IndexByte(path, '.'), -1
	if first < 0 {
		return len(path)
	}
	if !hasLongerKey(v, path, first) {
		return first
	}
	for end := first; end < len(path); end++ {
		if path[end] != '.' {
			continue
		}
		child := v.Field(path[:end])
		if lookup(child, path[end+1:]).Exists() {
			return end
		}
		if container < 0 && child.IsContainer() {
			container = end
		}
	}
	if v.Field(path).Exists() {
		return len(path)
	}
	return max(first, container)
}

// hasLongerKey reports whether v has a key that spells more of the path than its first step. Few have, and finding
// that out is quicker than following the path.
func hasLongerKey(v Value, path string, first int) bool {
	for end := first + 1; end <= len(path); end++ {
		if (end == len(path) || path[end] == '.') && v.Field(path[:end]).Exists() {
			return true
		}
	}
	return false
}

// Set writes a value, which must not be in use elsewhere, and makes the objects that lead to it.
func (p Path) Set(a *Arena, root *Value, value Value) error {
	place, err := p.Place(a, root)
	if err == nil {
		*place = value.orNil()
	}
	return err
}

// Place returns where the value at the path is kept, until the next edit. If that is Missing, the caller fills it.
func (p Path) Place(a *Arena, root *Value) (*Value, error) {
	if p == "" {
		return root, nil
	}
	if len(p) > MaxDepth && strings.Count(string(p), ".") >= MaxDepth {
		return nil, ErrTooDeep
	}
	for place, path := root, string(p); ; {
		switch {
		case !place.Exists():
			*place = a.Object()
		case !place.IsContainer():
			return nil, fmt.Errorf("it lies within %s, which cannot hold fields; remove or rename that first", place.kind)
		}
		*place = a.Open(*place)
		end := firstKey(*place, path)
		if c := place.container(); place.kind == Object {
			place = c.slot(path[:end])
		} else if i := position(path[:end]); i >= 0 && i < len(c.members) {
			place = &c.members[i].value
		} else {
			return nil, errors.New("it lies within an array that has no such item; use foreach or append")
		}
		if end == len(path) {
			return place, nil
		}
		path = path[end+1:]
	}
}

// Remove takes out the value at the path and returns it.
func (p Path) Remove(a *Arena, root *Value) Value {
	if !root.IsContainer() {
		return Value{}
	}
	path := string(p)
	*root = a.Open(*root)
	end := firstKey(*root, path)
	if end == len(path) {
		return root.Take(path)
	}
	c, i := root.container(), position(path[:end])
	if root.kind == Object {
		i = c.isolate(path[:end])
	}
	if i < 0 || i >= len(c.members) || !lookup(c.members[i].value, path[end+1:]).Exists() {
		return Value{}
	}
	return Path(path[end+1:]).Remove(a, &c.members[i].value)
}
