package read

import (
	"context"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/datastream-director/datastream/director/config"
	"github.com/datastream-director/datastream/director/flow/address"
	"github.com/datastream-director/datastream/director/flow/batch"
	"github.com/datastream-director/datastream/director/flow/copies"
	"github.com/datastream-director/datastream/director/flow/sorted"
	"github.com/datastream-director/datastream/director/state"
	pb "github.com/datastream-director/datastream/plugins/proto"
	"github.com/datastream-director/datastream/plugins/record"
)

// begin takes the first message of a read, before any record of it.
func (s *session) begin(ctx context.Context, first *pb.ReadResponse) error {
	p, another := s.plan.Load(), s.coverage.IsAnother(s.Config, first)
	if s.dryRun || !p.Input.Traits.Changes {
		return nil
	}
	if another && (!first.CopyBegins || !s.coverage.Forced) {
		return copies.ErrAnotherSource
	}
	found := map[string]copies.Pruning{}
	for _, l := range p.Links {
		awaits := slices.Contains(s.awaiting, l.Target.Name)
		copied := first.CopyBegins && (awaits || !first.Requested)
		d, err := s.inspect(ctx, p.Input, l, copied)
		if err != nil {
			return err
		}
		if d.Copying, d.Forced, d.Stranger = true, awaits && s.coverage.Forced, d.Stranger || another; first.Requested {
			d.Namespaces = s.coverage.Namespaces
		}
		if copied {
			found[l.Target.Name] = d
		}
	}
	s.coverage.Source, s.coverage.Servers = first.Source, p.Input.Traits.Servers
	s.Prunings.Due.Store(false)
	return s.Prunings.Edit(ctx, func(byTarget map[string]copies.Pruning) {
		for name, d := range found {
			byTarget[name] = byTarget[name].Merge(d)
		}
	}, s.coverage.Change(p.Input.Name))
}

// inspect forgets the namespaces that are no longer watched. Before a copy it also looks into the containers of the rest.
func (s *session) inspect(ctx context.Context, in *config.Input, l *config.Link, copied bool) (d copies.Pruning, err error) {
	if !copies.Prunable(in, l) {
		return d, nil
	}
	fed, err := s.Prunings.NamespacesOf(ctx, l.Target.Name)
	if copied && (address.HasPlaces(s.Store, in.Name, l.Target.Name) || !s.Targets[l.Target.Name].Queue.Empty()) {
		d.Owed = 1
	}
	for _, namespace := range sorted.Union(fed, in.Traits.Namespaces) {
		container := copies.FixedContainer(in, l.Target, namespace)
		_, known := slices.BinarySearch(fed, namespace)
		switch {
		case err != nil:
		case !in.Watches(namespace):
			err = state.RemoveAll(ctx, s.Store, state.Feeds.Key(in.Name, l.Target.Name, namespace))
		case copied && d.Owed == 0 && container != "" && copies.TellsOurs(l) && s.Lists(l) && copies.Reaches(in, namespace, l.Target):
			if _, holds := s.Targets[l.Target.Name].Sample(ctx, container); holds {
				d.Owed, d.Stranger = 1, !known
			}
		}
	}
	return d, err
}

// meeting is a feed of one target.
type meeting struct {
	target string
	copies.Feed
}

// announce comes before batches are dispatched, and tells what must know of their writes.
func (c *conveyor) announce(ctx context.Context, batches []*batch.Batch) error {
	var first []meeting
	for _, b := range batches {
		for _, s := range b.Shipments {
			if b.Repeated {
				if err := c.witnesses.tell(ctx, s); err != nil {
					return err
				}
			}
			if !b.Processed && copies.Prunable(c.Config, s.Link) {
				first = c.meet(first, s)
			}
		}
	}
	if first == nil {
		return nil
	}
	return c.introduce(ctx, first)
}

// meet appends the namespaces and containers that a shipment is the first to write to.
func (c *conveyor) meet(first []meeting, s *batch.Shipment) []meeting {
	last, lists := copies.Feed{}, copies.TellsOurs(s.Link) && c.Lists(s.Link)
	for i := range s.Records {
		r := &s.Records[i]
		f := copies.Feed{Namespace: r.Namespace}
		if lists && r.Op == record.Copy {
			f.Container = r.Container
		}
		if f == last || !r.Op.HasBody() {
			continue
		}
		m := meeting{s.Link.Target.Name, f}
		if last = f; !c.met[m] {
			c.met[m], first = true, append(first, m)
		}
	}
	return first
}

// introduce stores the meetings that the store lacks, with a pruning where a copy has come to a container that holds
// documents already. There may be thousands, so they share their round trips.
func (c *conveyor) introduce(ctx context.Context, meetings []meeting) error {
	const parallelSamples = 8
	keys, known := make([][]byte, len(meetings)), make([]bool, len(meetings))
	for i, m := range meetings {
		keys[i] = state.Feeds.Key(c.Config.Name, m.target, m.Namespace, m.Container)
	}
	if err := c.Store.Get(ctx, keys, func(i int, _ []byte) { known[i] = true }); err != nil || !slices.Contains(known, false) {
		return err
	}
	found, holds := make([]copies.PriorSample, len(meetings)), make([]bool, len(meetings))
	var sampling errgroup.Group
	sampling.SetLimit(parallelSamples)
	for i, m := range meetings {
		if !known[i] && m.Container != "" {
			sampling.Go(func() error {
				found[i].Sample, holds[i] = c.Targets[m.target].Sample(ctx, m.Container)
				return nil
			})
		}
	}
	_ = sampling.Wait() // a container that could not be sampled may hold documents
	var changes state.Changes
	for i, key := range keys {
		if !known[i] {
			changes = append(changes, state.JSON(key, found[i]))
		}
	}
	return c.Prunings.Edit(ctx, func(byTarget map[string]copies.Pruning) {
		for i, m := range meetings {
			if d := byTarget[m.target]; holds[i] {
				d.Owed, d.Stranger = d.Owed+1, true
				byTarget[m.target] = d
			}
		}
	}, changes...)
}

// Lists reports whether audits list a link's containers, for which they must know the whole source. Of several shards
// the first does, where it can do the others no harm: it must learn what they write meanwhile, a version must guard
// each removal, and no address may be known to them alone.
func (s *Input) Lists(l *config.Link) bool {
	shard := s.Scope.InputShard()
	return shard == nil || shard.Index == 0 && s.Config.Traits.Follows && l.Target.Traits.Versioned && !l.Remembers
}
