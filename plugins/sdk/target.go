package sdk

import (
	"context"
	"sync"

	"google.golang.org/grpc"

	pb "github.com/datastream-director/datastream/plugins/proto"
	"github.com/datastream-director/datastream/plugins/record"
)

// Target writes records somewhere.
type Target interface {
	// Write returns when each record is durable or has a Failure. After an error, all are sent again, so a
	// repeated write should be harmless. The records are valid only until it returns.
	//
	// Calls come one at a time, unless the target's traits say otherwise. Concurrent calls never share an
	// address, and a target that keeps the latest records never finds one address twice in a call.
	Write(ctx context.Context, records []record.Record) ([]Failure, error)
}

// DescribedTarget is a target with templates or other traits. One without is a log of every record.
type DescribedTarget interface {
	Traits() *TargetTraits
}

// Scanner is a target that can list what it holds. director needs that to carry out a drop without having
// remembered each address.
type Scanner interface {
	// Scan passes every document of a container to yield, in pages, as records with the address that a delete
	// would need, and the version if the target is versioned. It must see every write that has returned.
	Scan(ctx context.Context, container string, yield func([]record.Record) error) error
}

// The parts of a target's traits. plugin.proto describes their fields.
type (
	TargetTraits = pb.TargetTraits
	Template     = pb.Template
	Name         = pb.Name
)

// Failure is the verdict on a record that was not written.
type Failure struct {
	Index int
	// Rejected says that the target will never take this record, which makes it a dead letter. Otherwise it is
	// sent again.
	Rejected bool
	Reason   string
}

// Reject returns the failure of a record that the target will never take.
func Reject(index int, reason string) Failure {
	return Failure{Index: index, Rejected: true, Reason: reason}
}

// Retry returns the failure of a record that should be sent again.
func Retry(index int, reason string) Failure { return Failure{Index: index, Reason: reason} }

type recordBuffers struct{ pool sync.Pool }

func (b *recordBuffers) get() *[]record.Record {
	if buffer, ok := b.pool.Get().(*[]record.Record); ok {
		return buffer
	}
	return new([]record.Record)
}

func (b *recordBuffers) put(buffer *[]record.Record) {
	clear(*buffer)
	b.pool.Put(buffer)
}

// receive returns the component that a call is for, and the call's records in a buffer from the pool.
func (s *server) receive(batch *pb.Batch) (c *component, records *[]record.Record, err error) {
	records = s.buffers.get()
	if c, err = s.configured(); err == nil {
		*records, err = batch.Unpack(*records)
	}
	return c, records, err
}

func (s *server) Write(ctx context.Context, batch *pb.Batch) (*pb.WriteResponse, error) {
	c, records, err := s.receive(batch)
	defer s.buffers.put(records)
	if err != nil {
		return nil, err
	}
	failures, err := c.target.Write(ctx, *records)
	if err != nil {
		return nil, toStatus(err)
	}
	defer batch.Recycle()
	response := &pb.WriteResponse{Counts: c.env.takeCounts()}
	for _, f := range failures {
		response.Failures = append(response.Failures, &pb.Failure{Index: uint32(f.Index), Rejected: f.Rejected, Reason: pb.Text(f.Reason)})
	}
	return response, nil
}

func (s *server) Scan(request *pb.ScanRequest, stream grpc.ServerStreamingServer[pb.ScanResponse]) error {
	c, err := s.configured()
	if err != nil {
		return err
	}
	scanner, ok := c.target.(Scanner)
	if !ok {
		return s.UnimplementedTargetServer.Scan(request, stream)
	}
	var packer pb.Packer
	return toStatus(scanner.Scan(stream.Context(), request.Container, func(page []record.Record) error {
		return stream.Send(&pb.ScanResponse{Batch: packer.Pack(page)})
	}))
}
