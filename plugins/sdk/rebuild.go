package sdk

import (
	"context"

	pb "github.com/datastream-director/datastream/plugins/proto"
)

// Rebuilder is a target in which a new container can take over an old one's name in one step. During a rebuild
// director writes every record twice: to its container, and to a successor whose name is that and a suffix.
type Rebuilder interface {
	// BeginRebuild returns a suffix that no container has, or why these cannot be rebuilt. It should create their
	// successors, since a fault that shows only in Write holds up the containers that serve too. A warning
	// tells the user what the swap will cost the containers' readers, if anything.
	BeginRebuild(ctx context.Context, containers []string) (suffix, warning string, err error)
	// Swap has every successor with the suffix serve under its container's name, and keeps what served before. A
	// container that has no successor gets an empty one. No writes come meanwhile. After a failure it is called again,
	// unless that comes from Fatalf, which says that nothing has changed. Without force it refuses to serve fewer documents.
	Swap(ctx context.Context, suffix string, containers []string, force bool) ([]*Swapped, error)
	// CancelRebuild removes the successors that do not serve.
	CancelRebuild(ctx context.Context, suffix string) error
}

// Swapped is described in plugin.proto.
type Swapped = pb.Swapped

func (s *server) Rebuild(ctx context.Context, request *pb.RebuildRequest) (*pb.RebuildResponse, error) {
	c, err := s.configured()
	if err != nil {
		return nil, err
	}
	target, ok := c.target.(Rebuilder)
	response := new(pb.RebuildResponse)
	switch step := request.Step; {
	case ok && step == pb.RebuildRequest_STEP_BEGIN:
		response.Suffix, response.Warning, err = target.BeginRebuild(ctx, request.Containers)
	case ok && step == pb.RebuildRequest_STEP_SWAP:
		response.Swapped, err = target.Swap(ctx, request.Suffix, request.Containers, request.Force)
	case ok && step == pb.RebuildRequest_STEP_CANCEL:
		err = target.CancelRebuild(ctx, request.Suffix)
	default:
		return s.UnimplementedTargetServer.Rebuild(ctx, request)
	}
	return response, toStatus(err)
}
