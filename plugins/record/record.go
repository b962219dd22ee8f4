// Package record defines what flows from inputs to targets.
package record

import (
	"fmt"
	"slices"
	"strings"

	"github.com/datastream-director/datastream/plugins/rawbson"
)

// Op says what happened at the source.
type Op uint8

// The operations. Their numbers are part of the plugin protocol.
const (
	Append Op = iota // an event, such as a log line, that never changes
	Copy             // a document as it stood when it was read
	Insert
	Update // carries the whole document, like Insert
	Delete // has no body
	Drop   // the whole namespace is gone; has no key and no body
)

// OpNames returns the operations' names, indexed by Op.
func OpNames() []string { return []string{"append", "copy", "insert", "update", "delete", "drop"} }

func (op Op) String() string {
	if op > Drop {
		return fmt.Sprintf("op(%d)", op)
	}
	return OpNames()[op]
}

// MarshalText implements encoding.TextMarshaler.
func (op Op) MarshalText() ([]byte, error) { return []byte(op.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (op *Op) UnmarshalText(text []byte) error {
	i := slices.Index(OpNames(), string(text))
	if i < 0 {
		return fmt.Errorf("unknown operation %q", text)
	}
	*op = Op(i)
	return nil
}

// HasBody reports whether records of this operation carry a document.
func (op Op) HasBody() bool { return op < Delete }

// Format is the encoding of a body.
type Format uint8

// The formats. Their numbers are part of the plugin protocol.
const (
	JSON Format = iota
	BSON
)

// Record is one document or event. Its bytes are shared between routes and must never be changed in place.
type Record struct {
	Op     Op
	Format Format
	// Namespace is where the record comes from, such as database.collection. For Append it is the input's name.
	Namespace string
	// Key names the record within its namespace, and is the same when the record is replayed.
	Key Key
	// Version orders the changes of one key: a later change never has a lower one. It is 0 if the source has none.
	Version int64
	// Time is when the change happened, or else when it was read, in Unix milliseconds.
	Time int64
	// Body is one object, in Format.
	Body []byte
	// Meta is a JSON object of the input's own facts about the record, or empty.
	Meta []byte
	// Extra holds what few records have. It may be nil.
	Extra *Extra
	// Address is filled by director for a target that declares templates.
	Address
}

// Extra holds the rare parts of a record.
type Extra struct {
	// Before is the document before an update or delete, in the record's Format.
	Before []byte
	// Changed lists the dotted paths that an update set or removed.
	Changed []string
	// Unreadable says why the input could not read the record. It becomes a dead letter, with Body as it is.
	Unreadable string
	// Shadowed says that another key of the namespace has the same text, as 7 and "7" have, and came first.
	Shadowed bool
	// Overrides marks a repair, which a target must carry out even if it holds a higher version.
	Overrides bool
}

// Address is the place of a record in a target.
type Address struct {
	Container string // an index, or database.collection
	ID        []byte
	Routing   []byte
}

// Database returns the namespace up to its first dot.
func (r *Record) Database() string {
	database, _, _ := strings.Cut(r.Namespace, ".")
	return database
}

// Collection returns the namespace after its first dot.
func (r *Record) Collection() string {
	_, collection, _ := strings.Cut(r.Namespace, ".")
	return collection
}

// Overrides reports whether the record is a repair, as Extra.Overrides describes.
func (r *Record) Overrides() bool { return r.Extra != nil && r.Extra.Overrides }

// Size estimates the memory that the record holds, for limits in bytes.
func (r *Record) Size() int {
	const overhead = 64
	n := overhead + len(r.Key) + len(r.Body) + len(r.Meta) + len(r.ID) + len(r.Routing)
	if r.Extra != nil {
		n += len(r.Extra.Before)
	}
	return n
}

// AppendJSON appends the body as one line of JSON, whatever its format, without the line's end.
func (r *Record) AppendJSON(dst []byte) ([]byte, error) {
	return r.EncodeJSON(dst, new(rawbson.JSONEncoder))
}

// EncodeJSON is AppendJSON with the caller's encoder, for its options and counts.
func (r *Record) EncodeJSON(dst []byte, encoder *rawbson.JSONEncoder) ([]byte, error) {
	switch {
	case len(r.Body) == 0:
		return append(dst, "null"...), nil
	case r.Format == BSON:
		return encoder.AppendDocument(dst, r.Body)
	}
	return appendJSONLine(dst, r.Body, encoder.OmitID), nil
}

// SizeOf adds up the sizes of records.
func SizeOf(records []Record) (size int) {
	for i := range records {
		size += records[i].Size()
	}
	return size
}
