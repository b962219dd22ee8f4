package sdk

import (
	"context"
	"errors"
	"fmt"

	pb "github.com/datastream-director/datastream/plugins/proto"
	"github.com/datastream-director/datastream/plugins/record"
)

// Processor changes or drops records, as a step of a pipeline.
type Processor interface {
	// Process returns the record's new body, which is one JSON object. Returning r.Body itself keeps the record
	// as it is, in either format, and returning nothing drops it. To answer in BSON, set r.Format to record.BSON
	// and r.Body to the document, and return r.Body. Changes to the record's other fields are ignored.
	//
	// An error is the step's error for this record alone, unless it comes from Retryf or Fatalf. Calls may be
	// concurrent, and a record may come again. The record is valid only until the call returns.
	Process(ctx context.Context, r *record.Record) ([]byte, error)
}

// ProcessorFunc is a function that serves as a Processor.
type ProcessorFunc func(ctx context.Context, r *record.Record) ([]byte, error)

// Process implements Processor.
func (f ProcessorFunc) Process(ctx context.Context, r *record.Record) ([]byte, error) {
	return f(ctx, r)
}

type retryError struct{ error }

func (e retryError) Unwrap() error { return e.error }

// Retryf returns a processor's error that is no fault of the record, such as an outage. director waits, and sends
// the records again.
func Retryf(format string, args ...any) error { return retryError{fmt.Errorf(format, args...)} }

func (s *server) Process(ctx context.Context, batch *pb.Batch) (*pb.ProcessResponse, error) {
	c, records, err := s.receive(batch)
	defer s.buffers.put(records)
	if err != nil {
		return nil, err
	}
	n := len(*records)
	bodies := &pb.Column{Data: make([]byte, 0, len(batch.GetBodies().GetData())), Ends: make([]uint32, n)}
	response := &pb.ProcessResponse{Batch: &pb.Batch{Ops: batch.Ops, Formats: make([]byte, n), Bodies: bodies}}
	for i := range *records {
		r := &(*records)[i]
		body, err := c.processor.Process(ctx, r)
		switch {
		case err == nil:
			// Each body is copied at once, so a processor may use its buffer again.
			bodies.Data = append(bodies.Data, body...)
			if isSameSlice(body, r.Body) {
				response.Batch.Formats[i] = byte(r.Format)
			}
		case IsFatal(err) || errors.As(err, new(retryError)) || ctx.Err() != nil:
			return nil, toStatus(err)
		default:
			response.Failures = append(response.Failures, &pb.Failure{Index: uint32(i), Rejected: true, Reason: pb.Text(err.Error())})
		}
		bodies.Ends[i] = uint32(len(bodies.Data))
	}
	response.Counts = c.env.takeCounts()
	return response, nil
}

func isSameSlice(a, b []byte) bool { return len(a) > 0 && len(a) == len(b) && &a[0] == &b[0] }
