package couchbase

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/couchbase/gocbcore/v10"
	"github.com/couchbase/gocbcore/v10/memd"
)

// usualFailures is how often a stream ends or is refused in an ordinary failover.
const usualFailures = 3

type streamState uint8

const (
	closed streamState = iota
	// parked is closed until the next wave of repairs.
	parked
	opening
	streaming
	// probing is a stream of no length, which shows whether the server still stands by the checkpoint.
	probing
	// orphaned is a stream from a node that has been failed over. Nothing more of it counts.
	orphaned
)

// vbucket is one partition of the bucket, and its stream.
type vbucket struct {
	id  uint16
	key string
	checkpoint
	touched bool

	state streamState
	// expected is the branch of history for which the stream was opened.
	expected uint64
	// fromStart says that the stream was opened at seqno 0.
	fromStart bool
	failures  int
	fault     error
	// goal is what the vbucket held when the read or its repair began.
	goal    uint64
	arrived bool
	// reach is how far an earlier read may have come.
	reach uint64

	backlog
	// kept has the hashes of the keys that a repair has sent, by collection. It is nil until the repair begins.
	kept map[uint32][]uint64
	// silences counts the watchdog's rounds in which the stream has seemed dead.
	silences int
}

func (vb *vbucket) isCurrent() bool { return vb.state == streaming && vb.arrived }

// isUndecided reports whether the server is about to say if the vbucket must roll back.
func (vb *vbucket) isUndecided() bool {
	return (vb.state == closed || vb.state == opening) && vb.failures <= usualFailures
}

// open asks for a vbucket's stream, unless it has to wait for its repair.
func (r *reader) open(ctx context.Context, vb *vbucket, s survey) {
	if vb.UUID != s.uuid && vb.Seqno < max(vb.reach, vb.Sent) {
		r.distrust(vb)
	}
	if vb.Repairing && vb.kept == nil && !r.beginRepair(vb, s) {
		return
	}
	if vb.Seqno == 0 && vb.Copy != r.watch.PlannedCopy.Number {
		r.beginCopy(vb)
	}
	vb.state, vb.expected, vb.persisted, vb.goal = opening, s.uuid, s.persisted, min(vb.goal, s.high)
	vb.arrived = vb.arrived || vb.Seqno >= vb.goal && vb.Seqno == vb.SnapEnd
	vb.fromStart = vb.Seqno == 0
	end := uint64(math.MaxUint64)
	if vb.Copy != r.watch.PlannedCopy.Number {
		end = vb.Seqno
	}
	o := &observer{inbox: r.inbox, vb: vb}
	_, err := r.bucket.streams.OpenStream(vb.id, memd.DcpStreamAddFlagActiveOnly, gocbcore.VbUUID(vb.UUID), gocbcore.SeqNo(vb.Seqno),
		gocbcore.SeqNo(end), gocbcore.SeqNo(vb.SnapStart), gocbcore.SeqNo(vb.SnapEnd), o, gocbcore.OpenStreamOptions{}, o.onOpen)
	if err != nil {
		r.onEnd(ctx, vb, err)
	}
}

func (r *reader) onOpen(vb *vbucket, uuid uint64) error {
	if uuid != vb.expected {
		return fmt.Errorf("vbucket %d failed over while its stream was being opened; it is read again", vb.id)
	}
	if vb.state, vb.failures, vb.fault = streaming, 0, nil; vb.Copy != r.watch.PlannedCopy.Number {
		vb.state = probing
	}
	if vb.UUID != uuid {
		vb.UUID = uuid
		r.touch(vb)
	}
	return nil
}

func (r *reader) onEnd(ctx context.Context, vb *vbucket, cause error) {
	r.discardHeld(vb)
	rollback, rolledBack := errors.AsType[gocbcore.DCPRollbackError](cause)
	switch {
	case rolledBack:
		r.log.Debug("the server asks for a rollback", "vbucket", vb.id, "from", vb.Seqno, "to", rollback.SeqNo)
		r.distrust(vb)
	case cause == nil && vb.state == probing:
		r.beginCopy(vb)
	case cause != nil:
		r.log.Debug("a stream has ended, and is opened again", "vbucket", vb.id, "cause", cause)
		vb.fault = explain(fmt.Sprint("stream vbucket ", vb.id), cause)
	}
	r.reopen(ctx, vb)
}

// reopen looks at a vbucket anew, after a pause that grows with each failure, and then opens it.
func (r *reader) reopen(ctx context.Context, vb *vbucket) {
	const firstPause, mostDoublings = 25 * time.Millisecond, 7
	pause := firstPause << min(vb.failures, mostDoublings)
	vb.state, vb.failures, r.settled = closed, vb.failures+1, false
	r.inBackground(ctx, func() func() error {
		select {
		case <-time.After(pause):
		case <-ctx.Done():
		}
		s, err := r.bucket.survey(ctx, vb.id)
		return func() error {
			switch {
			case err != nil:
				vb.fault = err
				r.reopen(ctx, vb)
			case !s.knows(vb.expected): // only a new connection can tell which it was
				return fmt.Errorf("bucket %s has been flushed or recreated; it is looked at again", r.Bucket)
			default:
				r.open(ctx, vb, s)
			}
			return nil
		}
	})
}

// rewind takes a vbucket back to its start, from where every target gets all of it.
func (r *reader) rewind(vb *vbucket, uuid uint64) {
	vb.checkpoint, vb.arrived = checkpoint{UUID: uuid, Copy: r.watch.PlannedCopy.Number}, false
	r.rebase(vb)
}

// beginCopy is rewind for a vbucket whose changes so far need not go to every target again.
func (r *reader) beginCopy(vb *vbucket) {
	sent := max(vb.Seqno, vb.Sent)
	r.rewind(vb, vb.UUID)
	vb.Sent = sent
}

// rebase returns a version above all that were sent, and below all that these vbuckets will send.
func (r *reader) rebase(vbuckets ...*vbucket) int64 {
	r.version = max(r.version+1, time.Now().UnixNano())
	for _, vb := range vbuckets {
		vb.Base = r.version
		r.bases.Store(vb.id, vb.Base)
		r.touch(vb)
	}
	return r.version
}
