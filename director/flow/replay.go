package flow

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"time"

	"github.com/datastream-director/datastream/director/config"
	"github.com/datastream-director/datastream/director/flow/read"
	"github.com/datastream-director/datastream/director/flow/sorted"
	"github.com/datastream-director/datastream/director/state"
	"github.com/datastream-director/datastream/plugins/record"
)

// Replayed counts what came of some dead letters.
type Replayed struct {
	// Delivered letters are gone: their records are written, queued or filtered out.
	Delivered int `json:"delivered"`
	// Failed letters are back, with today's reasons.
	Failed int `json:"failed"`
	// Skipped letters are as they were. Why holds each reason for that once.
	Skipped int      `json:"skipped"`
	Why     []string `json:"why,omitempty"`
}

// Add adds what came of other letters.
func (r *Replayed) Add(more Replayed) {
	*r = Replayed{r.Delivered + more.Delivered, r.Failed + more.Failed, r.Skipped + more.Skipped, sorted.Union(r.Why, more.Why)}
}

func (r *Replayed) skip(letters int, why string) {
	if r.Skipped += letters; !slices.Contains(r.Why, why) {
		r.Why = append(r.Why, why)
	}
}

// Replay delivers the dead letters that match. With overwrite it also sends the events that could replace later ones.
func (e *Engine) Replay(ctx context.Context, matches func(*state.Letter) bool, overwrite bool) (result Replayed, err error) {
	const pageLetters, pageBytes = 1000, 16 << 20
	if e.letters.Full() { // one that failed again would wait for room, and so may its input already
		return result, errors.New("the dead letters have reached dead_letter_limit, so nothing can be delivered; raise it for the replay, or purge some")
	}
	if err := e.replaying.Acquire(ctx, 1); err != nil {
		return result, err
	}
	defer e.replaying.Release(1)
	r := replay{Engine: e, overwrite: overwrite, began: time.Now(), result: &result}
	for after := ""; ; {
		var page []*state.Letter
		room := pageBytes
		err := state.Letters(ctx, e.store, after, func(l *state.Letter, size int) bool {
			if l.ID() != after && l.Time.Before(r.began) && matches(l) {
				page, room = append(page, l), room-size
			}
			return len(page) < pageLetters && room > 0
		})
		if err != nil || page == nil {
			return result, err
		}
		after = page[len(page)-1].ID()
		if err := r.replayPage(ctx, page); err != nil {
			return result, err
		}
	}
}

// replay is one call of Replay.
type replay struct {
	*Engine
	overwrite bool
	began     time.Time
	result    *Replayed
}

// means is how a letter's record gets to a target.
type means uint8

const (
	// readAgain sends the document as the source has it now, so it cannot be older than what the target holds.
	readAgain means = iota
	// routeAgain sends the letter's own record through today's pipelines.
	routeAgain
	// writeAgain is for a removal that has no source record, as those that follow from a drop.
	writeAgain
)

// letterGroup is what letters share that can be replayed together.
type letterGroup struct {
	input, target, namespace string
	processed, logged        bool
}

func (r replay) replayPage(ctx context.Context, page []*state.Letter) error {
	slices.SortFunc(page, func(a, b *state.Letter) int { return a.Time.Compare(b.Time) }) // so that the later of two events stands
	groups := map[letterGroup][]*state.Letter{}
	for _, l := range page {
		key := letterGroup{l.Input, l.Target, l.Namespace, l.Processed, l.Logged}
		groups[key] = append(groups[key], l)
	}
	for key, letters := range groups {
		if err := r.run(ctx, key, letters); err != nil {
			return fmt.Errorf("replay to input %s: %w", key.input, err)
		}
	}
	return nil
}

func (r replay) run(ctx context.Context, key letterGroup, letters []*state.Letter) error {
	s := r.running.Load().inputs[key.input]
	links, why := linksFor(s, key)
	if why != "" {
		r.result.skip(len(letters), why)
		return nil
	}
	letters = slices.DeleteFunc(letters, func(letter *state.Letter) bool {
		return slices.ContainsFunc(links, func(l *config.Link) bool {
			_, why := r.meansFor(s, l, letter)
			if why != "" {
				r.result.skip(1, why)
			}
			return why != ""
		})
	})
	for _, l := range links {
		records := map[means][]record.Record{}
		for _, letter := range letters {
			by, _ := r.meansFor(s, l, letter)
			records[by] = append(records[by], letter.Record())
		}
		for by := range records {
			var err error
			if by == writeAgain {
				err = s.Targets[l.Target.Name].WriteNow(ctx, key.input, l, records[by])
			} else {
				err = s.Resend(ctx, read.Resend{Documents: records[by], Whole: by == routeAgain, Only: []string{l.Target.Name}})
			}
			if err != nil {
				return err
			}
		}
	}
	failed, err := r.letters.Discharge(ctx, letters, r.began)
	r.result.Delivered, r.result.Failed = r.result.Delivered+len(letters)-failed, r.result.Failed+failed
	return err
}

// linksFor returns the links that a group's letters are for, or else why there are none.
func linksFor(s *read.Input, key letterGroup) (links []*config.Link, why string) {
	if s == nil {
		return nil, fmt.Sprintf("input %s does not run here; switch it on, or purge its letters", key.input)
	}
	p := s.Plan()
	links = slices.DeleteFunc(slices.Clone(p.Links), func(l *config.Link) bool { return key.target != "" && l.Target.Name != key.target })
	switch {
	case len(links) == 0:
		why = fmt.Sprintf("input %s no longer feeds target %s; restore the route, or purge these letters", key.input, key.target)
	case p.Input.DryRun():
		why = fmt.Sprintf("input %s feeds a dry run; turn debug.dont_send_logs off", key.input)
	case p.Input.Traits.Changes && !p.Input.Watches(key.namespace):
		why = fmt.Sprintf("input %s no longer reads %s; add it back, or purge these letters", key.input, key.namespace)
	case s.Blocked():
		why = fmt.Sprintf("a plugin that input %s feeds is failing; see director status", key.input)
	}
	return links, why
}

// partKey matches the key of a record into which another was split.
var partKey = regexp.MustCompile(`:\d+$`)

// meansFor returns how a letter can go along a link without replacing anything newer, or else why it cannot.
func (r replay) meansFor(s *read.Input, l *config.Link, letter *state.Letter) (by means, why string) {
	in, t := s.Config.Traits, l.Target
	if by = routeAgain; letter.Processed {
		by = writeAgain
	}
	namesDocument := len(letter.Key) > 0 && (!letter.Processed || !l.Splits() || !partKey.MatchString(letter.Key.String()))
	switch {
	case t.Mirrors() && letter.Op == record.Drop:
		why = "a drop cannot be replayed; run director verify --repair, and purge its letter"
	case t.Mirrors() && in.Changes && in.LooksUp && namesDocument:
		by = readAgain
	case letter.Extra != nil && letter.Extra.Unreadable != "":
		why = fmt.Sprintf("input %s could not read some records; mend them at the source, and purge their letters", letter.Input)
	case !t.Mirrors():
	case !in.Changes && !r.overwrite && !t.Address.Keyed():
		why = fmt.Sprintf("in target %s a later event may have the same id; add --overwrite to replace it if so", t.Name)
	case in.Changes && (!t.Traits.Versioned || l.Remembers && !letter.Processed):
		why = fmt.Sprintf("target %s could not tell these records from newer ones; run director resync --target %[1]s", t.Name)
	}
	return by, why
}
