package couchbase

import (
	"context"
	"slices"

	"github.com/datastream-director/datastream/plugins/record"
)

// repairs makes the targets equal to vbuckets whose history has changed. The server never says what it took back, so
// such a vbucket is read again from its start, which restores every document that exists. A drop of the vbucket's
// share that spares those documents then removes the rest.
//
// Each drop makes the targets list what they hold, so vbuckets are repaired together. Their keys' hashes must be
// kept until then, so they go in waves.
type repairs struct {
	wave []*vbucket
}

// distrust marks a vbucket for repair. One that was under repair starts again.
func (r *reader) distrust(vb *vbucket) {
	vb.Repairing, vb.kept, r.pristine = true, nil, false
	r.touch(vb)
}

// beginRepair reports whether there is room in the wave. If not, the vbucket is opened again after it.
func (r *reader) beginRepair(vb *vbucket, s survey) bool {
	const leastVBuckets, mostChanges = 64, 4 << 20
	if !slices.Contains(r.wave, vb) {
		changes := s.high
		for _, other := range r.wave {
			changes += other.goal
		}
		if len(r.wave) >= leastVBuckets && changes > mostChanges {
			vb.state = parked
			return false
		}
		if r.wave = append(r.wave, vb); len(r.wave) == 1 {
			r.log.Warn("the targets may hold changes that the bucket has taken back, or lack deletions that it has purged; the vbuckets concerned are read again", "first_vbucket", vb.id)
		}
	}
	r.rewind(vb, s.uuid)
	vb.Repairing, vb.kept, vb.goal, vb.reach = true, map[uint32][]uint64{}, s.high, 0
	return true
}

// finishRepairs ends the wave if all of it has been read, and no other vbucket is about to join.
func (r *reader) finishRepairs(ctx context.Context) {
	if len(r.wave) == 0 || slices.ContainsFunc(r.wave, func(vb *vbucket) bool { return !vb.isCurrent() }) ||
		slices.ContainsFunc(r.vbuckets, (*vbucket).isUndecided) {
		return
	}
	version := r.rebase(r.wave...)
	for _, id := range r.collectionIDs() {
		share := r.shareOf(r.wave)
		share.Repair = true
		for _, vb := range r.wave {
			share.Keep = append(share.Keep, vb.kept[id]...)
		}
		r.addDrop(r.namespaces[id], version, share)
	}
	for _, vb := range r.wave {
		vb.Repairing, vb.kept = false, nil
	}
	r.log.Info("vbuckets have been read again, and what they no longer hold is being removed", "vbuckets", len(r.wave))
	r.wave = nil
	for _, vb := range r.vbuckets {
		if vb.state == parked {
			r.reopen(ctx, vb)
		}
	}
}

func (r *reader) shareOf(vbuckets []*vbucket) *record.Share {
	share := &record.Share{Partitions: r.bucket.vbuckets}
	for _, vb := range vbuckets {
		share.Only = append(share.Only, int(vb.id))
	}
	return share
}
