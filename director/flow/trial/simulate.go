package trial

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"slices"

	"github.com/datastream-director/datastream/director/config"
	"github.com/datastream-director/datastream/director/flow/address"
	"github.com/datastream-director/datastream/director/flow/batch"
	"github.com/datastream-director/datastream/director/flow/dispatch"
	"github.com/datastream-director/datastream/director/flow/lookup"
	"github.com/datastream-director/datastream/director/flow/monitor"
	"github.com/datastream-director/datastream/director/flow/route"
	"github.com/datastream-director/datastream/director/flow/task"
	"github.com/datastream-director/datastream/director/host"
	"github.com/datastream-director/datastream/director/state"
	"github.com/datastream-director/datastream/plugins/record"
)

// outcome is a record that a target would get or, if reason is set, the dead letter that would be made instead.
type outcome struct {
	record.Record
	reason string
}

// simulate takes records through an input's routes, as a run from an empty state would, with no input or target. It returns
// the outcomes by target.
func simulate(ctx context.Context, in *config.Input, records []record.Record, joined map[string][]json.RawMessage) (map[string][]outcome, error) {
	outcomes := map[string][]outcome{}
	return outcomes, withPlan(ctx, in, func(ctx context.Context, p *route.Plan) error {
		d, err := dispatch.New(ctx, p.Store, in.Name, p.Links, nil, func(_ context.Context, b *batch.Batch) error {
			for _, s := range b.Shipments {
				for _, r := range s.Records {
					outcomes[s.Link.Target.Name] = append(outcomes[s.Link.Target.Name], outcome{Record: r})
				}
			}
			for _, letter := range b.Letters {
				for _, l := range in.Links {
					if name := l.Target.Name; letter.Target == "" || letter.Target == name {
						outcomes[name] = append(outcomes[name], outcome{letter.Record(), letter.Reason})
					}
				}
			}
			return nil
		})
		for one := range slices.Chunk(records, 1) {
			b := batch.New(ctx, in.Name)
			if b.Records = one; err == nil {
				err = p.Route(ctx, b, route.Options{Finder: lookup.NewFinder(askGiven(joined))})
			}
			if err == nil {
				err = d.Dispatch(ctx, []*batch.Batch{b})
			}
		}
		return err
	})
}

// withPlan gives work the plan of an input, with an empty state and processors of its own, for a limited time.
func withPlan(ctx context.Context, in *config.Input, work func(context.Context, *route.Plan) error) error {
	store, err := state.OpenMemory()
	if err != nil {
		return err
	}
	defer store.Close()
	log, processors := slog.New(slog.DiscardHandler), map[string]*route.Processor{}
	for _, c := range in.Processors {
		processors[c.Fingerprint] = route.StartProcessor(c.Name, host.Supervise(c.Spec, log), monitor.NewHealth(log, new(monitor.Meter), monitor.Checking))
	}
	defer task.InParallel(processors, (*route.Processor).Close)
	ctx, cancel := context.WithTimeout(ctx, task.DrainLimit)
	defer cancel()
	err = work(ctx, route.NewPlan(route.Env{Store: store, Log: log, Claims: address.NewClaims(store, log), Records: new(batch.Pool), Processors: processors}, in))
	for _, p := range processors {
		if err != nil && p.Health.Failing() {
			return fmt.Errorf("processor %s: %w", p.Name, p.Health.Trouble())
		}
	}
	return err
}
