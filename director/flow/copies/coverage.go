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

type Covered struct {
	home
	Routes []string `json:"routes"`
	// Address is the target's templates.
	Address   string `json:"address"`
	Remembers bool   `json:"remembers,omitempty"`
	Logic     string `json:"logic"`
}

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

// Covers reports whether a target that was served as t holds all that it should under now.
func (t Covered) Covers(now Covered) bool {
	newRoute := slices.ContainsFunc(now.Routes, func(r string) bool { return !slices.Contains(t.Routes, r) })
	return t.sameAs(now.home) && !newRoute && t.Address == now.Address && (t.Remembers || !now.Remembers)
}

func LoadCoverage(ctx context.Context, store state.Store, input string) (*Coverage, error) {
	s := &Coverage{Homes: map[string]home{}}
	_, err := state.GetJSON(ctx, store, state.Inputs.Key(input), s)
	return s, err
}

func (s *Coverage) Change(input string) state.Change { return state.JSON(state.Inputs.Key(input), s) }

// Update notes the targets that an input feeds now. It returns those that need a copy, and those whose pipelines
// or conditions have merely changed.
func (s *Coverage) Update(in *config.Input) (uncovered, edited []string) {
	before := s.Targets
	s.Targets = map[string]Covered{}
	for _, l := range in.Links {
		name, now := l.Target.Name, CoveredBy(l)
		switch earlier, known := before[name]; {
		case before == nil || !in.Traits.Changes: // a first copy goes to all, and events are never read again
		case !known || !earlier.Covers(now):
			uncovered = append(uncovered, name)
		case earlier.Logic != now.Logic || len(earlier.Routes) != len(now.Routes):
			edited = append(edited, name)
		}
		s.Targets[name] = now
	}
	if uncovered != nil {
		s.Await(uncovered, nil)
	}
	return uncovered, edited
}

// SettleIn notes where the targets write now, and forgets the addresses of those that have moved.
func (s *Coverage) SettleIn(ctx context.Context, store state.Store, in *config.Input) error {
	for _, l := range in.Links {
		name, now := l.Target.Name, s.Targets[l.Target.Name].home
		if before, known := s.Homes[name]; known && !before.sameAs(now) && !l.Target.Options.Debug.DontSendLogs {
			if err := address.Forget(ctx, store, in.Name, name); err != nil {
				return err
			}
		}
		s.Homes[name] = now
	}
	return nil
}

// Await starts a new round, which takes over what is left of the last.
func (s *Coverage) Await(targets, namespaces []string) {
	if namespaces == nil || s.Awaiting != nil && s.Namespaces == nil {
		s.Namespaces = nil
	} else {
		s.Namespaces = sorted.Union(s.Namespaces, namespaces)
	}
	s.Round, s.Awaiting = s.Round+1, sorted.Union(s.Awaiting, targets)
}

func (s *Coverage) RoundDone() { s.Awaiting, s.Namespaces, s.Forced = nil, nil, false }

func (s *Coverage) Fill(start *pb.Start) {
	start.CopyRound, start.CopyNamespaces, start.CopyForced = s.Round, s.Namespaces, s.Forced
}

var ErrAnotherSource = host.Fatal("the source is another one than before, so nothing was removed; restore the input's settings, " +
	"or run director resync to make the targets equal to this source")

// IsAnother judges by the first message of a read. Servers can be renamed, so they count only for a copy that nothing else vouches for.
func (s *Coverage) IsAnother(in *config.Input, first *pb.ReadResponse) bool {
	if s.Source != "" && first.Source != "" {
		return s.Source != first.Source
	}
	return first.CopyBegins && s.Servers != nil && !config.SameDeployment(s.Servers, in.Traits.Servers)
}

// Merge returns what holds for the documents of two shards. A target that they have served differently is left out,
// and so gets a copy. A copy that either still owes begins again.
func (s *Coverage) Merge(other *Coverage) *Coverage {
	if other == nil {
		return s
	}
	maps.DeleteFunc(s.Targets, func(name string, t Covered) bool { return !reflect.DeepEqual(t, other.Targets[name]) })
	s.Round, s.Forced = max(s.Round, other.Round), s.Forced || other.Forced
	if other.Awaiting != nil {
		s.Await(other.Awaiting, other.Namespaces)
	} else if s.Awaiting != nil {
		s.Round++
	}
	return s
}
