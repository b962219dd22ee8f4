package flow

import (
	"bytes"
	"slices"

	"github.com/datastream-director/datastream/director/state"
	pb "github.com/datastream-director/datastream/plugins/proto"
)

// needsOriginals reports whether a queue must keep a shipment's records as they were read, so that one that the target
// refuses can go through mended pipelines. There is no need where its key leads back to the source.
func (s *shipment) needsOriginals() bool { return !s.batch.processed && !s.readsAgain }

// alters reports whether a pipeline has changed any of the records.
func (s *shipment) alters() bool {
	for i := range s.records {
		r, source := &s.records[i], s.source(i)
		if r.Op != source.Op || !bytes.Equal(r.Key, source.Key) || !bytes.Equal(r.Body, source.Body) || !bytes.Equal(r.Meta, source.Meta) {
			return true
		}
	}
	return false
}

// packOriginals adds the originals of the shipments to an entry whose records have been packed.
func packOriginals(entry *state.QueueEntry, packer *pb.Packer, shipments []*shipment) {
	if entry.Unaltered = !slices.ContainsFunc(shipments, (*shipment).alters); entry.Unaltered {
		return
	}
	for _, s := range shipments {
		for i := range s.records {
			if i == 0 || s.origins[i] != s.origins[i-1] {
				packer.Add(s.source(i))
				entry.Originals++
			}
			entry.Origins = append(entry.Origins, int32(entry.Originals-1))
		}
	}
	if len(entry.Origins) == entry.Originals {
		entry.Origins = nil
	}
}

// unpackOriginals takes the originals from among the records of a batch that comes from a queue.
func (b *batch) unpackOriginals(entry *state.QueueEntry) {
	s := b.shipments[0]
	if s.origins = entry.Origins; entry.Unaltered {
		b.originals = s.records
	} else if entry.Originals > 0 {
		b.originals = slices.Clone(s.records[entry.Records:])
		s.records = slices.Delete(s.records, entry.Records, len(s.records))
	}
}
