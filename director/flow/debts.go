package flow

import (
	"bytes"
	"context"
	"maps"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/datastream-director/datastream/director/config"
	"github.com/datastream-director/datastream/director/host"
	"github.com/datastream-director/datastream/director/state"
	pb "github.com/datastream-director/datastream/plugins/proto"
	"github.com/datastream-director/datastream/plugins/record"
)

// debts notes which of an input's targets held documents before a copy, so that they are pruned after it. Each note
// is in the store before the copy's first write, and stays until the pruning is done.
type debts struct {
	store state.Store
	input string

	editing sync.Mutex
	// due says that no copy is under way, and that the debts have not been looked at since.
	due     atomic.Bool
	changed signal
}

type debt struct {
	Copying bool `json:"copying,omitempty"`
	// Owed counts the reasons to prune, so that one that comes during a pruning is not lost.
	Owed int `json:"owed,omitempty"`
	// Forced says that the user has asked for the copy, and Namespaces, if set, for that of only those.
	Forced     bool     `json:"forced,omitempty"`
	Namespaces []string `json:"namespaces,omitempty"`
	// Stranger says that nothing shows the target's documents to be from this source.
	Stranger bool `json:"stranger,omitempty"`
	// Refusal is why the input has stopped. It holds until a copy is forced.
	Refusal string `json:"refusal,omitempty"`
}

// newDebts returns those of an input.
func newDebts(store state.Store, input string) *debts { return &debts{store: store, input: input} }

// load returns them by target.
func (d *debts) load(ctx context.Context) (map[string]debt, error) {
	byTarget := map[string]debt{}
	_, err := state.GetJSON(ctx, d.store, state.Debts.Key(d.input), &byTarget)
	return byTarget, err
}

// edit stores what change makes of the debts, together with more.
func (d *debts) edit(ctx context.Context, change func(byTarget map[string]debt), more ...state.Change) error {
	d.editing.Lock()
	defer d.editing.Unlock()
	before, err := d.load(ctx)
	if err != nil {
		return err
	}
	after := maps.Clone(before)
	change(after)
	if maps.DeleteFunc(after, func(_ string, one debt) bool { return !one.Copying && one.Owed == 0 }); !reflect.DeepEqual(before, after) {
		more = append(more, state.JSON(state.Debts.Key(d.input), after))
	}
	return d.store.Apply(ctx, more)
}

// namespacesOf returns those that have fed a target.
func (d *debts) namespacesOf(ctx context.Context, target string) (namespaces []string, err error) {
	prefix := state.Feeds.Key(d.input, target)
	err = d.store.Scan(ctx, prefix, nil, func(key, _ []byte) bool {
		namespace, _, _ := bytes.Cut(key[len(prefix):], []byte{0})
		namespaces = append(namespaces, string(namespace))
		return true
	})
	return slices.Compact(namespaces), err
}

// prunable reports whether what has gone from an input's source can be found, and is to be removed from a target.
func prunable(in *config.Input, l *config.Link) bool {
	traits := l.Target.Traits
	return in.Traits.LooksUp && l.Target.Mirrors() && !traits.IgnoreDeletes && !traits.IgnoreDrops && !in.DryRun()
}

var errAnotherSource = host.Fatal("the source is another one than before, so nothing was removed; restore the input's settings, " +
	"or run director resync to make the targets equal to this source")

// isAnother judges by the first message of a read. Servers can be renamed, so they count only for a copy that nothing else vouches for.
func (s *served) isAnother(in *config.Input, first *pb.ReadResponse) bool {
	if s.Source != "" && first.Source != "" {
		return s.Source != first.Source
	}
	return first.CopyBegins && s.Servers != nil && !config.SameDeployment(s.Servers, in.Traits.Servers)
}

// begin takes the first message of a read, before any record of it.
func (s *session) begin(ctx context.Context, first *pb.ReadResponse) error {
	p, another := s.plan.Load(), s.served.isAnother(s.input, first)
	if s.dryRun || !p.input.Traits.Changes {
		return nil
	}
	if another && (!first.CopyBegins || !s.served.Forced) {
		return errAnotherSource
	}
	found := map[string]debt{}
	for _, l := range p.links {
		awaits := slices.Contains(s.awaiting, l.Target.Name)
		copied := first.CopyBegins && (awaits || !first.Requested)
		d, err := s.inspect(ctx, p.input, l, copied)
		if err != nil {
			return err
		}
		if d.Copying, d.Forced, d.Stranger = true, awaits && s.served.Forced, d.Stranger || another; first.Requested {
			d.Namespaces = s.served.Namespaces
		}
		if copied {
			found[l.Target.Name] = d
		}
	}
	s.served.Source, s.served.Servers = first.Source, p.input.Traits.Servers
	s.debts.due.Store(false)
	return s.debts.edit(ctx, func(byTarget map[string]debt) {
		for name, d := range found {
			byTarget[name] = byTarget[name].joined(d)
		}
	}, s.served.change(p.input.Name))
}

// joined returns the debt for a new copy, with what is left of an earlier one.
func (d debt) joined(next debt) debt {
	if d.Owed > 0 && (d.Namespaces == nil || !next.Forced) || next.Namespaces == nil {
		next.Namespaces = nil
	} else {
		next.Namespaces = union(d.Namespaces, next.Namespaces)
	}
	if next.Owed, next.Stranger = next.Owed+d.Owed, next.Stranger || d.Stranger; !next.Forced {
		next.Refusal = d.Refusal
	}
	return next
}

// inspect forgets the namespaces that are no longer watched. Before a copy it also looks into the containers of the rest.
func (s *session) inspect(ctx context.Context, in *config.Input, l *config.Link, copied bool) (d debt, err error) {
	if !prunable(in, l) {
		return d, nil
	}
	fed, err := s.debts.namespacesOf(ctx, l.Target.Name)
	if copied && (hasPlaces(s.store, in.Name, l.Target.Name) || !s.outlets[l.Target.Name].queue.empty()) {
		d.Owed = 1
	}
	for _, namespace := range union(fed, in.Traits.Namespaces) {
		container := fixedContainer(in, l.Target, namespace)
		_, known := slices.BinarySearch(fed, namespace)
		switch {
		case err != nil:
		case !in.Watches(namespace):
			err = state.RemoveAll(ctx, s.store, state.Feeds.Key(in.Name, l.Target.Name, namespace))
		case copied && d.Owed == 0 && container != "" && tellsOurs(l) && s.lists(l) && reaches(in, namespace, l.Target):
			if _, holds := s.outlets[l.Target.Name].glance(ctx, container); holds {
				d.Owed, d.Stranger = 1, !known
			}
		}
	}
	return d, err
}

// meeting is a feed of one target.
type meeting struct {
	target string
	feed
}

// announce comes before batches are dispatched, and tells what must know of their writes.
func (c *conveyor) announce(ctx context.Context, batches []*batch) (err error) {
	for _, b := range batches {
		for _, s := range b.shipments {
			if err == nil && b.repeated {
				err = c.witnesses.tell(ctx, s)
			}
			if err == nil && !b.processed && prunable(c.input, s.link) {
				err = c.meet(ctx, s)
			}
		}
	}
	return err
}

// meet notes the namespaces and containers that a shipment is the first to write to.
func (c *conveyor) meet(ctx context.Context, s *shipment) error {
	last, lists := feed{}, tellsOurs(s.link) && c.lists(s.link)
	for i := range s.records {
		r := &s.records[i]
		f := feed{namespace: r.Namespace}
		if lists && r.Op == record.Copy {
			f.container = r.Container
		}
		if f == last || !r.Op.HasBody() {
			continue
		}
		if last = f; !c.met[meeting{s.link.Target.Name, f}] {
			if err := c.introduce(ctx, meeting{s.link.Target.Name, f}); err != nil {
				return err
			}
		}
	}
	return nil
}

// introduce stores a meeting, with a debt if a copy has come to a container that holds documents already.
func (c *conveyor) introduce(ctx context.Context, m meeting) error {
	key := state.Feeds.Key(c.input.Name, m.target, m.namespace, m.container)
	known, err := state.GetValue(ctx, c.store, key)
	if c.met[m] = true; known != nil || err != nil {
		return err
	}
	var found heritage
	holds := false
	if m.container != "" {
		found.Sample, holds = c.outlets[m.target].glance(ctx, m.container)
	}
	return c.debts.edit(ctx, func(byTarget map[string]debt) {
		if d := byTarget[m.target]; holds {
			d.Owed, d.Stranger = d.Owed+1, true
			byTarget[m.target] = d
		}
	}, state.JSON(key, found))
}

// finishCopy is called when a round is done and all of it is stored.
func (d *debts) finishCopy(ctx context.Context) error {
	defer d.changed.notify()
	defer d.due.Store(true)
	return d.edit(ctx, func(byTarget map[string]debt) {
		for name, one := range byTarget {
			one.Copying = false
			byTarget[name] = one
		}
	})
}
