package couchbase

import (
	"cmp"
	"context"
	"fmt"
	"time"
)

const watchdogInterval = 3 * time.Second

// watchdog notices streams that have gone silent, since gocbcore sets no deadline on a socket, and tells Check what
// hinders the read. It counts rounds and not time, so that waiting for a slow target is not taken for silence.
type watchdog struct {
	inspecting bool
	// heard says that an event has come since the last round.
	heard bool
}

func (r *reader) inspect(ctx context.Context) {
	if r.inspecting {
		return
	}
	r.inspecting = true
	r.inBackground(ctx, func() func() error {
		highs := r.bucket.highSeqnos(ctx)
		return func() error {
			defer func() { r.watchdog = watchdog{} }()
			return r.judge(highs)
		}
	})
}

// judge returns an error if only new connections can help.
func (r *reader) judge(highs map[uint16]uint64) error {
	const roundsOfSilence, roundsOfWaiting = 5, 2
	var trouble error
	idle, failing := !r.heard && r.heldBytes == 0, 0
	for _, vb := range r.vbuckets {
		high, answered := highs[vb.id]
		switch {
		case vb.state == closed, vb.state == parked, vb.state == streaming && answered && (!idle || vb.Seqno >= high), r.heldBytes > mostHeldBytes:
			vb.silences = 0
		default:
			if vb.silences++; vb.silences >= roundsOfSilence {
				return fmt.Errorf("the stream of vbucket %d has gone silent, so all are opened again; if this repeats, check its node and the network", vb.id)
			}
		}
		if vb.fault != nil && (vb.failures > usualFailures || !answered) {
			trouble, failing = cmp.Or(trouble, vb.fault), failing+1
		}
		if len(vb.held) > 0 {
			if vb.waits++; vb.waits >= roundsOfWaiting && trouble == nil {
				trouble = fmt.Errorf("changes to vbucket %d are held back, because they are not on disk in every replica; check the cluster's health, or set persistence_polling_interval: 0", vb.id)
			}
		}
	}
	if failing == len(r.vbuckets) {
		return trouble
	}
	r.health.Store(&trouble)
	return nil
}
