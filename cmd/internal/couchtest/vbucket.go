package couchtest

import (
	"math/rand/v2"
	"slices"

	"github.com/couchbase/gocbcore/v10/memd"
)

// item is one change: to a document, or to the collections.
type item struct {
	command memd.CmdCode
	name
	value, compressed []byte
	datatype          memd.DatatypeFlag
	event             memd.StreamEventCode
	revision, cas     uint64
	flags, expiry     uint32
	// successor is the seqno of the next change to the same document, or 0.
	successor uint64
}

type name struct {
	collection uint32
	key        string
}

func (it *item) isTombstone() bool {
	return it.command == memd.CmdDcpDeletion || it.command == memd.CmdDcpExpiration
}

// branch is an entry of the failover log.
type branch struct{ uuid, seqno uint64 }

type vbucket struct {
	active, replica *node
	items           []item // by seqno, from 1
	latest          map[name]uint64
	history         []branch // newest first
	purged          uint64
	// While it is lagging, the replica has the changes up to replicated.
	lagging    bool
	replicated uint64
}

func newVBucket() *vbucket {
	vb := &vbucket{latest: map[name]uint64{}}
	vb.branch()
	return vb
}

func (vb *vbucket) high() uint64 { return uint64(len(vb.items)) }

func (vb *vbucket) onReplica() uint64 {
	if vb.lagging {
		return vb.replicated
	}
	return vb.high()
}

func (vb *vbucket) branch() {
	vb.history = slices.Insert(vb.history, 0, branch{rand.Uint64() | 1, vb.high()})
}

// live returns a document, or nil if there is none.
func (vb *vbucket) live(n name) *item {
	if seqno := vb.latest[n]; seqno > 0 && !vb.items[seqno-1].isTombstone() {
		return &vb.items[seqno-1]
	}
	return nil
}

func (vb *vbucket) add(it item) {
	if it.command != memd.CmdDcpEvent {
		it.revision, it.successor = 1, 0
		if before := vb.latest[it.name]; before > 0 {
			it.revision, vb.items[before-1].successor = vb.items[before-1].revision+1, vb.high()+1
		}
		vb.latest[it.name] = vb.high() + 1
	}
	vb.items = append(vb.items, it)
}

func (vb *vbucket) truncate(seqno uint64) {
	kept := vb.items[:seqno]
	vb.items, vb.latest = nil, map[name]uint64{}
	vb.purged, vb.replicated = min(vb.purged, seqno), min(vb.replicated, seqno)
	for _, it := range kept {
		vb.add(it)
	}
}

// purge spares the last change, as the server does, so that a stream still reaches the high seqno.
func (vb *vbucket) purge() {
	for seqno := uint64(1); seqno < vb.onReplica(); seqno++ {
		if vb.items[seqno-1].isTombstone() {
			vb.purged = max(vb.purged, seqno)
		}
	}
}

// request is where a consumer asks a stream to start.
type request struct{ uuid, start, snapStart, snapEnd uint64 }

// rollback says whether a consumer must go back before it can stream, and to where.
func (vb *vbucket) rollback(r request) (to uint64, needed bool) {
	at := slices.IndexFunc(vb.history, func(b branch) bool { return b.uuid == r.uuid })
	switch {
	case r.start == 0:
		return 0, false
	case r.start < vb.purged, at < 0:
		return 0, true
	}
	shared := vb.high()
	if at > 0 {
		shared = vb.history[at-1].seqno
	}
	switch r.start {
	case r.snapStart: // it holds nothing of the snapshot
		r.snapEnd = r.start
	case r.snapEnd: // it holds all of it
		r.snapStart = r.start
	}
	return min(shared, r.snapStart), r.snapEnd > shared
}
