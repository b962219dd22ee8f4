package flow

import (
	"bytes"
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/zeebo/xxh3"

	"github.com/datastream-director/datastream/director/host"
	"github.com/datastream-director/datastream/director/state"
	pb "github.com/datastream-director/datastream/plugins/proto"
	"github.com/datastream-director/datastream/plugins/record"
)

// lane makes one write at a time. When idle it sends what comes at once, and otherwise all that has gathered.
type lane struct {
	*outlet
	aspect aspect
	// oldest is the since of the batch that is being written, or 0.
	oldest atomic.Int64

	mu      sync.Mutex
	waiting []parcel
	wake    chan struct{}

	taken  []parcel
	slots  []slot
	latest map[uint64]int32 // the last slot of each document, by a hash of container and id
	packer pb.Packer
}

// parcel is some of a shipment's records, or else a marker.
type parcel struct {
	shipment *shipment
	indexes  []int32
	// reached is closed when the lane has finished all that came before the marker.
	reached chan struct{}
}

// slot is a record in a write. The records of one document go in successive waves.
type slot struct {
	shipment    *shipment
	index, wave int32
}

func (s slot) record() *record.Record { return &s.shipment.records[s.index] }

func newLane(o *outlet, a aspect) *lane {
	return &lane{outlet: o, aspect: a, wake: make(chan struct{}, 1), latest: map[uint64]int32{}}
}

func (l *lane) push(p parcel) {
	l.mu.Lock()
	l.waiting = append(l.waiting, p)
	l.mu.Unlock()
	select {
	case l.wake <- struct{}{}:
	default:
	}
}

func (l *lane) run(ctx context.Context) {
	for {
		for l.take(); len(l.taken) == 0; l.take() {
			select {
			case <-l.wake:
			case <-ctx.Done():
				return
			}
		}
		l.oldest.Store(l.taken[0].shipment.batch.since)
		records, refused := l.arrange(), 0
		for rest := l.slots; len(rest) > 0; {
			end := 1
			for end < len(rest) && rest[end].wave == rest[0].wave {
				end++
			}
			rejected, err := l.deliver(ctx, rest[:end])
			if err != nil {
				return
			}
			refused, rest = refused+rejected, rest[end:]
		}
		l.health.meter.count(Records{In: uint64(records), Written: uint64(records - refused), DeadLettered: uint64(refused)})
		l.health.meter.delivered(l.oldest.Swap(0))
		for _, p := range l.taken {
			p.shipment.batch.finish(len(p.indexes))
		}
		clear(l.slots)
		clear(l.taken)
	}
}

// take moves as much to taken as one write may hold.
func (l *lane) take() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.taken = l.taken[:0]
	records, room := l.target.Options.BatchSize, int(l.target.Options.MaxBytes)
	for len(l.waiting) > 0 {
		switch p := &l.waiting[0]; {
		case p.reached != nil && len(l.taken) > 0:
			return
		case p.reached != nil:
			close(p.reached)
		case p.shipment.batch.life.Err() == nil:
			n := 0
			for ; n < len(p.indexes) && records > 0; n, records = n+1, records-1 {
				if room -= p.shipment.records[p.indexes[n]].Size(); room < 0 && n+len(l.taken) > 0 {
					break
				}
			}
			if n > 0 {
				l.taken = append(l.taken, parcel{shipment: p.shipment, indexes: p.indexes[:n]})
			}
			if p.indexes = p.indexes[n:]; len(p.indexes) > 0 {
				return
			}
		}
		l.waiting[0], l.waiting = parcel{}, l.waiting[1:]
	}
}

// arrange turns what was taken into slots, in the order of their waves. It returns how many count as written.
func (l *lane) arrange() (written int) {
	l.slots = l.slots[:0]
	clear(l.latest)
	mirrors, skips := l.target.Mirrors(), l.target.Traits.Keeps == pb.TargetTraits_KEEPS_LATEST
	waves := false
	for _, p := range l.taken {
		for _, i := range p.indexes {
			s := slot{shipment: p.shipment, index: i}
			if written += s.counts(); !mirrors {
				l.slots = append(l.slots, s)
				continue
			}
			r := s.record()
			document := xxh3.HashSeed(r.ID, xxh3.HashString(r.Container))
			if at, ok := l.latest[document]; ok {
				earlier := &l.slots[at]
				if skips && supersedes(r, earlier.record()) {
					earlier.shipment, earlier.index = s.shipment, s.index
					continue
				}
				s.wave, waves = earlier.wave+1, true
			}
			l.latest[document], l.slots = int32(len(l.slots)), append(l.slots, s)
		}
	}
	if waves {
		slices.SortStableFunc(l.slots, func(a, b slot) int { return int(a.wave - b.wave) })
	}
	return written
}

// supersedes reports whether writing a record leaves no need to write an earlier one.
func supersedes(r, earlier *record.Record) bool {
	return r.Op != record.Append && r.Version >= earlier.Version && r.Namespace == earlier.Namespace &&
		sameDocument(&r.Address, &earlier.Address) && bytes.Equal(r.Routing, earlier.Routing) && bytes.Equal(r.Key, earlier.Key)
}

// counts is 0 for a removal that follows from a move or a filter, and 1 for all else.
func (s slot) counts() int {
	if s.record().Op == record.Delete && s.shipment.source(int(s.index)).Op.HasBody() {
		return 0
	}
	return 1
}

// deliver returns when each record is written or has a dead letter, and counts the latter. It fails only when ctx ends.
func (l *lane) deliver(ctx context.Context, slots []slot) (rejected int, err error) {
	if l.target.Options.Debug.DontSendLogs {
		l.log.Debug("a dry run skips a write", "records", len(slots))
		return 0, nil
	}
	err = insistence[slot]{callee: &l.callee, aspect: l.aspect, call: l.write, reject: func(s slot, reason string) {
		rejected += s.counts()
		s.shipment.batch.fail(s.shipment.origin(int(s.index)), l.target, reason)
	}}.run(ctx, slots, false)
	if err != nil || l.part.lapsed() {
		l.doubt(slots)
	}
	return rejected, err
}

func (l *lane) write(ctx context.Context, p *host.Process, slots []slot) ([]*pb.Failure, error) {
	if l.part.lapsed() {
		return nil, state.ErrFenced
	}
	l.packer.Reset()
	for _, s := range slots {
		l.packer.Add(s.record())
	}
	response, err := p.Write(ctx, l.packer.Batch())
	if err != nil {
		l.packer = pb.Packer{} // gRPC may still be reading its bodies
		return nil, err
	}
	l.health.meter.addOwn(response.Counts)
	l.log.Debug("wrote", "records", len(slots), "failures", len(response.Failures))
	return response.Failures, nil
}
