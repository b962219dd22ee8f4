package read

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/datastream-director/datastream/director/flow/copies"
	"github.com/datastream-director/datastream/director/flow/monitor"
	"github.com/datastream-director/datastream/plugins/wait"
)

// readAndPrune runs a read, and after each copy removes from the targets what the source no longer holds.
func (s *Input) readAndPrune(running context.Context, read func(running context.Context) error) error {
	if s.Once || !s.Config.Traits.Follows {
		return s.Alone(running, func() error {
			if err := read(running); err != nil || running.Err() != nil || !s.Prunings.Due.Swap(false) {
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
		for pause := monitor.CheckInterval; s.Prunings.Changed.Until(ctx, s.Prunings.Due.Load) == nil; {
			s.Prunings.Due.Store(false)
			if done, err := s.prune(ctx); err != nil {
				return err
			} else if !done && wait.For(ctx, pause) == nil {
				s.Prunings.Due.Store(true)
				pause = min(2*pause, time.Hour)
			}
		}
		return nil
	})
	return group.Wait()
}

// Alone keeps the reads of an input that does not follow apart from its audits, which could not tell what they change.
func (s *Input) Alone(ctx context.Context, work func() error) error {
	if !s.Config.Traits.Follows {
		if err := s.turn.Acquire(ctx, 1); err != nil {
			return err
		}
		defer s.turn.Release(1)
	}
	return work()
}

// prune carries out the prunings that are due, and reports whether it could. An error means that the input must stop.
func (s *Input) prune(ctx context.Context) (done bool, stop error) {
	var owed map[string]copies.Pruning
	err := s.Prunings.Edit(ctx, func(byTarget map[string]copies.Pruning) {
		maps.DeleteFunc(byTarget, func(name string, d copies.Pruning) bool {
			l := s.plan.Load().LinkTo(name)
			return !d.Copying && (l == nil || !copies.Prunable(s.Config, l))
		})
		owed = maps.Clone(byTarget)
	})
	for _, name := range slices.Sorted(maps.Keys(owed)) {
		if owed[name].Copying {
			continue
		}
		failure := s.pruneOne(ctx, name, owed[name])
		if refused, ok := errors.AsType[copies.Refusal](failure); ok {
			stop, failure = errors.Join(stop, fmt.Errorf("target %s: %w", name, refused)), nil
		}
		err = errors.Join(err, failure)
	}
	if err != nil && ctx.Err() == nil {
		s.Log.Warn("documents that have gone from the source could not be removed yet, which will be tried again", "error", err)
	}
	return err == nil, stop
}

func (s *Input) pruneOne(ctx context.Context, target string, d copies.Pruning) error {
	if d.Refusal != "" {
		return copies.Refusal(d.Refusal)
	}
	err := s.PruneTarget(ctx, s, target, d)
	refused, doubted := errors.AsType[copies.Refusal](err)
	if err != nil && !doubted {
		return fmt.Errorf("target %s: %w", target, err)
	}
	return errors.Join(err, s.Prunings.Edit(ctx, func(byTarget map[string]copies.Pruning) {
		if now := byTarget[target]; now.Owed == d.Owed && !now.Copying {
			if now.Refusal = string(refused); !doubted {
				now.Owed = 0
			}
			byTarget[target] = now
		}
	}))
}
