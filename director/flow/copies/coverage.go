// Package copies is what the store knows of an input's copies. [Coverage] says which targets have had one and which
// await one, and [Prunings] which must be rid of old documents after it.
package copies

import (
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/datastream-director/datastream/director/config"
	"github.com/datastream-director/datastream/director/flow/address"
	"github.com/datastream-director/datastream/director/flow/sorted"
	"github.com/datastream-director/datastream/director/host"
	"github.com/datastream-director/datastream/director/state"
	pb "github.com/datastream-director/datastream/plugins/proto"
)

// Coverage is what the store knows of the targets that an input has fed, and of the copy that some of them await.
type Coverage struct {
	Targets map[string]Covered `json:"targets"`
	// Homes holds where each target that was ever fed has last written. Its remembered addresses hold only there.
	Homes map[string]home `json:"homes"`
	// Round counts the times that a copy was asked for.
	Round    uint64   `json:"round"`
	Awaiting []string `json:"awaiting,omitempty"`
	// Namespaces limits the awaited copy. Empty is all.
	Namespaces []string `json:"namespaces,omitempty"`
	Forced     bool     `json:"forced,omitempty"`
	// Source is what the input has last called its source, and Servers is where that was.
	Source  string   `json:"source,omitempty"`
	Servers []string `json:"servers,omitempty"`
}

type home struct {
	Type    string   `json:"type"`
	Servers []string `json:"servers,omitempty"`
}

func (h home) sameAs(other home) bool {
	return h.Type == other.Type && (len(other.Servers) == 0 || config.SameDeployment(h.Servers, other.Servers))
}

// Covered is what decides which of an input's documents a target holds, and where.
type Covered struct {
	home
	Routes []string `json:"routes"`
	// Address is the target's templates.
	Address   string `json:"address"`
	Remembers bool   `json:"remembers,omitempty"`
	Logic     string `json:"logic"`
}

// CoveredBy returns what a link covers.
func CoveredBy(l *config.Link) Covered {
	traits := l.Target.Traits
	templates := []string{traits.GetId().GetText(), traits.GetRouting().GetText()}
	for _, name := range traits.Container {
		templates = append(templates, name.Template.GetText())
	}
	t := Covered{home: home{l.Target.Type, traits.Servers}, Address: fmt.Sprintf("%q", templates), Remembers: l.Remembers, Logic: l.Logic}
	for _, r := range l.Routes {
		t.Routes = append(t.Routes, r.Name)
	}
	return t
}

// Covers reports whether a target that was covered as t holds all that it should under now.
func (t Covered) Covers(now Covered) bool {
	newRoute := slices.ContainsFunc(now.Routes, func(r string) bool { return !slices.Contains(t.Routes, r) })
	return t.sameAs(now.home) && !newRoute && t.Address == now.Address && (t.Remembers || !now.Remembers)
}

// LoadCoverage returns that of an input. Its Targets is nil if the input has never run.
func LoadCoverage(ctx context.Context, store state.Store, input string) (*Coverage, error) {
	s := &Coverage{Homes: map[string]home{}}
	_, err := state.GetJSON(ctx, store, state.Inputs.Key(input), s)
	return s, err
}

// Change returns the change that stores it.
func (c *Coverage) Change(input string) state.Change { return state.JSON(state.Inputs.Key(input), c) }

// Update notes the targets that an input feeds now. It returns those that need a copy, and those whose pipelines
// or conditions have merely changed.
func (c *Coverage) Update(in *config.Input) (uncovered, edited []string) {
	before := c.Targets
	c.Targets = map[string]Covered{}
	for _, l := range in.Links {
		name, now := l.Target.Name, CoveredBy(l)
		switch earlier, known := before[name]; {
		case before == nil || !in.Traits.Changes: // a first copy goes to all, and events are never read again
		case !known || !earlier.Covers(now):
			uncovered = append(uncovered, name)
		case earlier.Logic != now.Logic || len(earlier.Routes) != len(now.Routes):
			edited = append(edited, name)
		}
		c.Targets[name] = now
	}
	if uncovered != nil {
		c.Await(uncovered, nil)
	}
	return uncovered, edited
}

// SettleIn notes where the targets write now, and forgets the addresses of those that have moved.
func (c *Coverage) SettleIn(ctx context.Context, store state.Store, in *config.Input) error {
	for _, l := range in.Links {
		name, now := l.Target.Name, c.Targets[l.Target.Name].home
		if before, known := c.Homes[name]; known && !before.sameAs(now) && !l.Target.Options.Debug.DontSendLogs {
			if err := address.Forget(ctx, store, in.Name, name); err != nil {
				return err
			}
		}
		c.Homes[name] = now
	}
	return nil
}

// Await starts a new round, which takes over what is left of the last.
func (c *Coverage) Await(targets, namespaces []string) {
	if namespaces == nil || c.Awaiting != nil && c.Namespaces == nil {
		c.Namespaces = nil
	} else {
		c.Namespaces = sorted.Union(c.Namespaces, namespaces)
	}
	c.Round, c.Awaiting = c.Round+1, sorted.Union(c.Awaiting, targets)
}

// RoundDone notes that the awaited copy has been made.
func (c *Coverage) RoundDone() { c.Awaiting, c.Namespaces, c.Forced = nil, nil, false }

// Fill has a read make the awaited copy.
func (c *Coverage) Fill(start *pb.Start) {
	start.CopyRound, start.CopyNamespaces, start.CopyForced = c.Round, c.Namespaces, c.Forced
}

// ErrAnotherSource stops an input for which IsAnother holds.
var ErrAnotherSource = host.Fatal("the source is another one than before, so nothing was removed; restore the input's settings, " +
	"or run director resync to make the targets equal to this source")

// IsAnother judges by the first message of a read. Servers can be renamed, so they count only for a copy that nothing else vouches for.
func (c *Coverage) IsAnother(in *config.Input, first *pb.ReadResponse) bool {
	if c.Source != "" && first.Source != "" {
		return c.Source != first.Source
	}
	return first.CopyBegins && c.Servers != nil && !config.SameDeployment(c.Servers, in.Traits.Servers)
}

// Merge returns what holds for the documents of two shards. A target that they have served differently is left out,
// and so gets a copy. A copy that either still owes begins again.
func (c *Coverage) Merge(other *Coverage) *Coverage {
	if other == nil {
		return c
	}
	maps.DeleteFunc(c.Targets, func(name string, t Covered) bool { return !reflect.DeepEqual(t, other.Targets[name]) })
	c.Round, c.Forced = max(c.Round, other.Round), c.Forced || other.Forced
	if other.Awaiting != nil {
		c.Await(other.Awaiting, other.Namespaces)
	} else if c.Awaiting != nil {
		c.Round++
	}
	return c
}
