package flow

import (
	"encoding/binary"

	"github.com/zeebo/xxh3"

	"github.com/datastream-director/datastream/pipelines/join"
)

// subject stands, in the store, for "which documents have this value?": the hash of a topic, which is a namespace and
// a field, and then that of the value. A collision only sends a document again for nothing.
type subject [16]byte

func topicOf(namespace, field string) uint64 {
	return xxh3.HashStringSeed(field, xxh3.HashString(namespace))
}

// subjectOf leaves out the value's kind, since a relation matches 7 with "7".
func subjectOf(topic uint64, spelling []byte) (s subject) {
	binary.BigEndian.PutUint64(s[:], topic)
	binary.BigEndian.PutUint64(s[8:], xxh3.Hash(join.Text(spelling)))
	return s
}

func (s subject) topic() uint64 { return binary.BigEndian.Uint64(s[:]) }
