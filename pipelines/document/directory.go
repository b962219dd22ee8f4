package document

import "unsafe"

// directory lists the members that an object had when it was opened, so that its bytes are walked only once
// however many steps look into it.
type directory struct {
	members cursor
	entries []entry
	listed  bool
}

// entry is where a member starts in the bytes. Its tag is 0 once it has left the runs.
type entry struct {
	tag    uint32
	offset int32
}

// tagOf tells most names apart, and is never 0.
func tagOf(name string) uint32 {
	if name == "" {
		return 1
	}
	return uint32(len(name))<<17 | uint32(name[0])<<9 | uint32(name[len(name)-1])<<1 | 1
}

func (d *directory) list() {
	d.listed = true
	for c := d.members; ; {
		offset := len(d.members.rest) - len(c.rest)
		name, size := "", 0
		if !c.json {
			name, size = skim(c.rest)
		}
		if c.rest = c.rest[size:]; size == 0 {
			var ok bool
			if name, _, ok = c.next(); !ok {
				return
			}
		}
		d.entries = append(d.entries, entry{tagOf(name), int32(offset)})
	}
}

// find returns the first entry from a position on that has the name, with its value and where it ends, or -1.
func (d *directory) find(name string, from int) (i int, v Value, end int) {
	if !d.listed {
		if d.members.json && !d.members.mayHold(name) {
			return -1, Value{}, 0
		}
		d.list()
	}
	tag := tagOf(name)
	for i, e := range d.entries[from:] {
		if e.tag != tag {
			continue
		}
		c := d.members
		c.rest = c.rest[e.offset:]
		if found, v, _ := c.next(); found == name {
			return from + i, v, len(d.members.rest) - len(c.rest)
		}
	}
	return -1, Value{}, 0
}

// offsetOf returns where a run that is not empty starts in the bytes.
func (d *directory) offsetOf(piece Value) int {
	return int(uintptr(unsafe.Pointer(piece.ref.(*byte))) - uintptr(unsafe.Pointer(unsafe.StringData(d.members.rest))))
}
