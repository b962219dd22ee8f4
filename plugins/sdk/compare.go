package sdk

import (
	"context"

	pb "github.com/datastream-director/datastream/plugins/proto"
	"github.com/datastream-director/datastream/plugins/record"
)

// Comparer is a target that can hold records against what it has stored. director needs that to verify it.
type Comparer interface {
	// Compare changes nothing, and must see every write that has returned. Calls may be concurrent, and one may
	// name an address twice.
	Compare(ctx context.Context, records []record.Record) (Comparison, error)
}

// Comparison lists the records that Write would still have to carry out.
type Comparison struct {
	Differences []Difference
	// Caveats say what could not be compared, and why.
	Caveats []string
}

// Difference is a document that is missing or not as its record says, or that a delete would find.
type Difference struct {
	Index   int
	Missing bool
	// Fields are dotted paths, which end at arrays.
	Fields []string
}

func (s *server) Compare(ctx context.Context, batch *pb.Batch) (*pb.CompareResponse, error) {
	c, records, err := s.receive(batch)
	defer s.buffers.put(records)
	if err != nil {
		return nil, err
	}
	comparer, ok := c.target.(Comparer)
	if !ok {
		return s.UnimplementedTargetServer.Compare(ctx, batch)
	}
	comparison, err := comparer.Compare(ctx, *records)
	response := &pb.CompareResponse{Caveats: texts(comparison.Caveats)}
	for _, d := range comparison.Differences {
		response.Differences = append(response.Differences, &pb.Difference{Index: uint32(d.Index), Missing: d.Missing, Fields: texts(d.Fields)})
	}
	return response, toStatus(err)
}

func texts(all []string) (valid []string) {
	for _, text := range all {
		valid = append(valid, pb.Text(text))
	}
	return valid
}
