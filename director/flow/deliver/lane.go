package deliver

import (
	"bytes"
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/zeebo/xxh3"

	"github.com/datastream-director/datastream/director/flow/address"
	"github.com/datastream-director/datastream/director/flow/batch"
	"github.com/datastream-director/datastream/director/flow/monitor"
	"github.com/datastream-director/datastream/director/flow/retry"
	"github.com/datastream-director/datastream/director/flow/scope"
	"github.com/datastream-director/datastream/director/host"
	"github.com/datastream-director/datastream/director/state"
	pb "github.com/datastream-director/datastream/plugins/proto"
	"github.com/datastream-director/datastream/plugins/record"
)

// lane makes one write at a time. When idle it sends what comes at once, and otherwise all that has gathered.
type lane struct {
	*Target
	aspect monitor.Activity
	// oldest is the since of the batch that is being written, or 0.
	oldest atomic.Int64

	mu      sync.Mutex
	waiting []parcel
	wake    chan struct{}

	taken    []parcel
	slots    []slot
	latest   map[uint64]int32 // the last slot of each document, by a hash of container and id
	outgoing pb.Envelope
}

// parcel is some of a shipment's records, or else a marker.
type parcel struct {
	shipment *batch.Shipment
	indexes  []int32
	// reached is closed when the lane has finished all that came before the marker.
	reached chan struct{}
}

// slot is a record in a write. The records of one document go in successive waves.
type slot struct {
	shipment    *batch.Shipment
	index, wave int32
}

func (s slot) record() *record.Record { return &s.shipment.Records[s.index] }

func newLane(o *Target, a monitor.Activity) *lane {
	return &lane{Target: o, aspect: a, wake: make(chan struct{}, 1), latest: map[uint64]int32{}}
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
		l.oldest.Store(l.taken[0].shipment.Batch.Since)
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
		l.Health.Meter.Count(monitor.Records{In: uint64(records), Written: uint64(records - refused), DeadLettered: uint64(refused)})
		l.Health.Meter.Delivered(l.oldest.Swap(0))
		for _, p := range l.taken {
			p.shipment.Batch.Finish(len(p.indexes))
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
	records, room := l.Config.Options.BatchSize, int(l.Config.Options.MaxBytes)
	for len(l.waiting) > 0 {
		switch p := &l.waiting[0]; {
		case p.reached != nil && len(l.taken) > 0:
			return
		case p.reached != nil:
			close(p.reached)
		case p.shipment.Batch.Life.Err() == nil:
			n := 0
			for ; n < len(p.indexes) && records > 0; n, records = n+1, records-1 {
				if room -= p.shipment.Records[p.indexes[n]].Size(); room < 0 && n+len(l.taken) > 0 {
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
	mirrors, skips := l.Config.Mirrors(), l.Config.Traits.Keeps == pb.TargetTraits_KEEPS_LATEST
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
		address.SameDocument(&r.Address, &earlier.Address) && bytes.Equal(r.Routing, earlier.Routing) && bytes.Equal(r.Key, earlier.Key)
}

// counts is 0 for a removal that follows from a move or a filter, and 1 for all else.
func (s slot) counts() int {
	if s.record().Op == record.Delete && s.shipment.Source(int(s.index)).Op.HasBody() {
		return 0
	}
	return 1
}

// deliver returns when each record is written or has a dead letter, and counts the latter. It fails only when ctx ends.
func (l *lane) deliver(ctx context.Context, slots []slot) (rejected int, err error) {
	if l.Config.Options.Debug.DontSendLogs {
		l.Log.Debug("a dry run skips a write", "records", len(slots))
		return 0, nil
	}
	err = retry.Call[slot]{Plugin: &l.Plugin, Activity: l.aspect, Do: l.write, Reject: func(s slot, reason string) {
		rejected += s.counts()
		s.shipment.Batch.Fail(s.shipment.Origin(int(s.index)), l.Config, reason)
	}}.Run(ctx, slots, false)
	if err != nil || l.Scope.Lapsed() {
		l.noteLateWrites(slots)
	}
	return rejected, err
}

func (l *lane) write(ctx context.Context, p *host.Process, slots []slot) ([]*pb.Failure, error) {
	if l.Scope.Lapsed() {
		return nil, state.ErrFenced
	}
	l.outgoing.Reset()
	for _, s := range slots {
		l.outgoing.Add(s.record())
	}
	response, err := p.WriteEnvelope(ctx, &l.outgoing)
	if err != nil {
		return nil, err
	}
	l.Health.Meter.AddOwn(response.Counts)
	l.Log.Debug("wrote", "records", len(slots), "failures", len(response.Failures))
	return response.Failures, nil
}

// noteLateWrites notes the records of a write whose outcome is not known, or has come too late.
func (l *lane) noteLateWrites(slots []slot) {
	t := l.Config
	if l.Scope == nil || !t.Mirrors() {
		return
	}
	for _, s := range slots {
		r, b, source := s.record(), s.shipment.Batch, s.shipment.Source(int(s.index))
		// A late delete is refused by its version. One that follows from a scan may lack the source's key, too.
		if r.Op == record.Append || len(source.Key) == 0 || !r.Op.HasBody() && t.Traits.Versioned {
			continue
		}
		d := scope.LateWrite{Origin: scope.Origin{Input: b.Input, Namespace: source.Namespace, Key: source.Key}, Target: t.Name, Processed: b.LacksOriginals()}
		if r.Op.HasBody() {
			d.Place = (&address.Place{Address: r.Address, Key: r.Key}).AppendTo(nil)
		}
		l.Scope.NoteLateWrite(d)
	}
}
