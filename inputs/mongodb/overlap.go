package mongodb

import (
	"context"

	"go.mongodb.org/mongo-driver/v2/mongo"
	"golang.org/x/sync/errgroup"
)

// overlapped bounds the small queries that are under way at once, where each of many collections needs one.
const overlapped = 8

// overlap runs some queries side by side, within a call of after. A session serves one query at a time, so each gets
// its own, which sees all that the caller's would.
func (d *deployment) overlap(ctx context.Context, queries int, query func(ctx context.Context, i int) error) error {
	if queries == 1 {
		return query(ctx, 0)
	}
	var seen clusterTime
	if t := mongo.SessionFromContext(ctx).OperationTime(); t != nil { // it is not kept without causal consistency
		seen = clusterTimeOf(*t)
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(overlapped)
	for i := range queries {
		group.Go(func() error {
			return d.atOrAfter(ctx, seen, func(ctx context.Context) error { return query(ctx, i) })
		})
	}
	return group.Wait()
}
