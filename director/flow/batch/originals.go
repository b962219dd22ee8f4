package batch

import (
	"slices"

	"github.com/datastream-director/datastream/director/state"
	pb "github.com/datastream-director/datastream/plugins/proto"
)

// PackOriginals adds the originals of the shipments to an entry whose records have been packed.
func PackOriginals(entry *state.QueueEntry, packer *pb.Packer, shipments []*Shipment) {
	if entry.Unaltered = !slices.ContainsFunc(shipments, (*Shipment).alters); entry.Unaltered {
		return
	}
	for _, s := range shipments {
		for i := range s.Records {
			if i == 0 || s.Origins[i] != s.Origins[i-1] {
				packer.Add(s.Source(i))
				entry.Originals++
			}
			entry.Origins = append(entry.Origins, int32(entry.Originals-1))
		}
	}
	if len(entry.Origins) == entry.Originals {
		entry.Origins = nil
	}
}

// UnpackOriginals takes the originals from among the records of a batch that comes from a queue.
func (b *Batch) UnpackOriginals(entry *state.QueueEntry) {
	s := b.Shipments[0]
	if s.Origins = entry.Origins; entry.Unaltered {
		b.originals = s.Records
	} else if entry.Originals > 0 {
		b.originals = slices.Clone(s.Records[entry.Records:])
		s.Records = slices.Delete(s.Records, entry.Records, len(s.Records))
	}
}
