package admin

import (
	"context"

	"github.com/datastream-director/datastream/director/flow"
)

// Rebuild starts a rebuild, has it go on, or cancels it. Where no director runs, the work lasts as long as the client.
func (s *Service) Rebuild(request flow.RebuildRequest, reply *flow.Rebuild) (err error) {
	ctx := context.Background()
	s.Engine.RebuildInStandby()
	if err = s.awake(ctx); err == nil {
		*reply, err = s.Engine.Rebuild(ctx, request)
	}
	return err
}

// Rebuild is Service.Rebuild.
func (c *Client) Rebuild(r flow.RebuildRequest) (flow.Rebuild, error) {
	return call[flow.Rebuild](c, "Rebuild", r)
}

// Rebuilds returns the latest rebuild of each target that has had one.
func (s *Service) Rebuilds(_ struct{}, all *[]flow.Rebuild) error {
	*all = append([]flow.Rebuild{}, s.Engine.Rebuilds()...)
	return nil
}

// Rebuilds is Service.Rebuilds.
func (c *Client) Rebuilds() ([]flow.Rebuild, error) {
	return call[[]flow.Rebuild](c, "Rebuilds", struct{}{})
}
