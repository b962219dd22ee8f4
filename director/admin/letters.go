package admin

import (
	"cmp"
	"context"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/datastream-director/datastream/director/flow"
	"github.com/datastream-director/datastream/director/state"
)

// Filter selects dead letters. An empty field selects all.
type Filter struct {
	IDPrefix, Input, Target, Namespace string
	// Reason is some of a letter's reason, or of its group's, in any letter case.
	Reason string
	// Before and After bound the time at which a letter was made.
	Before, After time.Time
}

func (f Filter) matches(l *state.Letter) bool {
	is := func(wanted, value string) bool { return wanted == "" || wanted == value }
	says := func(reason string) bool { return strings.Contains(strings.ToLower(reason), strings.ToLower(f.Reason)) }
	return is(f.Input, l.Input) && is(f.Target, l.Target) && is(f.Namespace, l.Namespace) &&
		(f.Before.IsZero() || l.Time.Before(f.Before)) && l.Time.After(f.After) &&
		strings.HasPrefix(l.ID(), f.IDPrefix) && (says(l.Reason) || says(gist(l.Reason)))
}

// particulars are the parts of a reason that belong to one record: quoted values, and words that start with a
// digit or are a hash, such as ids and line numbers. A field's name is seldom among them.
var particulars = regexp.MustCompile(`\B'[^']*'\B|: "(?:[^"\\]|\\.)*"|\b[0-9a-f]{16,}\b|\b\d[\w.]*\b`)

// gist returns a reason without what differs between records that fail for one cause.
func gist(reason string) string {
	return particulars.ReplaceAllStringFunc(reason, func(part string) string {
		if part[0] == ':' {
			return ": …"
		}
		return "…"
	})
}

// LetterPage asks for the dead letters that come after an id.
type LetterPage struct {
	Filter
	AfterID string
}

// Letters returns some of the letters, and none at the end.
func (s *Service) Letters(page LetterPage, letters *[]state.Letter) error {
	room := 4 << 20
	return state.Letters(context.Background(), s.Store, max(page.IDPrefix, page.AfterID), func(l *state.Letter, size int) bool {
		if l.ID() != page.AfterID && page.matches(l) {
			*letters, room = append(*letters, *l), room-size
		}
		return room > 0 && strings.HasPrefix(l.ID(), page.IDPrefix)
	})
}

// Letters visits the dead letters that match, in the order of their ids.
func (c *Client) Letters(f Filter, visit func(*state.Letter) error) error {
	for page := (LetterPage{Filter: f}); ; {
		letters, err := call[[]state.Letter](c, "Letters", page)
		for i := 0; i < len(letters) && err == nil; i++ {
			page.AfterID, err = letters[i].ID(), visit(&letters[i])
		}
		if err != nil || len(letters) == 0 {
			return err
		}
	}
}

// Cause is what the dead letters of one group have in common.
type Cause struct {
	// Reason has a blank for each value. As a filter it selects the group.
	Reason string `json:"reason"`
	Input  string `json:"input"`
	Target string `json:"target,omitempty"`
}

// CauseOf returns a letter's cause.
func CauseOf(l *state.Letter) Cause { return Cause{gist(l.Reason), l.Input, l.Target} }

// LetterGroup is the dead letters that have one cause.
type LetterGroup struct {
	Cause
	Count     int       `json:"count"`
	First     time.Time `json:"first"`
	Last      time.Time `json:"last"`
	ExampleID string    `json:"example_id"`
}

// LetterGroups returns the groups of the letters that match, the largest first.
func (s *Service) LetterGroups(f Filter, groups *[]LetterGroup) error {
	found := map[Cause]LetterGroup{}
	err := state.Letters(context.Background(), s.Store, "", func(l *state.Letter, _ int) bool {
		if !f.matches(l) {
			return true
		}
		key := CauseOf(l)
		g, known := found[key]
		if !known {
			g = LetterGroup{Cause: key, First: l.Time, ExampleID: l.ID()}
		}
		if g.Count++; l.Time.Before(g.First) {
			g.First = l.Time
		}
		if l.Time.After(g.Last) {
			g.Last = l.Time
		}
		found[key] = g
		return true
	})
	*groups = slices.AppendSeq([]LetterGroup{}, maps.Values(found))
	slices.SortFunc(*groups, func(a, b LetterGroup) int { return cmp.Or(b.Count-a.Count, cmp.Compare(a.ExampleID, b.ExampleID)) })
	return err
}

// LetterGroups is Service.LetterGroups.
func (c *Client) LetterGroups(f Filter) ([]LetterGroup, error) {
	return call[[]LetterGroup](c, "LetterGroups", f)
}

// Replay delivers the letters that match, except those that could replace something newer.
func (s *Service) Replay(f Filter, result *flow.Replayed) error { return s.replay(f, false, result) }

// ReplayOver is Replay, but lets an event replace a later one with the same id.
func (s *Service) ReplayOver(f Filter, result *flow.Replayed) error { return s.replay(f, true, result) }

func (s *Service) replay(f Filter, overwrite bool, result *flow.Replayed) (err error) {
	ctx := context.Background()
	if err = s.awake(ctx); err == nil {
		*result, err = s.Engine.Replay(ctx, f.matches, overwrite)
	}
	return err
}

// Replay is Service.Replay, or Service.ReplayOver.
func (c *Client) Replay(f Filter, overwrite bool) (flow.Replayed, error) {
	if overwrite {
		return call[flow.Replayed](c, "ReplayOver", f)
	}
	return call[flow.Replayed](c, "Replay", f)
}

// Purge removes dead letters, and counts them.
func (s *Service) Purge(f Filter, removed *int) (err error) {
	*removed, err = s.Engine.Purge(context.Background(), f.matches)
	return err
}

// Purge is Service.Purge.
func (c *Client) Purge(f Filter) (int, error) { return call[int](c, "Purge", f) }
