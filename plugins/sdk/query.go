package sdk

import (
	"context"
	"errors"
	"fmt"

	"google.golang.org/grpc"

	pb "github.com/datastream-director/datastream/plugins/proto"
	"github.com/datastream-director/datastream/plugins/record"
)

// Querier is a Lookuper that can serve joins. Its Read must also report the changes of Start.Joined.
type Querier interface {
	Lookuper
	// Query passes the documents that match to yield, in pages, as copies. They must be at least as new as all that
	// Read has emitted. Calls may come at any time, several at once.
	Query(ctx context.Context, q *Query, yield func([]record.Record) error) error
	// Advise says what the source lacks to answer a query by that field quickly, or nothing. It fails if the namespace
	// is to be watched and cannot be.
	Advise(ctx context.Context, namespace, field string, watched bool) (string, error)
}

// plugin.proto describes the fields of these.
type (
	Query    = pb.QueryRequest
	Joined   = pb.Joined
	Relation = pb.Relation
)

type refusal struct{ error }

// Refusef returns the error of a query that can never be answered. It fails only the records that asked.
func Refusef(format string, args ...any) error { return refusal{fmt.Errorf(format, args...)} }

func (s *server) Query(q *pb.QueryRequest, stream grpc.ServerStreamingServer[pb.QueryResponse]) error {
	c, err := s.configured()
	if err != nil {
		return err
	}
	input, ok := c.input.(Querier)
	if !ok {
		return s.UnimplementedInputServer.Query(q, stream)
	}
	var packer pb.Packer
	err = input.Query(stream.Context(), q, func(page []record.Record) error {
		return stream.Send(&pb.QueryResponse{Batch: packer.Pack(page)})
	})
	if refused, ok := errors.AsType[refusal](err); ok {
		return stream.Send(&pb.QueryResponse{Refusal: pb.Text(refused.Error())})
	}
	return toStatus(err)
}

func (s *server) Advise(ctx context.Context, request *pb.AdviseRequest) (*pb.AdviseResponse, error) {
	c, err := s.configured()
	if err != nil {
		return nil, err
	}
	input, ok := c.input.(Querier)
	if !ok {
		return s.UnimplementedInputServer.Advise(ctx, request)
	}
	advice, err := input.Advise(ctx, request.Namespace, request.Field, request.Watched)
	return &pb.AdviseResponse{Advice: pb.Text(advice)}, toStatus(err)
}
