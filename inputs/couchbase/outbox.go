package couchbase

import (
	"slices"
	"time"

	"github.com/datastream-director/datastream/plugins/record"
	"github.com/datastream-director/datastream/plugins/sdk"
)

// mostArenaBytes ends a batch early whose documents have grown much in decompression.
const mostArenaBytes = 4 << 20

// outbox is the next batch.
type outbox struct {
	// records go to every target, and requested only to those that await a copy.
	records, requested []record.Record
	// arena holds their keys, metadata and decompressed bodies.
	arena     []byte
	touched   []*vbucket
	positions map[string][]byte
	progress  *sdk.Progress
}

// keep takes the arena with something appended, and returns that.
func (o *outbox) keep(extended []byte) []byte {
	added := slices.Clip(extended[len(o.arena):])
	o.arena = extended
	return added
}

// touch has a vbucket's checkpoint stored with the next batch.
func (r *reader) touch(vb *vbucket) {
	if !vb.touched {
		vb.touched, r.out.touched = true, append(r.out.touched, vb)
	}
}

// addDrop drops a share of a namespace, or all of it if share is nil.
func (r *reader) addDrop(namespace string, version int64, share *record.Share) {
	r.out.records = append(r.out.records, record.Record{Op: record.Drop, Namespace: namespace, Version: version, Time: time.Now().UnixMilli(), Meta: share.Meta()})
}

func (r *reader) flush() error {
	out := &r.out
	for _, vb := range out.touched {
		vb.touched, out.positions[vb.key] = false, vb.encode()
	}
	if len(out.positions) == 0 { // each record has moved a checkpoint
		return nil
	}
	if len(out.requested) > 0 {
		if err := r.emit(sdk.Batch{Records: out.requested, Requested: true, Repeated: true}); err != nil {
			return err
		}
	}
	err := r.emit(sdk.Batch{
		Records: out.records, Positions: out.positions, Progress: out.progress,
		Repeated: !r.pristine, RoundDone: r.roundDone, CopyBegins: r.copyBegins, Source: r.bucket.uuid,
	})
	clear(out.records)
	clear(out.requested)
	*out = outbox{records: out.records[:0], requested: out.requested[:0], arena: out.arena[:0], touched: out.touched[:0], positions: map[string][]byte{}}
	return err
}
