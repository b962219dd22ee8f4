package host

import (
	"context"
	"errors"
	"io"

	pb "github.com/datastream-director/datastream/plugins/proto"
	"github.com/datastream-director/datastream/plugins/record"
)

// Refusal is the error of a query that can never be answered.
type Refusal string

func (r Refusal) Error() string { return string(r) }

// Scan visits, in pages, the documents in a target's container.
func (s *Supervisor) Scan(ctx context.Context, container string, visit func([]record.Record) error) error {
	return eachPage(ctx, s, visit, func(ctx context.Context, p *Process) (pages[*pb.ScanResponse], error) {
		return p.Scan(ctx, &pb.ScanRequest{Container: container})
	})
}

// Lookup has an input read documents, of which it needs the namespaces and keys, as they are now.
func (s *Supervisor) Lookup(ctx context.Context, documents []record.Record, positions map[string][]byte, visit func([]record.Record) error) error {
	return eachPage(ctx, s, visit, func(ctx context.Context, p *Process) (pages[*pb.LookupResponse], error) {
		return p.Lookup(ctx, &pb.LookupRequest{Batch: new(pb.Packer).Pack(documents), Positions: positions})
	})
}

// Query visits, in pages, the documents that an input finds. They are the visitor's to keep.
func (s *Supervisor) Query(ctx context.Context, q *pb.QueryRequest, visit func([]record.Record) error) error {
	return eachPage(ctx, s, visit, func(ctx context.Context, p *Process) (pages[*pb.QueryResponse], error) {
		stream, err := p.Query(ctx, q)
		return answers{stream}, err
	})
}

type page interface{ GetBatch() *pb.Batch }

type pages[T page] interface{ Recv() (T, error) }

// answers turns a refusal into an error.
type answers struct{ pages[*pb.QueryResponse] }

func (a answers) Recv() (*pb.QueryResponse, error) {
	response, err := a.pages.Recv()
	if response.GetRefusal() != "" {
		return nil, Refusal(response.Refusal)
	}
	return response, err
}

func eachPage[T page](ctx context.Context, s *Supervisor, visit func([]record.Record) error, open func(context.Context, *Process) (pages[T], error)) error {
	p, err := s.Process(ctx)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := open(ctx, p)
	for err == nil {
		var response T
		if response, err = stream.Recv(); errors.Is(err, io.EOF) {
			return nil
		}
		var records []record.Record
		if err == nil {
			records, err = response.GetBatch().Unpack(nil)
		}
		if err == nil {
			err = visit(records)
		}
	}
	return p.Explain(err)
}
