package read

import (
	"slices"
	"sync/atomic"

	"github.com/datastream-director/datastream/director/flow/batch"
	"github.com/datastream-director/datastream/plugins/record"
)

// pieceBytes is what one batch should weigh once it has been joined.
const pieceBytes = 4 << 20

// joinedWeight estimates what a record weighs once it has been joined, which may be a thousand times what was read. It rises
// at once and falls slowly. Zero says that nothing is joined.
type joinedWeight struct{ bytes atomic.Int64 }

// suspect makes the first batches small, until they have shown what records weigh.
func (s *joinedWeight) suspect() { s.bytes.Store(pieceBytes / 64) }

func (s *joinedWeight) learn(routed *batch.Batch) {
	switch before := s.bytes.Load(); {
	case len(routed.Uses) > 0:
		s.bytes.Store(max(routed.Size/int64(len(routed.Records)), before/2))
	case before > 0 && len(routed.Records) > 0:
		s.bytes.Store(before * 15 / 16)
	}
}

// cut returns the records that make one batch.
func (s *joinedWeight) cut(records []record.Record) (head, rest []record.Record) {
	if n := int(max(pieceBytes/max(s.bytes.Load(), 1), 1)); n < len(records) {
		return slices.Clip(records[:n]), records[n:]
	}
	return records, nil
}

// weigh returns what records count while they are routed. It lets a few pieces wait for their queries together.
func (s *joinedWeight) weigh(records []record.Record) int64 {
	return max(int64(record.SizeOf(records)), int64(len(records))*s.bytes.Load()/4)
}
