package main

import (
	"context"
	"errors"

	"github.com/datastream-director/datastream/director/admin"
	"github.com/datastream-director/datastream/director/cluster"
	"github.com/datastream-director/datastream/director/config"
	"github.com/datastream-director/datastream/director/flow"
	"github.com/datastream-director/datastream/director/flow/monitor"
	"github.com/datastream-director/datastream/director/state"
	pb "github.com/datastream-director/datastream/plugins/proto"
)

// worker runs a config: all of it as an engine, or its share as a member of a cluster.
type worker interface {
	Apply(context.Context, *config.Config) (flow.Changes, error)
	Wait(context.Context) error
	Close(context.Context)
	Status() monitor.Status
	Progress() map[string]*pb.Progress
	Counts() flow.Counts
}

// seat is all in which a lone director differs from a member of a cluster.
type seat struct {
	store   state.Store
	worker  worker
	service *admin.Service
	// status is that of this process alone.
	status func() monitor.Status
	// commands serves the console, and serve lets the command line in.
	commands *admin.Client
	serve    func() (stop func(), err error)
}

func openLone(ctx context.Context, dir string, o flow.Options, reloader *admin.Reloader) (_ *seat, err error) {
	if o.Store, err = state.Open(ctx, dir, o.Log); err != nil {
		return nil, err
	}
	engine, err := flow.Open(ctx, o)
	if err != nil {
		return nil, errors.Join(err, o.Store.Close())
	}
	service := &admin.Service{Store: o.Store, Engine: engine, Reloader: reloader}
	return &seat{
		store: o.Store, worker: engine, service: service, commands: service.Client(),
		status: func() monitor.Status { return reloader.Complete(engine.Status()) },
		serve:  func() (func(), error) { return service.Serve(dir) },
	}, nil
}

// openMember does not wait for the store, so that the probes can tell why it is away.
func openMember(_ context.Context, uri string, o flow.Options, reloader *admin.Reloader) (*seat, error) {
	store, err := state.Dial(uri)
	if err != nil {
		return nil, err
	}
	service := &admin.Service{Store: store, Reloader: reloader}
	member := cluster.NewMember(cluster.Options{
		Store: store, Engine: o, Answer: service.Answer, AnswerFor: service.AnswerFor,
		Complete: func(status monitor.Status) monitor.Status {
			status.Listen = service.Listen
			return reloader.Complete(status)
		},
	})
	return &seat{
		store: store, worker: member, service: service, status: member.Status, commands: admin.ClusterClient(store),
		serve: func() (func(), error) { return func() {}, nil }, // commands come through the store
	}, nil
}
