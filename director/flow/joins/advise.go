package joins

import (
	"context"
	"slices"
	"time"

	"github.com/datastream-director/datastream/director/config"
	"github.com/datastream-director/datastream/director/host"
	"github.com/datastream-director/datastream/pipelines/join"
	pb "github.com/datastream-director/datastream/plugins/proto"
)

// Advise returns what the input's source lacks to serve its joins quickly. It fails if it cannot serve them.
func Advise(ctx context.Context, in *config.Input, supervisor *host.Supervisor) (advice []string, err error) {
	const limit = time.Minute
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	var requests []*pb.AdviseRequest
	for _, t := range fieldsOf(in) {
		if r := t.relation; r == nil {
			requests = append(requests, &pb.AdviseRequest{Namespace: t.namespace, Field: t.path, Watched: in.Traits.Follows})
		} else {
			chained := slices.ContainsFunc(in.Traits.Relations, func(other *pb.Relation) bool { return other.Namespace == r.From })
			requests = append(requests,
				&pb.AdviseRequest{Namespace: r.From, Field: join.KeyField, Watched: in.Traits.Follows && !chained},
				&pb.AdviseRequest{Namespace: r.Namespace, Field: r.LocalField})
		}
	}
	for _, request := range requests {
		p, err := supervisor.Process(ctx)
		if err != nil {
			return nil, err
		}
		response, err := p.Advise(ctx, request)
		if err != nil {
			return nil, p.Explain(err)
		}
		if response.Advice != "" && !slices.Contains(advice, response.Advice) {
			advice = append(advice, response.Advice)
		}
	}
	return advice, nil
}
