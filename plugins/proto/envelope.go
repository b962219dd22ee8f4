package pb

import (
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/datastream-director/datastream/plugins/record"
)

// Envelope is a Batch, or a ReadResponse with one, that is about to be sent. Unlike a Packer it leaves the bodies where
// they are, so that sending makes their only copy. The zero value is ready for use, and sending empties it.
type Envelope struct {
	// Response, if set, is the message, and gets the batch. Otherwise the batch is.
	Response *ReadResponse

	packer Packer
	bodies [][]byte
	size   int
}

// Add puts a record into the batch. Its body must not change until the envelope is sent or reset.
func (e *Envelope) Add(r *record.Record) {
	e.packer.addWithoutBody(r)
	e.bodies, e.size = append(e.bodies, r.Body), e.size+len(r.Body)
	e.packer.bodies.Ends = append(e.packer.bodies.Ends, uint32(e.size))
}

// Reset empties the envelope, and lets go of the bodies.
func (e *Envelope) Reset() {
	e.packer.Reset()
	clear(e.bodies)
	e.Response, e.bodies, e.size = nil, e.bodies[:0], 0
}

// open returns the message without its bodies, and what must stand between the two. The bodies thus come as a second
// occurrence of their fields, which a reader merges with the first.
func (e *Envelope) open() (message proto.Message, joint []byte) {
	batch := e.packer.Batch()
	if message = batch; e.Response != nil {
		e.Response.Batch, message = batch, e.Response
	}
	if e.size == 0 {
		return message, nil
	}
	batch.Bodies = &e.packer.bodies
	_, path := bodiesOf(message)
	for _, number := range slices.Backward(path) {
		joint = append(protowire.AppendVarint(protowire.AppendTag(nil, number, protowire.BytesType), uint64(len(joint)+e.size)), joint...)
	}
	return message, joint
}
