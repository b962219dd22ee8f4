// Package retry repeats a call to a target or a processor until each record is taken or rejected, and finds the one
// record that crashes a plugin.
package retry

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/datastream-director/datastream/director/flow/monitor"
	"github.com/datastream-director/datastream/director/flow/task"
	"github.com/datastream-director/datastream/director/host"
	pb "github.com/datastream-director/datastream/plugins/proto"
	"github.com/datastream-director/datastream/plugins/wait"
)

// crashesToBlame is how often a record must crash a plugin, with nothing else under way, to be rejected.
const crashesToBlame = 3

// Plugin is a plugin that takes records: a target or a processor.
type Plugin struct {
	Supervisor *host.Supervisor
	Health     *monitor.Health
	// Limit is how long a call may take before it counts as hung. 0 is one minute.
	Limit time.Duration
	// alone is held exclusively by a call that may be what crashes the plugin.
	alone sync.RWMutex
}

// Call repeats a call until each item is taken or rejected.
type Call[T any] struct {
	*Plugin
	Activity monitor.Activity
	Do       func(context.Context, *host.Process, []T) ([]*pb.Failure, error)
	Reject   func(item T, reason string)
}

// Run fails only when ctx ends. Items that have crashed the plugin are suspect, and are halved until the one at
// fault is alone.
func (in Call[T]) Run(ctx context.Context, items []T, suspect bool) error {
	pause, crashes := task.NewBackoff(), 0
	for {
		failures, err := in.attempt(ctx, items, suspect)
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if errors.Is(err, host.ErrCrashed) && in.survivesAnEmptyCall(ctx) {
			in.Health.Report(in.Activity, err)
			if half := len(items) / 2; suspect && half > 0 {
				return errors.Join(in.Run(ctx, items[:half], true), in.Run(ctx, items[half:], true))
			}
			if suspect {
				crashes++
			}
			if suspect = true; crashes == crashesToBlame {
				failures, err = []*pb.Failure{{Rejected: true, Reason: "this record crashes the plugin: " + err.Error()}}, nil
			}
		}
		if err == nil {
			again, reason := in.judge(items, failures)
			if len(again) == len(items) {
				err = errors.New(reason)
			} else {
				pause.Reset()
			}
			items = again
		}
		if in.Health.Report(in.Activity, err); len(items) == 0 {
			return nil
		}
		if err := wait.For(ctx, pause.NextBackOff()); err != nil {
			return err
		}
	}
}

// survivesAnEmptyCall tells a plugin that some record crashes from one that crashes whatever it gets.
func (in Call[T]) survivesAnEmptyCall(ctx context.Context) bool {
	_, err := in.attempt(ctx, nil, true)
	return err == nil
}

// judge passes on the rejected items, and returns those to send again with the reason for one.
func (in Call[T]) judge(items []T, failures []*pb.Failure) (again []T, reason string) {
	slices.SortStableFunc(failures, func(a, b *pb.Failure) int { return cmp.Compare(a.Index, b.Index) })
	for _, f := range slices.CompactFunc(failures, func(a, b *pb.Failure) bool { return a.Index == b.Index }) {
		if f.Rejected {
			in.Reject(items[f.Index], f.Reason)
		} else {
			again, reason = append(again, items[f.Index]), f.Reason
		}
	}
	return again, reason
}

func (in Call[T]) attempt(ctx context.Context, items []T, alone bool) ([]*pb.Failure, error) {
	lock := in.alone.RLocker()
	if alone {
		lock = &in.alone
	}
	lock.Lock()
	defer lock.Unlock()
	p, err := in.Supervisor.Process(ctx)
	if err != nil {
		return nil, err
	}
	limit := cmp.Or(in.Limit, time.Minute)
	hung := time.AfterFunc(limit, func() { p.Stop(fmt.Errorf("the plugin did not answer within %s, and was replaced", limit)) })
	defer hung.Stop()
	defer in.Health.Meter.Called(time.Now())
	failures, err := in.Do(ctx, p, items)
	if slices.ContainsFunc(failures, func(f *pb.Failure) bool { return int(f.Index) >= len(items) }) {
		return nil, errors.New("the plugin reported a failure for a record that it was not sent; ask its author")
	}
	return failures, p.Explain(err)
}
