package couchbase

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/couchbase/gocbcore/v10"
	"github.com/couchbase/gocbcore/v10/memd"
)

// survey is the state of a vbucket just before its stream is opened.
type survey struct {
	// history is the failover log, newest first.
	history []gocbcore.FailoverEntry
	observation
}

// observation is how far a vbucket has come.
type observation struct {
	// uuid names the branch of history that the active copy is on.
	uuid uint64
	high uint64
	// persisted is on disk in every copy.
	persisted uint64
}

func (s *survey) knows(uuid uint64) bool {
	return slices.ContainsFunc(s.history, func(e gocbcore.FailoverEntry) bool { return uint64(e.VbUUID) == uuid })
}

func (b *bucket) survey(ctx context.Context, vb uint16) (s survey, err error) {
	s.history, err = await(ctx, func(done func([]gocbcore.FailoverEntry, error)) (gocbcore.PendingOp, error) {
		return b.streams.GetFailoverLog(vb, done)
	})
	if err == nil && len(s.history) == 0 {
		err = errors.New("its failover log is empty")
	}
	if err == nil {
		s.observation, err = b.observe(ctx, vb, uint64(s.history[0].VbUUID))
	}
	if err == nil && s.uuid != uint64(s.history[0].VbUUID) {
		err = errors.New("it is failing over")
	}
	if err != nil {
		return s, explain(fmt.Sprint("read vbucket ", vb), err)
	}
	return s, nil
}

// observe takes a replica that does not answer, or is on another branch, to have persisted nothing.
func (b *bucket) observe(ctx context.Context, vb uint16, uuid uint64) (observation, error) {
	ask := func(replica int) (*gocbcore.ObserveVbResult, error) {
		return await(ctx, func(done func(*gocbcore.ObserveVbResult, error)) (gocbcore.PendingOp, error) {
			return b.requests.ObserveVb(gocbcore.ObserveVbOptions{VbID: vb, VbUUID: gocbcore.VbUUID(uuid), ReplicaIdx: replica}, done)
		})
	}
	active, err := ask(0)
	if err != nil {
		return observation{}, err
	}
	o := observation{uuid: uint64(active.VbUUID), high: uint64(active.CurrentSeqNo), persisted: uint64(active.PersistSeqNo)}
	layout, err := b.requests.ConfigSnapshot()
	if err != nil {
		return o, err
	}
	replicas, err := layout.NumReplicas()
	for i := 1; i <= replicas && b.polls && o.persisted > 0; i++ {
		if node, err := layout.VbucketToServer(vb, uint32(i)); err != nil || node < 0 {
			continue
		}
		if replica, err := ask(i); err == nil && replica.VbUUID == active.VbUUID {
			o.persisted = min(o.persisted, uint64(replica.PersistSeqNo))
		} else {
			o.persisted = 0
		}
	}
	return o, err
}

// highSeqnos asks over the streams' own sockets, and leaves out the vbuckets of a node that does not answer.
func (b *bucket) highSeqnos(ctx context.Context) map[uint16]uint64 {
	highs := make(map[uint16]uint64, b.vbuckets)
	layout, err := b.streams.ConfigSnapshot()
	if err != nil {
		return highs
	}
	nodes, _ := layout.NumServers() // it cannot fail
	for node := range nodes {
		entries, _ := await(ctx, func(done func([]gocbcore.VbSeqNoEntry, error)) (gocbcore.PendingOp, error) {
			return b.streams.GetVbucketSeqnos(node+1, memd.VbucketStateActive, gocbcore.GetVbucketSeqnoOptions{}, done)
		})
		for _, e := range entries {
			highs[e.VbID] = uint64(e.SeqNo)
		}
	}
	return highs
}
