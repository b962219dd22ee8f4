package script

import (
	"github.com/dop251/goja"

	"github.com/datastream-director/datastream/pipelines/document"
)

// object shows raw bytes to a script. A member is converted when it is first read, and the others go out as they came.
type object struct {
	*machine
	base    document.Value // in bytes that never change
	depth   int
	listed  bool
	members []member
	index   map[string]int // of a large object
}

// member has raw if it is in the base, and value once the script has read or written it.
type member struct {
	name    string
	raw     document.Value
	value   goja.Value
	written bool
	removed bool
}

// mostSearched is where an index starts to cost less than searching the members.
const mostSearched = 32

func (o *object) list() {
	if o.listed {
		return
	}
	o.listed, o.members = true, make([]member, 0, 16)
	for name, raw := range o.base.Members {
		if o.find(name) == nil {
			o.add(member{name: name, raw: raw})
		}
	}
}

func (o *object) find(name string) *member {
	if o.list(); o.index != nil {
		if i, ok := o.index[name]; ok && !o.members[i].removed {
			return &o.members[i]
		}
		return nil
	}
	for i := range o.members {
		if m := &o.members[i]; m.name == name && !m.removed {
			return m
		}
	}
	return nil
}

func (o *object) add(m member) {
	if o.members = append(o.members, m); o.index != nil {
		o.index[m.name] = len(o.members) - 1
	} else if len(o.members) > mostSearched {
		o.index = make(map[string]int)
		for i, m := range o.members {
			o.index[m.name] = i
		}
	}
}

func (o *object) Get(name string) goja.Value {
	m := o.find(name)
	if m == nil {
		return nil
	}
	if m.value == nil {
		m.value = o.convertAt(m.raw, o.depth+1)
	}
	return m.value
}

// Set removes a member that is given null or undefined, as Monstache does.
func (o *object) Set(name string, v goja.Value) bool {
	if isNil(v) {
		return o.Delete(name)
	}
	if m := o.find(name); m != nil {
		m.value, m.written = v, true
	} else {
		o.add(member{name: name, value: v, written: true})
	}
	return true
}

func (o *object) Has(name string) bool { return o.find(name) != nil }

func (o *object) Delete(name string) bool {
	if m := o.find(name); m != nil {
		m.removed = true
	}
	return true
}

func (o *object) Keys() []string {
	o.list()
	names := make([]string, 0, len(o.members))
	for i := range o.members {
		if !o.members[i].removed {
			names = append(names, o.members[i].name)
		}
	}
	return names
}

// edited returns the base with the script's edits noted beside it.
func (o *object) edited(depth int) (document.Value, error) {
	result, arena := o.base, o.item.Arena()
	if err := arena.Spend(len(o.members)); err != nil {
		return result, err
	}
	for i := range o.members {
		m := &o.members[i]
		if _, mutable := m.value.(*goja.Object); !m.removed && !m.written && !mutable {
			continue
		}
		var v document.Value
		if !m.removed {
			var err error
			if v, err = o.export(m.value, m.raw, depth+1); err != nil {
				return result, err
			}
		}
		if result = arena.Open(result); v.Exists() {
			result.Put(m.name, v)
		} else {
			result.Take(m.name)
		}
	}
	return result, nil
}
