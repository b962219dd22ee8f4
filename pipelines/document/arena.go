package document

import (
	"errors"
	"maps"
	"unsafe"

	"github.com/datastream-director/datastream/plugins/rawbson"
)

// Limits on what one record can cost.
const (
	// MaxDepth is the deepest nesting that is walked or made.
	MaxDepth = rawbson.MaxDepth
	// MaxSize is the largest document or text that an edit may produce, in bytes.
	MaxSize = 64 << 20
	// Budget bounds the work on a record between calls of Renew, in bytes made or their equal in steps.
	Budget = 256 << 20
)

// The errors of the limits.
var (
	ErrTooDeep   = errors.New("the value is nested more than 500 levels deep; flatten it at the source")
	ErrTooLarge  = errors.New("the result is larger than 64 MiB; remove large fields first")
	ErrTooCostly = errors.New("the record takes more than 256 MiB of work; remove large arrays or fields first")
)

// Arena is reusable memory for the values made while one record is processed. The zero value is ready for use.
type Arena struct {
	text       []byte
	containers []*container
	used       int
	spent      int
}

const (
	arenaText       = 32 << 10
	arenaContainers = 256
	memberCost      = int(unsafe.Sizeof(member{}))
)

// Reset ends the life of every value that the arena made.
func (a *Arena) Reset() { a.text, a.used, a.spent = a.text[:0], 0, 0 }

// Renew starts a new Budget.
func (a *Arena) Renew() { a.spent = 0 }

// Spend counts work, and fails once the Budget is gone. What the arena itself makes is counted already.
func (a *Arena) Spend(bytes int) error {
	if a.spent += bytes; a.spent > Budget {
		return ErrTooCostly
	}
	return nil
}

// Scratch returns empty space to append to. The arena must make no other text until the result is given to Keep.
func (a *Arena) Scratch() []byte {
	if a.text == nil {
		a.text = make([]byte, 0, arenaText)
	}
	return a.text[len(a.text):]
}

// Keep turns what was appended to Scratch into a string that lives until Reset.
func (a *Arena) Keep(text []byte) string {
	if len(text) > 0 && unsafe.SliceData(text) == unsafe.SliceData(a.text[len(a.text):]) && len(a.text) < cap(a.text) {
		a.text = a.text[:len(a.text)+len(text)]
	}
	a.spent += len(text)
	return asString(text)
}

// Array returns an empty array to Add to.
func (a *Arena) Array() Value { return Value{kind: Array, form: formOpen, ref: a.container()} }

// Object returns an empty object to Put to.
func (a *Arena) Object() Value { return Value{kind: Object, form: formOpen, ref: a.container()} }

func (a *Arena) container() *container {
	a.spent += memberCost
	if a.used == arenaContainers {
		return new(container)
	}
	if a.used == len(a.containers) {
		a.containers = append(a.containers, new(container))
	}
	c := a.containers[a.used]
	a.used++
	if cap(c.members) > 4*mostPieces {
		c.members = nil
	}
	if cap(c.directory.entries) > 4*mostPieces {
		c.directory.entries = nil
	}
	clear(c.members) // or they would keep old records in memory
	*c = container{members: c.members[:0], directory: directory{entries: c.directory.entries[:0]}}
	return c
}

// Open returns an array or object in a form that can be edited. One that is open already is returned as it is.
func (a *Arena) Open(v Value) Value {
	if v.form == formOpen {
		return v
	}
	c := a.container()
	if v.kind == Array {
		for _, item := range v.Members {
			c.members = append(c.members, member{value: item})
		}
	} else if c.directory.members = v.cursor(); c.directory.members.json {
		c.members = append(c.members, member{value: held(run, formJSON, c.directory.members.rest)})
	} else {
		c.members = append(c.members, member{value: held(run, rawbson.Document, c.directory.members.rest)})
	}
	a.spent += len(c.members) * memberCost
	return Value{kind: v.kind, form: formOpen, ref: c}
}

// Clone returns a value that later edits of v do not change, and the other way round. Only what is open is copied.
func (a *Arena) Clone(v Value) Value {
	if v.form != formOpen {
		return v
	}
	from, to := v.container(), a.container()
	to.members, to.index = append(to.members, from.members...), maps.Clone(from.index)
	to.directory = directory{from.directory.members, append(to.directory.entries, from.directory.entries...), from.directory.listed}
	a.spent += len(to.members)*memberCost + len(to.directory.entries)*int(unsafe.Sizeof(entry{}))
	for i := range to.members {
		if m := &to.members[i].value; m.form == formOpen {
			*m = a.Clone(*m)
		}
	}
	v.ref = to
	return v
}

// SpendOnSearch counts a search of text by a regular expression. Such a search is linear but slow, and the Budget
// covers 32 MiB of it.
func (a *Arena) SpendOnSearch(text string) error { return a.Spend(8 * len(text)) }
