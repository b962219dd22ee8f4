package sdk

import (
	"bytes"
	"context"

	pb "github.com/datastream-director/datastream/plugins/proto"
)

// Observer is an input that is shown director's status, as often as the ObserveSeconds of its traits say.
type Observer interface {
	// Observe takes a JSON object, which it may keep. It must not block.
	Observe(status []byte)
}

func (s *server) Observe(ctx context.Context, request *pb.ObserveRequest) (*pb.ObserveResponse, error) {
	c, err := s.configured()
	if err != nil {
		return nil, err
	}
	observer, ok := c.input.(Observer)
	if !ok {
		return s.UnimplementedInputServer.Observe(ctx, request)
	}
	observer.Observe(bytes.Clone(request.Status))
	return new(pb.ObserveResponse), nil
}
