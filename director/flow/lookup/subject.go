package lookup

import (
	"encoding/binary"

	"github.com/zeebo/xxh3"

	"github.com/datastream-director/datastream/pipelines/join"
)

// FieldID stands for a field of a namespace in the store.
func FieldID(namespace, field string) uint64 {
	return xxh3.HashStringSeed(field, xxh3.HashString(namespace))
}

// Subject stands, in the store, for one value of a joined field: the field's id, and then the value's hash. A collision only
// sends a document again for nothing.
type Subject [16]byte

// SubjectOf leaves out the value's kind, since a relation matches 7 with "7".
func SubjectOf(topic uint64, spelling []byte) (s Subject) {
	binary.BigEndian.PutUint64(s[:], topic)
	binary.BigEndian.PutUint64(s[8:], xxh3.Hash(join.Text(spelling)))
	return s
}

// FieldID returns that of the field whose value it is.
func (s Subject) FieldID() uint64 { return binary.BigEndian.Uint64(s[:]) }
