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

// codec is protobuf on the wire. It differs from gRPC's own in that a batch's bodies, which are nearly all of its
// bytes, are copied once, into memory that Recycle can hand back.
type codec struct{}

func (codec) Name() string { return "proto" }

func (codec) Marshal(v any) (mem.BufferSlice, error) {
	message := v.(proto.Message)
	buffer := buffers.Get(proto.Size(message))
	var err error
	*buffer, err = proto.MarshalOptions{UseCachedSize: true}.MarshalAppend((*buffer)[:0], message)
	return mem.BufferSlice{mem.NewBuffer(buffer, buffers)}, err
}

// The numbers of the fields that lead to the bodies.
const batchField, bodiesField, dataField = 2, 7, 1

func (codec) Unmarshal(data mem.BufferSlice, v any) error {
	var path []protowire.Number
	var batch func() *Batch
	switch message := v.(type) {
	case *Batch:
		path, batch = []protowire.Number{bodiesField, dataField}, func() *Batch { return message }
	case *ReadResponse:
		path, batch = []protowire.Number{batchField, bodiesField, dataField}, message.GetBatch
	}
	if path == nil || data.Len() < leastPooled {
		return proto.Unmarshal(data.Materialize(), v.(proto.Message))
	}
	scratch := buffers.Get(data.Len())
	defer buffers.Put(scratch)
	s := splitter{reader: data.Reader()}
	defer s.reader.Close()
	rest, err := s.split((*scratch)[:0], data.Len(), path)
	if err == nil {
		err = proto.Unmarshal(rest, v.(proto.Message))
	}
	if err == nil && s.found != nil {
		batch().Bodies.Data = s.found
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
