package read

import (
	"context"
	"slices"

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
func (c *conveyor) announce(ctx context.Context, batches []*batch.Batch) (err error) {
	for _, b := range batches {
		for _, s := range b.Shipments {
			if err == nil && b.Repeated {
				err = c.witnesses.tell(ctx, s)
			}
			if err == nil && !b.Processed && copies.Prunable(c.Config, s.Link) {
				err = c.meet(ctx, s)
			}
		}
	}
	return err
}

// meet notes the namespaces and containers that a shipment is the first to write to.
func (c *conveyor) meet(ctx context.Context, s *batch.Shipment) error {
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
		if last = f; !c.met[meeting{s.Link.Target.Name, f}] {
			if err := c.introduce(ctx, meeting{s.Link.Target.Name, f}); err != nil {
				return err
			}
		}
	}
	return nil
}

// introduce stores a meeting, with a pruning if a copy has come to a container that holds documents already.
func (c *conveyor) introduce(ctx context.Context, m meeting) error {
	key := state.Feeds.Key(c.Config.Name, m.target, m.Namespace, m.Container)
	known, err := state.GetValue(ctx, c.Store, key)
	if c.met[m] = true; known != nil || err != nil {
		return err
	}
	var found copies.PriorSample
	holds := false
	if m.Container != "" {
		found.Sample, holds = c.Targets[m.target].Sample(ctx, m.Container)
	}
	return c.Prunings.Edit(ctx, func(byTarget map[string]copies.Pruning) {
		if d := byTarget[m.target]; holds {
			d.Owed, d.Stranger = d.Owed+1, true
			byTarget[m.target] = d
		}
	}, state.JSON(key, found))
}

// Lists reports whether audits list a link's containers, for which they must know the whole source. Of several shards
// the first does, where it can do the others no harm: it must learn what they write meanwhile, a version must guard
// each removal, and no address may be known to them alone.
func (s *Input) Lists(l *config.Link) bool {
	shard := s.Scope.InputShard()
	return shard == nil || shard.Index == 0 && s.Config.Traits.Follows && l.Target.Traits.Versioned && !l.Remembers
}
