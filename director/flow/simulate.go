package flow

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"slices"

	"github.com/datastream-director/datastream/director/config"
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
	return outcomes, rehearse(ctx, in, func(ctx context.Context, p *plan) error {
		d, err := newDispatcher(ctx, p.store, in.Name, p.links, nil, func(_ context.Context, b *batch) error {
			for _, s := range b.shipments {
				for _, r := range s.records {
					outcomes[s.link.Target.Name] = append(outcomes[s.link.Target.Name], outcome{Record: r})
				}
			}
			for _, letter := range b.letters {
				for _, l := range in.Links {
					if name := l.Target.Name; letter.Target == "" || letter.Target == name {
						outcomes[name] = append(outcomes[name], outcome{letter.Record(), letter.Reason})
					}
				}
			}
			return nil
		})
		for one := range slices.Chunk(records, 1) {
			b := newBatch(ctx, in.Name)
			if b.records = one; err == nil {
				err = p.route(ctx, b, routeOptions{finder: newFinder(askGiven(joined))})
			}
			if err == nil {
				err = d.dispatch(ctx, []*batch{b})
			}
		}
		return err
	})
}

// rehearse gives work the plan of an input, with an empty state and processors of its own, for a limited time.
func rehearse(ctx context.Context, in *config.Input, work func(context.Context, *plan) error) error {
	store, err := state.OpenMemory()
	if err != nil {
		return err
	}
	defer store.Close()
	log, processors := slog.New(slog.DiscardHandler), map[string]*processor{}
	for _, c := range in.Processors {
		processors[c.Fingerprint] = startProcessor(c.Name, host.Supervise(c.Spec, log), newHealth(log, new(meter), checking))
	}
	defer inParallel(processors, (*processor).close)
	ctx, cancel := context.WithTimeout(ctx, drainLimit)
	defer cancel()
	err = work(ctx, newPlan(routeEnv{store: store, log: log, claims: newClaims(store, log), records: new(recordPool), processors: processors}, in))
	for _, p := range processors {
		if err != nil && p.health.failing() {
			return fmt.Errorf("processor %s: %w", p.name, p.health.trouble())
		}
	}
	return err
}
