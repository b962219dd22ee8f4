package oss

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/datastream-director/datastream/plugins/record"
	"github.com/datastream-director/datastream/plugins/sdk"
	"github.com/datastream-director/datastream/plugins/wait"
)

// onceWaitSeconds is how long a queue must stay empty for a single run to end. It outlasts the second for which the
// messages of a stopped run stay hidden.
const onceWaitSeconds = 2

// poll keeps one request waiting, and adds others only while there is a backlog.
func (r *run) poll(ctx context.Context) error {
	seconds, interval := r.settings.Queue.WaitSeconds, time.Duration(r.settings.Queue.PollInterval)*time.Second
	if r.once {
		seconds = min(max(seconds, 1), onceWaitSeconds)
	}
	for {
		began := time.Now()
		count, err := r.receive(ctx, seconds)
		if count == batchSize || count > 0 && r.once {
			err = r.drain(ctx)
		}
		switch {
		case errors.Is(err, errDryRun):
			r.env.Log.Warn("a dry run deletes no message, so it takes no more than it can hold", "limit", heldMessages)
			if r.working.Wait(); !r.once {
				<-ctx.Done()
			}
			return nil
		case err != nil:
			return err
		case r.once && count == 0:
			return nil
		case r.once:
			r.working.Wait() // a message whose handle has expired meanwhile is received again
		case count == 0:
			if err := wait.For(ctx, interval-time.Since(began)); err != nil {
				return err
			}
		}
	}
}

func (r *run) drain(ctx context.Context) error {
	var receivers errgroup.Group
	for range parallelCalls {
		receivers.Go(func() error {
			for {
				if count, err := r.receive(ctx, 0); count == 0 {
					return err
				}
			}
		})
	}
	return receivers.Wait()
}

// receive starts the work on a batch of messages, once there is room for it.
func (r *run) receive(ctx context.Context, waitSeconds int) (int, error) {
	if !r.held.TryAcquire(batchSize) && r.held.Acquire(r.committing, batchSize) != nil {
		return 0, cmp.Or(ctx.Err(), errDryRun)
	}
	var messages []message
	err := r.retry(ctx, func() (err error) {
		messages, err = r.queue.receive(ctx, waitSeconds)
		return err
	})
	messages = messages[:min(len(messages), batchSize)]
	r.held.Release(int64(batchSize - len(messages)))
	r.working.Add(len(messages))
	for _, m := range messages {
		r.holding.Go(func() { r.handle(ctx, m) })
	}
	return len(messages), err
}

func (r *run) handle(ctx context.Context, m message) {
	defer r.held.Release(1)
	lastHandle := r.keepHidden(m)
	objects, err := r.objectsOf(m)
	if err == nil && r.isForAnotherShard(objects) {
		if err = r.passOn(m, lastHandle()); err != nil {
			r.fail(err)
		}
		r.working.Done()
		return
	}
	if err == nil {
		err = r.deliver(ctx, objects)
	}
	if err == nil {
		d := deletion{lastHandle(), make(chan struct{})}
		r.deletes <- d
		<-d.done
		r.working.Done()
		return
	}
	r.working.Done()
	// A dry run would be given the message again and again, so it is kept until the end.
	<-ctx.Done()
	if handle := lastHandle(); handle != "" {
		_, _ = r.queue.hide(r.closing, handle, time.Second) // failing that, it comes back later
	}
}

// objectsOf returns what a message asks to be read, and makes a dead letter of what cannot be followed.
func (r *run) objectsOf(m message) (objects []event, err error) {
	events, fault := parseNotification(m.Body)
	for _, e := range events {
		switch {
		case e.bucket != r.settings.Bucket:
			if e.writes() {
				fault = fmt.Errorf("is about %q in bucket %s", e.key, e.bucket)
			}
		// Finding an object gone is what ends its bookmark.
		case r.wants(e.key) && (e.writes() || e.removes() && (r.bookmarks.has(r.address(e.key)) || !r.owns(e.key))):
			objects = append(objects, e)
		}
	}
	if fault == nil {
		return objects, nil
	}
	reason := fmt.Sprintf("message %s of queue %s %v; let only the notification rules of bucket %s feed this queue", m.ID, r.queue.name, fault, r.settings.Bucket)
	return objects, r.emit(sdk.Batch{Records: r.deadLetter(m.ID, []byte(m.Body), nil, reason)})
}

func (r *run) deadLetter(source string, body, meta []byte, reason string) []record.Record {
	return []record.Record{{
		Op: record.Append, Format: record.JSON, Namespace: r.env.Name, Time: time.Now().UnixMilli(),
		Key: record.AppendHashKey(nil, source, -1, body), Body: body, Meta: meta, Extra: &record.Extra{Unreadable: reason},
	}}
}

// keepHidden extends a message's visibility timeout until the returned function is called. That gives the newest
// handle, which is the only valid one, or nothing if the message has slipped away.
func (r *run) keepHidden(m message) (lastHandle func() string) {
	const clockStep, longest = time.Second, 12 * time.Hour
	ctx, stop := context.WithCancel(r.closing)
	handle, done := m.Handle, make(chan struct{})
	period := min(max(m.hiddenFor.Truncate(time.Second), 2*time.Second), longest)
	first := time.AfterFunc((m.hiddenFor-clockStep)/2, func() {
		defer close(done)
		for due := true; due; due = handle != "" && wait.For(ctx, period/2) == nil {
			// An extension that is under way is not cancelled, or its new handle would be lost.
			_ = r.retry(ctx, func() error {
				renewed, err := r.queue.hide(r.closing, handle, period)
				if err == nil {
					handle = renewed
				}
				return err
			})
		}
	})
	return func() string {
		if stop(); !first.Stop() {
			<-done
		}
		return handle
	}
}

type deletion struct {
	handle string
	done   chan struct{}
}

// deleteMessages gives up only when the run ends. A message that is left comes again, and adds nothing.
func (r *run) deleteMessages(group []deletion) {
	var handles []string
	for _, d := range group {
		defer close(d.done)
		if d.handle != "" {
			handles = append(handles, d.handle)
		}
	}
	_ = r.retry(r.closing, func() (err error) {
		if len(handles) > 0 {
			handles, err = r.queue.remove(r.closing, handles)
		}
		return err
	})
}
