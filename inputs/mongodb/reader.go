package mongodb

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/datastream-director/datastream/plugins/sdk"
)

// reader is one call of Read. It copies while it follows, by one rule: what is read at or after stream position P
// is sent with version P, before any event after P. So a copy never brings back what a later event has removed.
type reader struct {
	*deployment
	start *sdk.Start
	emit  sdk.Emit

	// gate holds the rule. A copy has it shared from before it reads a page until it has sent it, and the
	// stream has it alone to send events and move position.
	gate     sync.RWMutex
	position clusterTime
	// reached is the time before which the stream has read every event. It is nil if that cannot be known.
	reached *atomic.Int64
	// dropped says that a collection has gone since watchViews last looked.
	dropped atomic.Bool

	copier *copier
	twins  *twins
	// anew is as startsAnew says. The rest is for the first batch.
	anew, copyBegins, requested bool
	// drops follows the first batch, if views have gone.
	drops sdk.Batch
}

func newReader(d *deployment, start *sdk.Start, emit sdk.Emit) *reader {
	d.share = shareOf(start.Shard)
	r := &reader{deployment: d, start: start, emit: emit, twins: newTwins(d, start.Positions)}
	r.twins.sorted = start.SortsKeys
	r.copier = newCopier(r)
	return r
}

func (r *reader) run(ctx context.Context) error {
	changes := positions{}
	from, err := r.resume(ctx, changes)
	if err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	var f *follower
	if r.Follow && (!r.start.Snapshot || !r.anew) { // a stream that cannot be had must fail the read before anything is stored
		if f, err = r.openFollower(ctx, *from); err != nil {
			return err
		}
		defer f.close()
		if !r.basic {
			r.reached = new(atomic.Int64)
		}
	}
	first := sdk.Batch{Positions: changes, Progress: r.copier.progress(), RoundDone: r.copier.idle()}
	first.CopyBegins, first.Requested, first.Source = r.copyBegins, r.requested, r.identity.String()
	if err := r.emit(first); err != nil {
		return err
	}
	if r.drops.Records != nil {
		if err := r.emit(r.drops); err != nil {
			return err
		}
	}
	copying, stopCopying := context.WithCancel(ctx)
	defer stopCopying()
	for range r.CopyConcurrency {
		group.Go(func() error { return r.copier.work(copying, f == nil) })
	}
	if f != nil {
		group.Go(func() error {
			defer stopCopying()
			return f.follow(ctx)
		})
		group.Go(func() error { return r.watchViews(copying) })
	}
	return group.Wait()
}

// resume compares the stored positions with the settings, and plans the copies that are due. It returns where the
// stream starts, if there is to be one.
func (r *reader) resume(ctx context.Context, changes positions) (from *bookmark, err error) {
	var before *watch
	before, from, r.lift, err = standing(r.start.Positions)
	if err == nil {
		err = r.canShare(r.share)
	}
	if err == nil {
		err = r.identify(ctx)
	}
	if err == nil {
		err = r.copier.restore(changes)
	}
	if err == nil {
		r.anew, err = r.startsAnew(before, from)
	}
	if err != nil {
		return nil, err
	}
	foreign := before != nil && before.Source.differs(r.identity)
	if r.anew {
		from = &bookmark{Time: r.now + 1}
	}
	now := watch{Source: r.identity, Namespaces: r.Namespaces, Exclude: r.Exclude, Joined: r.joins.namespaces, Forms: r.forms(), Round: int64(r.start.CopyRound)}
	now.SortsKeys, now.Views = r.start.SortsKeys, sortedKeys(r.views)
	edited := now.differs(before)
	afresh := r.anew || before == nil || before.Uneven || foreign || r.Follow && from == nil || !r.Follow && r.copier.idle()
	newRound := before == nil || before.Round != now.Round
	takesOver := before == nil && r.TakeOver != nil && !r.start.Snapshot
	if takesOver && !r.share.isWhole() {
		return nil, errTakeOverInShards
	}
	if takesOver && !r.anew {
		if from, err = r.inherit(ctx); err != nil {
			return nil, err
		} else if from != nil {
			afresh, newRound = false, r.start.CopyForced
		}
	}

	if r.position = r.now; r.Follow {
		if from == nil {
			if from, err = r.firstBookmark(ctx); err != nil {
				return nil, err
			}
		} else if edited {
			from.Token = nil // it may be of an event that the new stream does not have
		}
		put(changes, streamKey, from)
		// The stream has sent what is before a bookmark's time, and perhaps some of what is at it.
		if r.position = min(from.Time, r.now); from.Token == nil && !edited {
			r.position = min(from.Time-1, r.now)
		}
	}
	if takesOver {
		r.lift = r.liftFrom(r.position)
		put(changes, liftKey, r.lift)
	}
	if r.drops.Records, err = r.dropsOfViews(ctx, before); err != nil {
		return nil, err
	}
	r.drops.Positions = positions{}
	put(r.drops.Positions, watchKey, now)
	for _, drop := range r.drops.Records { // a view is remembered until its drop has been delivered
		now.Views = append(now.Views, drop.Namespace)
	}
	if put(changes, watchKey, now); !afresh && !edited && !newRound {
		return from, nil
	}
	return from, r.planCopies(ctx, before, &now, afresh, newRound, changes)
}

// planCopies plans those that are due: of everything, of what a new round asks for, and of what an edit has touched.
func (r *reader) planCopies(ctx context.Context, before, now *watch, afresh, newRound bool, changes positions) error {
	r.copyBegins, r.requested = r.anew || r.Copy && (afresh || newRound) || newRound && r.start.CopyForced, !afresh
	namespaces, err := r.list(ctx)
	if err == nil {
		err = r.tryRecipes(ctx, namespaces)
	}
	if err != nil {
		return err
	}
	watched := r.selection
	if now.differs(before) {
		watched, _ = newSelection(before.Namespaces, before.Exclude)
	}
	var tasks []task
	for _, namespace := range namespaces {
		requested := newRound && (r.Copy || r.start.CopyForced) && (len(r.start.CopyNamespaces) == 0 || slices.Contains(r.start.CopyNamespaces, namespace))
		forAll := !r.start.Snapshot && (r.anew || r.Copy && (afresh || !watched.matches(namespace) || now.reshaped(before, namespace)))
		// The keys of a view's new definition need not cover the old ones, so director must look for what has gone.
		if _, isView := r.views[namespace]; isView && forAll && watched.matches(namespace) && !r.copyBegins {
			r.copyBegins, r.requested = true, false
		}
		if forAll || requested {
			tasks = append(tasks, task{Namespace: namespace, Requested: !forAll, Repeated: before != nil || r.start.CopyRound > 0})
		}
	}
	if afresh {
		r.warnOfUnmatched(namespaces)
	}
	return r.copier.plan(ctx, changes, tasks...)
}

func (r *reader) firstBookmark(ctx context.Context) (*bookmark, error) {
	next := r.now + 1
	switch at := r.startAt.time; {
	case r.startAt.earliest:
		at, err := r.earliest(ctx)
		return &bookmark{Time: at}, err
	case at.wall().After(r.wall.Add(time.Minute)):
		return nil, sdk.Fatalf("start_at is %s, which is still to come, so changes until then would be lost; name a time in the past", at.wall().Format(time.RFC3339))
	case at != 0 && (at < next || !r.Copy):
		return &bookmark{Time: at}, nil
	}
	return &bookmark{Time: next}, nil
}
