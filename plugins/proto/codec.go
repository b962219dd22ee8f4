package pb

import (
	"encoding/binary"
	"errors"
	"io"
	"math/bits"
	"slices"
	"sync"

	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
)

// codec is protobuf on the wire. It differs from gRPC's own in how it treats a batch's bodies, which are nearly
// all of its bytes. An Envelope sends them from where they are, and they are received into memory that Recycle can hand back.
type codec struct{ shared *SharedMemory }

func (codec) Name() string { return "proto" }

// bodiesOf returns the batch in a message, and the numbers of the fields that lead to its bodies.
func bodiesOf(message proto.Message) (*Batch, []protowire.Number) {
	const batchField, bodiesField, dataField = 2, 7, 1
	switch message := message.(type) {
	case *Batch:
		return message, []protowire.Number{bodiesField, dataField}
	case *ReadResponse:
		return message.Batch, []protowire.Number{batchField, bodiesField, dataField}
	}
	return nil, nil
}

func (c codec) Marshal(v any) (mem.BufferSlice, error) {
	e, ok := v.(*Envelope)
	if !ok {
		wire, err := marshal(v.(proto.Message), 0)
		return mem.BufferSlice{mem.NewBuffer(wire, buffers)}, err
	}
	defer e.Reset()
	if e.Response.GetSeq() == 1 {
		c.shared.reclaim() // reads come one at a time, and the last may have been cancelled
	}
	message, joint := e.open()
	wire, err := marshal(message, len(joint))
	if err != nil {
		return nil, err
	}
	*wire = append(*wire, joint...)
	defer buffers.Put(wire)
	size := len(*wire) + e.size
	if reference := c.shared.put(size, *wire, e.bodies); reference != nil {
		return mem.BufferSlice{mem.SliceBuffer(reference)}, nil
	}
	whole := buffers.Get(size)
	*whole = append((*whole)[:0], *wire...)
	for _, body := range e.bodies {
		*whole = append(*whole, body...)
	}
	return mem.BufferSlice{mem.NewBuffer(whole, buffers)}, nil
}

// marshal returns a buffer of the pool, with some room to spare.
func marshal(message proto.Message, room int) (buffer *[]byte, err error) {
	buffer = buffers.Get(proto.Size(message) + room)
	*buffer, err = proto.MarshalOptions{UseCachedSize: true}.MarshalAppend((*buffer)[:0], message)
	return buffer, err
}

func (c codec) Unmarshal(data mem.BufferSlice, v any) error {
	message := v.(proto.Message)
	if isReference(data) {
		return c.shared.take(data.Materialize(), func(data mem.BufferSlice) error { return decode(data, message) })
	}
	return decode(data, message)
}

func decode(data mem.BufferSlice, message proto.Message) error {
	_, path := bodiesOf(message)
	if path == nil || data.Len() < leastPooled {
		return proto.Unmarshal(data.Materialize(), message)
	}
	scratch := buffers.Get(data.Len())
	defer buffers.Put(scratch)
	s := splitter{reader: data.Reader()}
	defer s.reader.Close()
	rest, err := s.split((*scratch)[:0], data.Len(), path)
	if err == nil {
		err = proto.Unmarshal(rest, message)
	}
	if batch, _ := bodiesOf(message); err == nil && s.found != nil {
		batch.Bodies.Data = s.found
	}
	return err
}

// splitter takes one field out of a message.
type splitter struct {
	reader *mem.Reader
	found  []byte
}

var errMalformed = errors.New("malformed protobuf")

// split reads a message of some size, and appends all of it but the field at path.
func (s *splitter) split(rest []byte, size int, path []protowire.Number) ([]byte, error) {
	for end := s.reader.Remaining() - size; s.reader.Remaining() > end; {
		tag, err := binary.ReadUvarint(s.reader)
		number, wireType := protowire.DecodeTag(tag)
		head, length := protowire.AppendVarint(rest, tag), uint64(0)
		switch wireType {
		case protowire.VarintType, protowire.BytesType:
			var n uint64
			if err == nil {
				n, err = binary.ReadUvarint(s.reader)
			}
			if head = protowire.AppendVarint(head, n); wireType == protowire.BytesType {
				length = n
			}
		case protowire.Fixed32Type:
			length = 4
		case protowire.Fixed64Type:
			length = 8
		default:
			err = errMalformed
		}
		left := s.reader.Remaining() - end
		switch {
		case err != nil || left < 0 || length > uint64(left):
			return nil, errMalformed
		case number != path[0] || wireType != protowire.BytesType:
			rest = slices.Grow(head, int(length))[:len(head)+int(length)]
			_, err = io.ReadFull(s.reader, rest[len(head):])
		case len(path) == 1:
			s.found = *buffers.Get(int(length))
			_, err = io.ReadFull(s.reader, s.found)
		default:
			// The length is not known yet, so it gets the padded form that has room for any.
			const padded = binary.MaxVarintLen32
			head = append(protowire.AppendVarint(rest, tag), make([]byte, padded)...)
			if rest, err = s.split(head, int(length), path[1:]); err == nil {
				for i, n := 0, len(rest)-len(head); i < padded; i, n = i+1, n>>7 {
					rest[len(head)-padded+i] = byte(n) | 0x80
				}
				rest[len(head)-1] &^= 0x80
			}
		}
		if err != nil {
			return nil, err
		}
	}
	return rest, nil
}

// Recycle hands back the memory of a batch that was received. No body of its records may be used afterwards.
func (b *Batch) Recycle() {
	if data := b.GetBodies().GetData(); cap(data) >= leastPooled {
		b.Bodies.Data = nil
		buffers.Put(&data)
	}
}

// bufferPool has a size for each power of two. Unlike gRPC's it clears nothing, and serves large messages too.
type bufferPool [bits.UintSize]sync.Pool

const leastPooled = 4 << 10

var buffers = new(bufferPool)

func (p *bufferPool) Get(length int) *[]byte {
	tier := bits.Len(uint(max(length, 1) - 1))
	buffer, ok := p[tier].Get().(*[]byte)
	if !ok {
		buffer = new(make([]byte, 1<<tier))
	}
	*buffer = (*buffer)[:length]
	return buffer
}

func (p *bufferPool) Put(buffer *[]byte) {
	if size := cap(*buffer); size > 0 {
		p[bits.Len(uint(size))-1].Put(buffer)
	}
}
