package record

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"

	"github.com/zeebo/xxh3"
)

// Share narrows a drop to some partitions of its namespace, for a source whose keys are text. It travels in the
// drop's Meta.
type Share struct {
	// Partitions is how many the namespace has. Only lists those that are dropped.
	Partitions int   `json:"partitions"`
	Only       []int `json:"only"`
	// Repair says that the namespace lives on, and that the drop stands for deletes that the input cannot name.
	Repair bool `json:"repair,omitempty"`
	// Keep has the KeepHash of each key that is spared.
	Keep Hashes `json:"keep,omitempty"`
}

// KeepHash returns what stands for a key's text in Share.Keep.
func KeepHash(key []byte) uint64 { return xxh3.Hash(key) }

// Partition returns which of so many partitions a key's text belongs to.
func Partition(key []byte, partitions int) int {
	return int(crc32.ChecksumIEEE(key)>>16&0x7fff) % partitions
}

type shareMeta struct {
	Share *Share `json:"share"`
}

// Meta returns the Meta of a drop of the share. A nil share is the whole namespace.
func (s *Share) Meta() []byte {
	if s == nil {
		return nil
	}
	meta, _ := json.Marshal(shareMeta{s}) // it always has a JSON form
	return meta
}

// Share returns what a drop is narrowed to, or nil for any other record.
func (r *Record) Share() (*Share, error) {
	if r.Op != Drop || len(r.Meta) == 0 {
		return nil, nil
	}
	var meta shareMeta
	err := json.Unmarshal(r.Meta, &meta)
	if s := meta.Share; err == nil && s != nil {
		slices.Sort(s.Only)
		if slices.Sort(s.Keep); s.Partitions < 1 {
			err = errors.New("it has no partitions")
		}
	}
	if err != nil {
		return nil, fmt.Errorf("the share of this drop cannot be read (%w); correct the input plugin", err)
	}
	return meta.Share, nil
}

// Removes reports whether a share that came from Record.Share takes the key with this text.
func (s *Share) Removes(key []byte) bool {
	if _, within := slices.BinarySearch(s.Only, Partition(key, s.Partitions)); !within {
		return false
	}
	_, kept := slices.BinarySearch(s.Keep, KeepHash(key))
	return !kept
}

// Hashes are written in JSON as the base64 of their big-endian bytes, because there may be millions.
type Hashes []uint64

// MarshalJSON implements json.Marshaler.
func (h Hashes) MarshalJSON() ([]byte, error) {
	packed, err := binary.Append(nil, binary.BigEndian, []uint64(h))
	if err != nil {
		return nil, err
	}
	return json.Marshal(packed)
}

// UnmarshalJSON implements json.Unmarshaler.
func (h *Hashes) UnmarshalJSON(text []byte) error {
	var packed []byte
	if err := json.Unmarshal(text, &packed); err != nil {
		return err
	}
	if len(packed)%8 != 0 {
		return errors.New("keep is not a run of 8-byte hashes")
	}
	*h = make(Hashes, len(packed)/8)
	_, err := binary.Decode(packed, binary.BigEndian, []uint64(*h))
	return err
}
