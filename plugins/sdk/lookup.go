package sdk

import (
	"context"

	"google.golang.org/grpc"

	pb "github.com/datastream-director/datastream/plugins/proto"
	"github.com/datastream-director/datastream/plugins/record"
)

// Lookuper is an input of changes that can read single documents again. director needs that to repair a target and
// to replay a dead letter.
type Lookuper interface {
	// Lookup takes records that have only a namespace and a key. It passes each document to yield, in pages, as Read
	// would send it: as a copy, or as a delete if it is gone. They must be at least as new as all that Read has
	// emitted, and so must their versions. Calls may come at any time, several at once.
	Lookup(ctx context.Context, positions map[string][]byte, wanted []record.Record, yield func([]record.Record) error) error
}

func (s *server) Lookup(request *pb.LookupRequest, stream grpc.ServerStreamingServer[pb.LookupResponse]) error {
	c, wanted, err := s.receive(request.Batch)
	defer s.buffers.put(wanted)
	if err != nil {
		return err
	}
	input, ok := c.input.(Lookuper)
	if !ok {
		return s.UnimplementedInputServer.Lookup(request, stream)
	}
	var packer pb.Packer
	return toStatus(input.Lookup(stream.Context(), request.Positions, *wanted, func(page []record.Record) error {
		return stream.Send(&pb.LookupResponse{Batch: packer.Pack(page)})
	}))
}
