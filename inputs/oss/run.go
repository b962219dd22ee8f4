package oss

import (
	"context"
	"errors"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"

	"github.com/datastream-director/datastream/plugins/sdk"
	"github.com/datastream-director/datastream/plugins/wait"
)

const (
	// heldMessages bounds the messages that are received and not yet deleted.
	heldMessages = 1024
	// parallelCalls is how many receives, and how many deletes, may be under way.
	parallelCalls = 16
	// closingTime is what a stopped run gets to finish with the objects that it has read.
	closingTime = 5 * time.Second
)

var errDryRun = errors.New("nothing is committed in a dry run")

// A run is one call of Read.
type run struct {
	*input
	once     bool
	shard    *sdk.Shard
	passes   passes
	send     sdk.Emit
	fail     context.CancelCauseFunc
	warnings rate.Sometimes
	// closing outlasts the context of Read by closingTime, and committing ends with it or with the last commit.
	closing, committing context.Context

	bookmarks *bookmarks
	readers   *semaphore.Weighted
	reads     chan func()
	held      *semaphore.Weighted
	commits   chan chan struct{}
	deletes   chan deletion
	// working counts the messages that have work left, and holding those that are still kept hidden.
	working, holding sync.WaitGroup
}

func (in *input) Read(parent context.Context, start *sdk.Start, emit sdk.Emit) error {
	if err := in.probe(parent); err != nil {
		return err
	}
	if err := emit(sdk.Batch{}); err != nil {
		return err
	}
	ctx, fail := context.WithCancelCause(parent)
	r := &run{
		input: in, once: start.Once, shard: start.Shard, send: emit, fail: fail, warnings: rate.Sometimes{Interval: 30 * time.Second},
		bookmarks: newBookmarks(start.Positions, start.Shard),
		readers:   semaphore.NewWeighted(int64(in.settings.Client.MaxConnections)), held: semaphore.NewWeighted(heldMessages),
		reads: make(chan func()), commits: make(chan chan struct{}, heldMessages), deletes: make(chan deletion, heldMessages),
	}
	stopHelpers := r.startHelpers(ctx)

	var sources errgroup.Group
	sources.Go(func() error { return r.poll(ctx) })
	if in.settings.Backfill {
		sources.Go(func() error { return r.backfill(ctx, start.Positions) })
	}
	err := sources.Wait()
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	fail(nil)
	r.holding.Wait()
	stopHelpers()
	return err
}

func (r *run) startHelpers(ctx context.Context) (stop func()) {
	var endClosing, endCommitting context.CancelFunc
	r.closing, endClosing = context.WithCancel(context.WithoutCancel(ctx))
	r.committing, endCommitting = context.WithCancel(r.closing)
	var helpers sync.WaitGroup
	helpers.Go(func() {
		<-ctx.Done()
		_ = wait.For(r.closing, closingTime)
		endClosing()
	})
	helpers.Go(func() {
		defer endCommitting()
		select {
		case <-sdk.NoMoreCommits(ctx):
		case <-r.closing.Done():
		}
	})
	helpers.Go(func() { gather(r.commits, heldMessages, r.commit) })
	for range parallelCalls {
		helpers.Go(func() { gather(r.deletes, batchSize, r.deleteMessages) })
	}
	for range r.settings.Client.MaxConnections {
		helpers.Go(func() {
			for read := range r.reads {
				read()
			}
		})
	}
	return func() {
		endClosing()
		close(r.reads)
		close(r.commits)
		close(r.deletes)
		helpers.Wait()
	}
}

// gather handles whatever has come while the last group was handled, until items is closed.
func gather[T any](items <-chan T, most int, handle func([]T)) {
	for first := range items {
		group := []T{first}
		for more := true; more && len(group) < most; {
			var item T
			select {
			case item, more = <-items:
			default:
				more = false
			}
			if more {
				group = append(group, item)
			}
		}
		handle(group)
	}
}

// emit ends the run if director has gone.
func (r *run) emit(b sdk.Batch) error {
	err := r.send(b)
	if err != nil {
		r.fail(err)
	}
	return err
}

// commit has one empty batch answer for many objects, since batches are committed in order.
func (r *run) commit(waiting []chan struct{}) {
	done := make(chan struct{})
	if r.emit(sdk.Batch{OnCommit: func(context.Context) { close(done) }}) == nil && r.await(done) == nil {
		for _, committed := range waiting {
			close(committed)
		}
	}
}

func (r *run) await(committed <-chan struct{}) error {
	select {
	case <-committed:
		return nil
	case <-r.committing.Done():
		if err := r.closing.Err(); err != nil {
			return err
		}
		return errDryRun
	}
}

// deliver reads objects, waits until all that was emitted so far is committed, and only then backs them up or deletes them.
func (r *run) deliver(ctx context.Context, objects []event) error {
	var read []version
	for _, o := range objects {
		v, err := r.readObject(ctx, o.key, o.size)
		if err != nil {
			return err
		} else if v != nil {
			read = append(read, *v)
		}
	}
	committed := make(chan struct{})
	r.commits <- committed
	if err := r.await(committed); err != nil {
		return err
	}
	for _, v := range read {
		if err := r.retry(r.closing, func() error { return r.dispose(r.closing, v) }); err != nil {
			return err
		}
	}
	return nil
}
