package couchbase

import (
	"context"
	"slices"
	"time"
)

// mostHeldBytes bounds the events that wait for persistence. Beyond it the streams wait.
const mostHeldBytes = 16 << 20

// gate holds events back until their whole snapshot is on disk in every copy. A failover then has nothing to take
// back, not even the rest of a snapshot.
type gate struct {
	heldBytes int
	// nextPoll is nil while nothing is held, so that an idle bucket is asked nothing.
	nextPoll <-chan time.Time
}

// backlog is what the gate holds of one vbucket.
type backlog struct {
	held      []event
	persisted uint64
	polling   bool
	// waits counts the watchdog's rounds since anything was let through.
	waits int
}

func (r *reader) hold(e *event) {
	e.vb.held, r.heldBytes = append(e.vb.held, *e), r.heldBytes+e.size()
	if r.nextPoll == nil {
		r.nextPoll = time.After(r.PersistencePollingInterval.Duration)
	}
}

func (r *reader) discardHeld(vb *vbucket) {
	for i := range vb.held {
		r.heldBytes -= vb.held[i].size()
	}
	vb.held, vb.waits = nil, 0
}

func (r *reader) poll(ctx context.Context) {
	if r.nextPoll = nil; r.heldBytes == 0 {
		return
	}
	r.nextPoll = time.After(r.PersistencePollingInterval.Duration)
	for _, vb := range r.vbuckets {
		if len(vb.held) == 0 || vb.polling {
			continue
		}
		uuid := vb.UUID
		vb.polling = true
		r.inBackground(ctx, func() func() error {
			o, err := r.bucket.observe(ctx, vb.id, uuid)
			return func() error {
				if vb.polling = false; err != nil || vb.state != streaming || vb.UUID != uuid {
					return nil // the watchdog tells if this lasts
				}
				return r.release(ctx, vb, o)
			}
		})
	}
}

func (r *reader) release(ctx context.Context, vb *vbucket, o observation) error {
	if o.uuid != vb.UUID { // the stream's end may be stuck behind what is held
		vb.state = orphaned
		r.discardHeld(vb)
		return nil
	}
	vb.persisted = o.persisted
	n := 0
	for ; n < len(vb.held) && vb.held[n].snapEnd <= vb.persisted; n++ {
		r.heldBytes, vb.waits = r.heldBytes-vb.held[n].size(), 0
		if err := r.apply(ctx, &vb.held[n]); err != nil {
			return err
		}
	}
	if vb.held = slices.Delete(vb.held, 0, n); len(vb.held) == 0 {
		vb.held = nil
	}
	return nil
}
