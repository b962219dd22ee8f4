package admin

import (
	"context"

	"github.com/datastream-director/datastream/director/flow/rebuild"
)

// Rebuild starts a rebuild, has it go on, or cancels it. Where no director runs, the work lasts as long as the client.
func (s *Service) Rebuild(request rebuild.Request, reply *rebuild.Rebuild) (err error) {
	ctx := context.Background()
	s.Engine.RebuildInStandby()
	if err = s.awake(ctx); err == nil {
		*reply, err = s.Engine.Rebuild(ctx, request)
	}
	return err
}

// Rebuild is Service.Rebuild.
func (c *Client) Rebuild(r rebuild.Request) (rebuild.Rebuild, error) {
	return call[rebuild.Rebuild](c, "Rebuild", r)
}

// Rebuilds returns the latest rebuild of each target that has had one.
func (s *Service) Rebuilds(_ struct{}, all *[]rebuild.Rebuild) error {
	*all = append([]rebuild.Rebuild{}, s.Engine.Rebuilds()...)
	return nil
}

// Rebuilds is Service.Rebuilds.
func (c *Client) Rebuilds() ([]rebuild.Rebuild, error) {
	return call[[]rebuild.Rebuild](c, "Rebuilds", struct{}{})
}
