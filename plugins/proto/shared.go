package pb

import (
	"encoding/binary"
	"errors"
	"sync"
	"sync/atomic"
	"unsafe"

	"google.golang.org/grpc/mem"
)

// SharedMemory carries large batches between director and one plugin. Through the socket their bytes would be copied
// six times, and here twice. gRPC still carries a reference to each, and so keeps their order.
//
// A nil SharedMemory takes no message, and neither does one that is full, or that the plugin has not mapped.
type SharedMemory struct {
	// mapping is held for reading while bytes is in use.
	mapping sync.RWMutex
	bytes   []byte
}

const (
	blockBytes, blockCount = 64 << 10, 128
	headerBytes            = 4 << 10
	sharedBytes            = headerBytes + blockCount*blockBytes
	// leastShared is the size below which the socket costs as little.
	leastShared = 16 << 10
)

// header is the start of the memory. Both processes change it.
type header struct {
	// mapped is set by the plugin.
	mapped atomic.Uint64
	// tickets counts the messages, so that each has a number of its own.
	tickets atomic.Uint64
	// holders has the ticket of the message in each block, or 0.
	holders [blockCount]atomic.Uint64
}

func (s *SharedMemory) header() *header { return (*header)(unsafe.Pointer(&s.bytes[0])) }

func (s *SharedMemory) block(number byte) []byte {
	return s.bytes[headerBytes+int(number)*blockBytes:][:blockBytes]
}

// A reference is a zero, which begins no protobuf message, then the ticket, the length and each block's number.
const referenceHead = 1 + 8 + 4

func isReference(data mem.BufferSlice) bool {
	if data.Len() <= referenceHead || data.Len() > referenceHead+blockCount {
		return false
	}
	var first [1]byte
	data.CopyTo(first[:])
	return first[0] == 0
}

// put returns a reference to a copy of a message, which is a head and bodies, or nil if it must go through the socket.
func (s *SharedMemory) put(size int, head []byte, bodies [][]byte) (reference []byte) {
	if s == nil || size < leastShared || size > blockCount*blockBytes {
		return nil
	}
	s.mapping.RLock()
	defer s.mapping.RUnlock()
	if s.bytes == nil || s.header().mapped.Load() == 0 {
		return nil
	}
	ticket := s.header().tickets.Add(1)
	blocks := s.claim(ticket, (size+blockBytes-1)/blockBytes)
	if blocks == nil {
		return nil
	}
	room, empty := s.block(blocks[0]), blocks[1:]
	write := func(data []byte) {
		for len(data) > len(room) {
			data, room, empty = data[copy(room, data):], s.block(empty[0]), empty[1:]
		}
		room = room[copy(room, data):]
	}
	write(head)
	for _, body := range bodies {
		write(body)
	}
	reference = binary.LittleEndian.AppendUint64(make([]byte, 1, referenceHead+len(blocks)), ticket)
	return append(binary.LittleEndian.AppendUint32(reference, uint32(size)), blocks...)
}

// claim takes the lowest free blocks, so that those beyond are never touched and cost no memory.
func (s *SharedMemory) claim(ticket uint64, count int) (blocks []byte) {
	for number := range byte(blockCount) {
		if s.header().holders[number].CompareAndSwap(0, ticket) {
			if blocks = append(blocks, number); len(blocks) == count {
				return blocks
			}
		}
	}
	s.release(ticket, blocks)
	return nil
}

// release reports whether the ticket still held all the blocks.
func (s *SharedMemory) release(ticket uint64, blocks []byte) (held bool) {
	held = true
	for _, number := range blocks {
		held = s.header().holders[number].CompareAndSwap(ticket, 0) && held
	}
	return held
}

var errBadReference = errors.New("a message refers to shared memory that it does not hold")

// take lends the message of a reference to read, which must keep none of it, and frees its blocks.
func (s *SharedMemory) take(reference []byte, read func(mem.BufferSlice) error) error {
	if s == nil {
		return errBadReference
	}
	s.mapping.RLock()
	defer s.mapping.RUnlock()
	ticket, left := binary.LittleEndian.Uint64(reference[1:]), int64(binary.LittleEndian.Uint32(reference[9:]))
	blocks := reference[referenceHead:]
	message := make(mem.BufferSlice, len(blocks))
	for i, number := range blocks {
		if s.bytes == nil || number >= blockCount || left <= 0 {
			return errBadReference
		}
		message[i], left = mem.SliceBuffer(s.block(number)[:min(left, blockBytes)]), left-blockBytes
	}
	err := read(message)
	if !s.release(ticket, blocks) || ticket == 0 || left > 0 {
		return errBadReference
	}
	return err
}

// reclaim frees the blocks of messages that were never read. Should one be read after all, it is refused.
func (s *SharedMemory) reclaim() {
	if s == nil {
		return
	}
	s.mapping.RLock()
	defer s.mapping.RUnlock()
	for number := 0; s.bytes != nil && number < blockCount; number++ {
		s.header().holders[number].Store(0)
	}
}
