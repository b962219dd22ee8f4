package item

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/datastream-director/datastream/pipelines/document"
	"github.com/datastream-director/datastream/plugins/record"
	"github.com/datastream-director/datastream/plugins/settings"
)

// Reads is a set of the parts of a record.
type Reads uint16

// The parts. Whatever may differ between two runs on one record, such as the clock, counts as the body.
const (
	ReadsBody Reads = 1 << iota
	ReadsKey
	ReadsTypedKey
	ReadsNamespace
	ReadsDatabase
	ReadsCollection
	ReadsInput
	ReadsOp
	ReadsTime
	ReadsMeta
	ReadsBefore
	ReadsChanged

	readsIngest // the item of a foreach or the failure being handled, which others know as the body
)

// partNames returns the names of the parts, in the order of their bits.
func partNames() []string {
	return []string{
		"$doc", "$key", "$typed_key", "$namespace", "$database", "$collection", "$input", "$op", "$time", "$meta",
		"$before", "$changed", "_ingest",
	}
}

// SortedKey is another spelling of the part that $key names.
const SortedKey = "$sorted_key"

// Field names a value in the body or the metadata of an item.
type Field struct {
	name string
	part Reads
	path document.Path
}

// ParseField reads a name such as customer.name, $key or $meta.shard.
func ParseField(name string) (Field, error) {
	first, rest, _ := strings.Cut(name, ".")
	names := partNames()
	switch i := slices.Index(names, first); {
	case name == "" || name[0] == '.' || name[len(name)-1] == '.':
		return Field{}, fmt.Errorf("%q is not the name of a field; write it like customer.name", name)
	case name == SortedKey:
		return Field{name: name, part: ReadsKey}, nil
	case i >= 0:
		return Field{name, 1 << i, document.Path(rest)}, nil
	case name[0] == '$':
		return Field{}, fmt.Errorf("unknown name %q; %s", first, settings.Suggest(first, append(names[:len(names)-1], SortedKey)))
	}
	return BodyField(name), nil
}

// BodyField names a path in the body, whatever it starts with.
func BodyField(path string) Field { return Field{path, ReadsBody, document.Path(path)} }

func (f Field) String() string { return f.name }

// Path returns the path within the field's part.
func (f Field) Path() document.Path { return f.path }

// Part returns the part of the record that holds the field.
func (f Field) Part() Reads {
	if f.part == readsIngest {
		return ReadsBody
	}
	return f.part
}

// InBody reports whether the field is the body or lies in it.
func (f Field) InBody() bool { return f.part == ReadsBody }

// Writable reports whether a processor may change the field.
func (f Field) Writable() bool {
	return f.part == ReadsBody || f.path != "" && (f.part == ReadsMeta || f.part == readsIngest)
}

// Within returns the field at a path inside this one. It keeps this one's name for messages, as the path may
// come from a document.
func (f Field) Within(path string) Field {
	f.path = document.Path(settings.Join(string(f.path), path))
	return f
}

// Named returns the field under another name for messages.
func (f Field) Named(name string) Field {
	f.name = name
	return f
}

// reading is a value in the body as it came. The conditions of many routes tend to test the same one.
type reading struct {
	valid bool
	path  document.Path
	value document.Value
}

// Get returns the field's value.
func (f Field) Get(it *Item) document.Value {
	if f.part == ReadsBody && it.hasBody {
		return f.path.Get(it.body)
	}
	if f.part == ReadsBody {
		last := &it.workspace.lastRead
		if !last.valid || last.path != f.path {
			*last = reading{true, f.path, f.path.Get(it.Body())}
		}
		return last.value
	}
	if f.part&(ReadsKey|ReadsTypedKey) != 0 {
		return f.path.Get(document.Text(it.Arena().Keep(f.AppendKey(it.Arena().Scratch(), it))))
	}
	return f.path.Get(it.metadata(f.part))
}

func (it *Item) metadata(part Reads) document.Value {
	rec, arena := it.record, it.Arena()
	switch part {
	case ReadsNamespace:
		return document.Text(rec.Namespace)
	case ReadsDatabase:
		return document.Text(rec.Database())
	case ReadsCollection:
		return document.Text(rec.Collection())
	case ReadsInput:
		return document.Text(it.workspace.input)
	case ReadsOp:
		return document.Text(rec.Op.String())
	case ReadsTime:
		return document.Instant(time.UnixMilli(rec.Time).UTC())
	case ReadsMeta:
		return it.currentMeta()
	case ReadsChanged:
		return changed(arena, rec.Extra)
	}
	switch {
	case part == ReadsBefore && rec.Extra != nil:
		return decode(rec.Extra.Before, it.record.Format)
	case part == readsIngest && it.hasIngest:
		return it.ingest
	}
	return document.Value{}
}

// AppendKey appends an item's key as a field that names it spells it.
func (f Field) AppendKey(dst []byte, it *Item) []byte {
	switch {
	case f.part == ReadsTypedKey:
		return it.appendTypedKey(dst)
	case f.name == SortedKey:
		return it.currentKey().Sorted().AppendText(dst)
	}
	return it.currentKey().AppendText(dst)
}

func changed(arena *document.Arena, extra *record.Extra) document.Value {
	paths := arena.Array()
	if extra != nil {
		for _, path := range extra.Changed {
			paths.Add(document.Text(path))
		}
	}
	return paths
}

// Ingest returns _ingest, an object that can be edited in place.
func (it *Item) Ingest() document.Value {
	if !it.hasIngest {
		it.ingest, it.hasIngest = it.Arena().Object(), true
	}
	return it.ingest
}

// root returns the part that holds a writable field, for editing.
func (f Field) root(it *Item) *document.Value {
	switch f.part {
	case ReadsMeta:
		it.meta, it.hasMeta = it.currentMeta(), true
		return &it.meta
	case readsIngest:
		it.Ingest()
		return &it.ingest
	}
	if !it.hasBody {
		if it.body, it.hasBody = it.Body(), true; !it.body.Exists() {
			it.body = document.Nil() // an edit must not take a malformed body for an empty one
		}
	}
	return &it.body
}

// Set writes a writable field. The value must not be in use elsewhere.
func (f Field) Set(it *Item, value document.Value) error {
	if f.path == "" && value.Kind() != document.Object {
		return fmt.Errorf("cannot set %q to %s; give it an object", f, value.Kind())
	}
	if err := f.path.Set(it.Arena(), f.root(it), value); err != nil {
		return fmt.Errorf("cannot set %q: %w", f, err)
	}
	return nil
}

// Open returns the array or object in a writable field, in a form that can be edited in place.
func (f Field) Open(it *Item) (document.Value, error) {
	v := f.Get(it)
	if !v.IsContainer() {
		return v, fmt.Errorf("field %q is %s; it must be an object or an array", f, v.Kind())
	}
	v = it.Arena().Open(v)
	return v, f.Set(it, v)
}

// Remove takes out a writable field and returns its value.
func (f Field) Remove(it *Item) document.Value { return f.path.Remove(it.Arena(), f.root(it)) }
