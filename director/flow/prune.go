package flow

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/datastream-director/datastream/director/host"
	"github.com/datastream-director/datastream/plugins/wait"
)

// readAndPrune runs a read, and after each copy removes from the targets what the source no longer holds.
func (s *source) readAndPrune(running context.Context, read func(running context.Context) error) error {
	if s.once || !s.input.Traits.Follows {
		return s.alone(running, func() error {
			if err := read(running); err != nil || running.Err() != nil || !s.debts.due.Swap(false) {
				return err
			}
			_, err := s.prune(running)
			return err
		})
	}
	reading, stop := context.WithCancel(running)
	defer stop()
	group, ctx := errgroup.WithContext(reading)
	group.Go(func() error {
		defer stop()
		return read(ctx)
	})
	group.Go(func() error {
		for pause := checkInterval; s.debts.changed.until(ctx, s.debts.due.Load) == nil; {
			s.debts.due.Store(false)
			if done, err := s.prune(ctx); err != nil {
				return err
			} else if !done && wait.For(ctx, pause) == nil {
				s.debts.due.Store(true)
				pause = min(2*pause, time.Hour)
			}
		}
		return nil
	})
	return group.Wait()
}

// alone keeps the reads of an input that does not follow apart from its audits, which could not tell what they change.
func (s *source) alone(ctx context.Context, work func() error) error {
	if !s.input.Traits.Follows {
		if err := s.turn.Acquire(ctx, 1); err != nil {
			return err
		}
		defer s.turn.Release(1)
	}
	return work()
}

// prune pays the debts, and reports whether it could. An error means that the input must stop.
func (s *source) prune(ctx context.Context) (done bool, stop error) {
	var owed map[string]debt
	err := s.debts.edit(ctx, func(byTarget map[string]debt) {
		maps.DeleteFunc(byTarget, func(name string, d debt) bool {
			l := s.plan.Load().linkTo(name)
			return !d.Copying && (l == nil || !prunable(s.input, l))
		})
		owed = maps.Clone(byTarget)
	})
	for _, name := range slices.Sorted(maps.Keys(owed)) {
		if owed[name].Copying {
			continue
		}
		failure := s.pay(ctx, name, owed[name])
		if refused, ok := errors.AsType[misgiving](failure); ok {
			stop, failure = errors.Join(stop, fmt.Errorf("target %s: %w", name, refused)), nil
		}
		err = errors.Join(err, failure)
	}
	if err != nil && ctx.Err() == nil {
		s.log.Warn("documents that have gone from the source could not be removed yet, which will be tried again", "error", err)
	}
	return err == nil, stop
}

// misgiving is a reason not to believe that documents have gone from their source.
type misgiving string

func (d misgiving) Error() string {
	return string(d) + ", so nothing was removed; check the input's settings, or run director resync if they are to go"
}

func (d misgiving) Is(other error) bool { return other == host.ErrFatal }

const errEmptySource misgiving = "the source is empty and the target is not"

func (s *source) pay(ctx context.Context, target string, d debt) error {
	if d.Refusal != "" {
		return misgiving(d.Refusal)
	}
	err := s.pruneTarget(ctx, s, target, d)
	refused, doubted := errors.AsType[misgiving](err)
	if err != nil && !doubted {
		return fmt.Errorf("target %s: %w", target, err)
	}
	return errors.Join(err, s.debts.edit(ctx, func(byTarget map[string]debt) {
		if now := byTarget[target]; now.Owed == d.Owed && !now.Copying {
			if now.Refusal = string(refused); !doubted {
				now.Owed = 0
			}
			byTarget[target] = now
		}
	}))
}

// pruneTarget removes from a target what an input's source no longer holds, unless that is not to be believed.
func pruneTarget(ctx context.Context, s *source, target string, d debt) error {
	return withAudit(ctx, s, target, Verification{}, func(a *audit) error {
		if err := a.prune(ctx, d); err != nil {
			return err
		}
		return a.store.Apply(ctx, a.settled)
	})
}

func (a *audit) prune(ctx context.Context, d debt) error {
	a.prunes, a.namespaces, a.forced, a.stranger = true, d.Namespaces, d.Forced, d.Stranger
	if err := a.survey(ctx); err != nil {
		return err
	}
	if none, err := a.sheet.hasNoFindings(ctx, a.round); err != nil || none {
		return err
	}
	if err := a.catchUp(ctx, &a.since, a.round); err != nil {
		return err
	}
	left, err := a.remaining(ctx)
	// Deletes or a drop that are still on their way are no reason to stop the input.
	if err == nil && a.misgivingAbout(left.Extra) != nil && a.link.Target.Traits.Compares {
		if err = a.recheck(ctx); err == nil {
			left, err = a.remaining(ctx)
		}
	}
	for _, note := range a.report.Notes {
		a.log.Info(note, "target", a.link.Target.Name)
	}
	if err = cmp.Or(err, a.misgivingAbout(left.Extra)); err != nil || left.Extra == 0 {
		return err
	}
	removed, err := a.removeLeftovers(ctx)
	if err == nil {
		a.log.Info("documents that have gone from the source were removed", "target", a.link.Target.Name, "removed", removed)
	}
	return err
}

func (a *audit) misgivingAbout(leftovers int64) error {
	// A few may well outnumber those of a small source.
	const few = 100
	switch {
	case leftovers == 0 || a.forced:
	case a.documents == 0:
		return errEmptySource
	case a.stranger && leftovers > max(a.addresses, few):
		return misgiving(fmt.Sprintf("the source has %d documents and the target %d others, as if it were another source's", a.addresses, leftovers))
	case a.anothers != nil:
		return misgiving(a.anothers[0] + " was full of documents that the source does not have, as if another config or tool wrote there too " +
			`(if so, give every config its own index, or ids with a start of its own, as in id: "eu:{$key}")`)
	}
	return nil
}
