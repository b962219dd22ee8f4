package batch

import (
	"bytes"
	"slices"

	"github.com/datastream-director/datastream/director/config"
	"github.com/datastream-director/datastream/plugins/record"
)

// Shipment is what one batch holds for one target.
type Shipment struct {
	Batch   *Batch
	Link    *config.Link
	Records []record.Record
	// Origins has, for each record, the index of its source among the batch's records.
	Origins []int32
	// Decisions has an entry for each source record that concerns the target, even if it yields nothing.
	Decisions []Decision
	// ReadsAgain says that the key of what is written will do to have the input read it again.
	ReadsAgain bool
	// The rest serves remembered addresses.
	Routes []RouteID // of each record
	Held   []RouteID
	// Keys are those of the decisions in the store, when they cannot be told from the source records.
	Keys [][]byte
}

// Decision says what a source record yields: the records and the held routes from the last decision's ends to its own.
// A held route has had no say, so what it wrote earlier stays.
type Decision struct{ Origin, RecordsEnd, HeldEnd int32 }

// Origin returns the index, among the batch's sources, of the one from which a record comes.
func (s *Shipment) Origin(i int) int32 {
	if s.Origins == nil { // a processed batch may have a source for each record
		return int32(i)
	}
	return s.Origins[i]
}

// Source returns the record from which one of the shipment's comes.
func (s *Shipment) Source(i int) *record.Record { return &s.Batch.Sources()[s.Origin(i)] }

func (s *Shipment) queued() bool {
	return s.Link.Target.Queued() && !s.Link.Target.Options.Debug.DontSendLogs
}

// NeedsOriginals reports whether a queue must keep a shipment's records as they were read, so that one that the target
// refuses can go through mended pipelines. There is no need where its key leads back to the source.
func (s *Shipment) NeedsOriginals() bool { return !s.Batch.Processed && !s.ReadsAgain }

// alters reports whether a pipeline has changed any of the records.
func (s *Shipment) alters() bool {
	for i := range s.Records {
		r, source := &s.Records[i], s.Source(i)
		if r.Op != source.Op || !bytes.Equal(r.Key, source.Key) || !bytes.Equal(r.Body, source.Body) || !bytes.Equal(r.Meta, source.Meta) {
			return true
		}
	}
	return false
}

// Extend adds a record for the caller to fill.
func (s *Shipment) Extend(origin int32, route RouteID) *record.Record {
	s.Records, s.Origins = slices.Grow(s.Records, 1)[:len(s.Records)+1], append(s.Origins, origin)
	if s.Link.Remembers {
		s.Routes = append(s.Routes, route)
	}
	return &s.Records[len(s.Records)-1]
}

// Retract undoes extend.
func (s *Shipment) Retract() {
	last := len(s.Records) - 1
	s.Records[last] = record.Record{}
	s.Records, s.Origins, s.Routes = s.Records[:last], s.Origins[:last], s.Routes[:min(last, len(s.Routes))]
}
