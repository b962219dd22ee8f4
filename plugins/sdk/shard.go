package sdk

import (
	"context"

	pb "github.com/datastream-director/datastream/plugins/proto"
	"github.com/datastream-director/datastream/plugins/record"
)

// Shard is one of the parts into which an input is split.
type Shard = pb.Shard

// Sharder is a described input that can be split among directors. Given a Start.Shard, its Read sends only that
// shard's records, and every drop. An input of changes must be a Holder too.
type Sharder interface {
	// Reshard turns the positions of all shards into those of count shards, from which nothing is lost. Records may
	// be repeated. A whole input is one shard, and a shard that has not begun has no positions. It uses no network.
	Reshard(old []map[string][]byte, count int) ([]map[string][]byte, error)
}

// Holder tells the shards' documents apart, so that one shard never removes another's.
type Holder interface {
	// Holds reports for each record whether Read would send its document to the shard, also if there is no such
	// document. Only the key may count, since nothing else need be set. Calls may come at any time, several at once.
	Holds(ctx context.Context, shard *Shard, documents []record.Record) ([]bool, error)
}

func isShardable(input Input, traits *InputTraits) bool {
	_, reshards := input.(Sharder)
	_, holds := input.(Holder)
	return reshards && (holds || !traits.Changes)
}

func (s *server) Reshard(ctx context.Context, request *pb.ReshardRequest) (*pb.ReshardResponse, error) {
	c, err := s.configured()
	if err != nil {
		return nil, err
	}
	input, ok := c.input.(Sharder)
	if !ok {
		return s.UnimplementedInputServer.Reshard(ctx, request)
	}
	var old []map[string][]byte
	for _, shard := range request.Shards {
		old = append(old, shard.Positions)
	}
	shards, err := input.Reshard(old, int(request.Count))
	response := new(pb.ReshardResponse)
	for _, positions := range shards {
		response.Shards = append(response.Shards, &pb.Positions{Positions: positions})
	}
	return response, toStatus(err)
}

func (s *server) Holds(ctx context.Context, request *pb.HoldsRequest) (*pb.HoldsResponse, error) {
	c, documents, err := s.receive(request.Batch)
	defer s.buffers.put(documents)
	if err != nil {
		return nil, err
	}
	input, ok := c.input.(Holder)
	if !ok {
		return s.UnimplementedInputServer.Holds(ctx, request)
	}
	held, err := input.Holds(ctx, request.Shard, *documents)
	return &pb.HoldsResponse{Held: held}, toStatus(err)
}
