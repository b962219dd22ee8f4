package codec

import (
	"errors"
	"hash/crc32"
)

// recentBytes is how much of the text before a mark is compared when the rest is not read again.
const recentBytes = 256

// ErrChanged says that the source does not hold what it held when the mark was made. Nothing was delivered.
var ErrChanged = errors.New("the source has changed")

// Mark is a place between two records. An input stores it as JSON. The zero value is the start.
type Mark struct {
	// Offset counts bytes of text, after unpacking and decoding.
	Offset int64 `json:"offset"`
	Lines  int64 `json:"lines"`
	// Sum covers all the text before Offset, and Recent the last of it.
	Sum    uint32 `json:"crc32"`
	Recent uint32 `json:"recent,omitempty"`
	// Converted says that the text differs from the stored bytes, which must therefore be read from their start.
	Converted bool `json:"converted,omitempty"`
	// Sent is the key of the record at Offset, if that was delivered without an end. Its writer may yet add to it.
	Sent []byte `json:"sent,omitempty"`
	// Clipped says that a dead letter holds only the start of its record, so the source has the only whole copy.
	Clipped bool `json:"clipped,omitempty"`
	Context
}

// Context is what a codec has learned from the text before a mark.
type Context struct {
	// Inside is set within a JSON array, or within a multi-line record that is being skipped.
	Inside  bool     `json:"inside,omitempty"`
	Columns []string `json:"columns,omitempty"`
	// Spaced says that the header has a space after each delimiter, so such spaces are no part of the values.
	Spaced bool `json:"spaced,omitempty"`
}

// Restart returns the latest offset in the stored bytes from which decoding can go on.
func (m Mark) Restart() int64 {
	if m.Converted {
		return 0
	}
	return max(0, m.Offset-recentBytes)
}

// A cursor is a mark that moves.
type cursor struct {
	Mark
	recent []byte
}

func (c *cursor) pass(text []byte) {
	c.Offset += int64(len(text))
	c.Sum = crc32.Update(c.Sum, crc32.IEEETable, text)
	c.recent = append(c.recent, text[max(0, len(text)-recentBytes):]...)
	c.recent = append(c.recent[:0], c.recent[max(0, len(c.recent)-recentBytes):]...)
	c.Recent = crc32.ChecksumIEEE(c.recent)
}

func (c *cursor) Write(text []byte) (int, error) {
	c.pass(text)
	return len(text), nil
}
