package document

import (
	"slices"
	"strconv"
)

// container is an array or object that is open for editing. An array lists all its items. An object is a table
// of pieces: each is one member, or a run of untouched ones that are copied out as they came.
type container struct {
	members []member
	// index finds the members of an object that has had many edits, and then there are no runs.
	index map[string]int
	// directory finds the members in the runs.
	directory directory
	searches  int
}

// member is removed by making its value Missing, so that positions stay.
type member struct {
	name  string
	value Value
}

// mostPieces is where searching the pieces of an object for each edit would start to cost more than an index.
const mostPieces = 64

func (v Value) container() *container { return v.ref.(*container) }

// Members yields the members of an object in their order, or the items of an array under no useful name.
func (v Value) Members(yield func(string, Value) bool) {
	if v.IsContainer() {
		v.walk(yield)
	}
}

// walk reports whether it reached the end.
func (v Value) walk(yield func(string, Value) bool) bool {
	if v.form == formOpen {
		for _, m := range v.container().members {
			if m.value.kind == run && !m.value.walk(yield) || m.value.kind != run && m.value.Exists() && !yield(m.name, m.value) {
				return false
			}
		}
		return true
	}
	for c := v.cursor(); ; {
		name, m, ok := c.next()
		if !ok {
			return c.rest == ""
		}
		if !yield(name, m) {
			return false
		}
	}
}

// Items yields the items of an array with their positions.
func (v Value) Items(yield func(int, Value) bool) {
	i := 0
	for _, item := range v.Members {
		if !yield(i, item) {
			return
		}
		i++
	}
}

// Len counts the items of an array or the members of an object.
func (v Value) Len() int {
	if v.kind == Array && v.form == formOpen {
		return len(v.container().members)
	}
	n := 0
	for range v.Members {
		n++
	}
	return n
}

// Index returns an item of an array.
func (v Value) Index(i int) Value {
	switch {
	case v.kind != Array || i < 0:
	case v.form != formOpen:
		for at, item := range v.Items {
			if at == i {
				return item
			}
		}
	case i < v.Len():
		return v.container().members[i].value
	}
	return Value{}
}

// Field returns the first member of an object with exactly that name, or the item of an array with that number.
func (v Value) Field(name string) Value {
	switch {
	case v.kind == Array:
		return v.Index(position(name))
	case v.kind != Object:
		return Value{}
	case v.form == formOpen:
		return v.container().get(name)
	}
	c := v.cursor()
	return c.seek(name)
}

// position returns -1 for a name that is not a number.
func position(name string) int {
	if name == "" || name[0] < '0' || name[0] > '9' {
		return -1
	}
	i, err := strconv.Atoi(name)
	if err != nil {
		return -1
	}
	return i
}

func (c *container) get(name string) Value {
	if c.indexed() {
		if i, ok := c.index[name]; ok {
			return c.members[i].value
		}
		return Value{}
	}
	if i := c.edited(name); i >= 0 {
		return c.members[i].value
	}
	_, found, _ := c.directory.find(name, 0)
	return found
}

// indexed counts a search, and makes the index once that is cheaper than going on without.
func (c *container) indexed() bool {
	if c.searches++; c.index == nil && (len(c.members) > mostPieces || c.searches > mostPieces && len(c.directory.entries) > mostPieces) {
		c.buildIndex()
	}
	return c.index != nil
}

// edited returns the position of the piece that is the named member, or -1. No run holds such a name.
func (c *container) edited(name string) int {
	for i := range c.members {
		if m := &c.members[i]; m.name == name && m.value.kind != run {
			return i
		}
	}
	return -1
}

// slot returns the place of a member, until the next call. A new member, or one that was removed, goes last.
func (c *container) slot(name string) *Value {
	i := c.isolate(name)
	if i >= 0 && c.members[i].value.Exists() {
		return &c.members[i].value
	}
	if i >= 0 && c.index == nil {
		c.members = slices.Delete(c.members, i, i+1)
	} else if c.index != nil {
		c.index[name] = len(c.members)
	}
	c.members = append(c.members, member{name: name})
	return &c.members[len(c.members)-1].value
}

// isolate makes a member a piece of its own and returns its position, or -1. Later members with the same name
// are removed, or they would outlive the removal or masking of the first.
func (c *container) isolate(name string) int {
	if c.indexed() {
		if i, ok := c.index[name]; ok {
			return i
		}
		return -1
	}
	first := c.edited(name)
	if first >= 0 {
		return first
	}
	d := &c.directory
	for at, found, end := d.find(name, 0); at >= 0; at, found, end = d.find(name, at+1) {
		d.entries[at].tag = 0
		if i := c.cut(int(d.entries[at].offset), end); first < 0 {
			c.members[i], first = member{name, found}, i
		} else {
			c.members = slices.Delete(c.members, i, i+1)
		}
		if len(c.members) > 2*mostPieces {
			return c.isolate(name)
		}
	}
	return first
}

// cut takes a member's bytes out of their run, and returns the position of a new piece in their place.
func (c *container) cut(start, end int) int {
	all := c.directory.members.rest
	for i := 0; ; i++ {
		piece := c.members[i].value
		if piece.kind != run || piece.n == 0 {
			continue
		}
		from := c.directory.offsetOf(piece)
		to := from + int(piece.n)
		if start >= to {
			continue
		}
		before := all[from:start]
		if piece.form == formJSON {
			before = trimSeparators(before)
		}
		c.members = append(c.members, member{}, member{})
		copy(c.members[i+3:], c.members[i+1:])
		c.members[i].value = held(run, piece.form, before)
		c.members[i+2] = member{value: held(run, piece.form, all[min(end, to):to])}
		return i + 1
	}
}

func (c *container) buildIndex() {
	var members []member
	index := make(map[string]int)
	for name, v := range (Value{kind: Object, form: formOpen, ref: c}).Members {
		if _, repeated := index[name]; !repeated {
			index[name] = len(members)
			members = append(members, member{name, v})
		}
	}
	c.members, c.index = members, index
}

// Add appends an item to an array that an Arena made or opened.
func (v Value) Add(item Value) {
	c := v.container()
	c.members = append(c.members, member{value: item.orNil()})
}

// Put sets a member, named exactly so, of an object that an Arena made or opened.
func (v Value) Put(name string, value Value) { *v.container().slot(name) = value.orNil() }

// Take removes a member of an object, or an item of an array, that an Arena made or opened, and returns it.
func (v Value) Take(name string) Value {
	c := v.container()
	if v.kind == Array {
		taken := v.Field(name)
		if taken.Exists() {
			c.members = slices.Delete(c.members, position(name), position(name)+1)
		}
		return taken
	}
	i := c.isolate(name)
	if i < 0 {
		return Value{}
	}
	taken := c.members[i].value
	c.members[i].value = Value{}
	return taken
}

func (v Value) orNil() Value {
	if !v.Exists() {
		return Nil()
	}
	return v
}

// Size estimates the bytes that the value takes when written.
func (v Value) Size() int {
	if _, isBytes := v.ref.(*byte); isBytes {
		return int(v.n)
	}
	size := 16
	if v.form == formOpen {
		for _, m := range v.container().members {
			size += len(m.name) + m.value.Size() + 8
		}
	}
	return size
}
