package flow

import (
	"context"
	"fmt"
	"slices"

	"github.com/datastream-director/datastream/director/config"
	"github.com/datastream-director/datastream/director/state"
	pb "github.com/datastream-director/datastream/plugins/proto"
)

// served is what the store knows of the targets that an input has fed, and of the copy that some of them await.
type served struct {
	Targets map[string]servedTarget `json:"targets"`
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

type servedTarget struct {
	home
	Routes []string `json:"routes"`
	// Address is the target's templates.
	Address   string `json:"address"`
	Remembers bool   `json:"remembers,omitempty"`
	Logic     string `json:"logic"`
}

func servedTargetOf(l *config.Link) servedTarget {
	traits := l.Target.Traits
	templates := []string{traits.GetId().GetText(), traits.GetRouting().GetText()}
	for _, name := range traits.Container {
		templates = append(templates, name.Template.GetText())
	}
	t := servedTarget{home: home{l.Target.Type, traits.Servers}, Address: fmt.Sprintf("%q", templates), Remembers: l.Remembers, Logic: l.Logic}
	for _, r := range l.Routes {
		t.Routes = append(t.Routes, r.Name)
	}
	return t
}

// covers reports whether a target that was served as t holds all that it should under now.
func (t servedTarget) covers(now servedTarget) bool {
	newRoute := slices.ContainsFunc(now.Routes, func(r string) bool { return !slices.Contains(t.Routes, r) })
	return t.sameAs(now.home) && !newRoute && t.Address == now.Address && (t.Remembers || !now.Remembers)
}

func loadServed(ctx context.Context, store state.Store, input string) (*served, error) {
	s := &served{Homes: map[string]home{}}
	_, err := state.GetJSON(ctx, store, state.Inputs.Key(input), s)
	return s, err
}

func (s *served) change(input string) state.Change { return state.JSON(state.Inputs.Key(input), s) }

// update notes the targets that an input feeds now. It returns those that need a copy, and those whose pipelines
// or conditions have merely changed.
func (s *served) update(in *config.Input) (uncovered, edited []string) {
	before := s.Targets
	s.Targets = map[string]servedTarget{}
	for _, l := range in.Links {
		name, now := l.Target.Name, servedTargetOf(l)
		switch earlier, known := before[name]; {
		case before == nil || !in.Traits.Changes: // a first copy goes to all, and events are never read again
		case !known || !earlier.covers(now):
			uncovered = append(uncovered, name)
		case earlier.Logic != now.Logic || len(earlier.Routes) != len(now.Routes):
			edited = append(edited, name)
		}
		s.Targets[name] = now
	}
	if uncovered != nil {
		s.await(uncovered, nil)
	}
	return uncovered, edited
}

// settleIn notes where the targets write now, and forgets the addresses of those that have moved.
func (s *served) settleIn(ctx context.Context, store state.Store, in *config.Input) error {
	for _, l := range in.Links {
		name, now := l.Target.Name, s.Targets[l.Target.Name].home
		if before, known := s.Homes[name]; known && !before.sameAs(now) && !l.Target.Options.Debug.DontSendLogs {
			if err := forgetPlaces(ctx, store, in.Name, name); err != nil {
				return err
			}
		}
		s.Homes[name] = now
	}
	return nil
}

// await starts a new round, which takes over what is left of the last.
func (s *served) await(targets, namespaces []string) {
	if namespaces == nil || s.Awaiting != nil && s.Namespaces == nil {
		s.Namespaces = nil
	} else {
		s.Namespaces = union(s.Namespaces, namespaces)
	}
	s.Round, s.Awaiting = s.Round+1, union(s.Awaiting, targets)
}

func (s *served) roundDone() { s.Awaiting, s.Namespaces, s.Forced = nil, nil, false }

func (s *served) fill(start *pb.Start) {
	start.CopyRound, start.CopyNamespaces, start.CopyForced = s.Round, s.Namespaces, s.Forced
}

func union(a, b []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}
