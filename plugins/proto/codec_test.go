package pb

import (
	"bytes"
	"slices"
	"testing"

	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/proto"
	"pgregory.net/rapid"

	"github.com/datastream-director/datastream/plugins/plugintest/seeded"
	"github.com/datastream-director/datastream/plugins/record"
)

func inFrames(wire []byte, size int) (frames mem.BufferSlice) {
	for frame := range slices.Chunk(wire, size) {
		frames = append(frames, mem.SliceBuffer(frame))
	}
	return frames
}

// envelopeOf returns one that should arrive as the message.
func envelopeOf(t rapid.TB, message proto.Message) *Envelope {
	batch, _ := bodiesOf(message)
	records, err := batch.Unpack(nil)
	if err != nil {
		t.Fatal(err)
	}
	e := new(Envelope)
	e.Response, _ = proto.Clone(message).(*ReadResponse)
	for i := range records {
		e.Add(&records[i])
	}
	return e
}

func TestTheCodecAgreesWithProtobuf(t *testing.T) {
	seeded.Check(t, 100, func(t *rapid.T) {
		var records []record.Record
		for i, size := range rapid.SliceOf(rapid.IntRange(0, 9000)).Draw(t, "sizes") {
			records = append(records, record.Record{Namespace: "a.b", Version: int64(i), Key: record.StringKey("k"), Body: bytes.Repeat([]byte{byte(i)}, size), Meta: make([]byte, size/2)})
		}
		response := &ReadResponse{Seq: rapid.Uint64().Draw(t, "seq"), Batch: new(Packer).Pack(records), Positions: map[string][]byte{"p": {1}}, RoundDone: true}
		for _, sent := range []proto.Message{response, response.Batch} {
			marshalled, err := codec{}.Marshal(envelopeOf(t, sent))
			if err != nil {
				t.Fatal(err)
			}
			wire := marshalled.Materialize()
			// A cut message must be refused by both or read alike by both.
			for _, wire := range [][]byte{wire, wire[:rapid.IntRange(0, len(wire)).Draw(t, "cut")]} {
				ours, theirs := sent.ProtoReflect().New().Interface(), sent.ProtoReflect().New().Interface()
				ourErr, theirErr := codec{}.Unmarshal(inFrames(wire, rapid.IntRange(100, 20_000).Draw(t, "frame")), ours), proto.Unmarshal(wire, theirs)
				if (ourErr == nil) != (theirErr == nil) || ourErr == nil && !proto.Equal(ours, theirs) {
					t.Fatalf("%d bytes are read differently: %v, %v", len(wire), ourErr, theirErr)
				}
				if len(wire) == marshalled.Len() && !proto.Equal(ours, sent) {
					t.Fatal("the message has changed")
				}
				if batch, ok := ours.(*Batch); ok {
					batch.Recycle()
				}
			}
		}
	})
}
