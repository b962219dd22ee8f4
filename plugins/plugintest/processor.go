package plugintest

import (
	"bytes"
	"context"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	pb "github.com/datastream-director/datastream/plugins/proto"
	"github.com/datastream-director/datastream/plugins/record"
)

func processorChecks() []check {
	return []check{
		{"takes an empty batch", func(t *trial, ctx context.Context) error { return t.process(ctx, nil, -1) }},
		{"answers each record in order", func(t *trial, ctx context.Context) error {
			return t.process(ctx, slices.Concat(samples(record.Append, sampleCount, shortText), samples(record.Update, sampleCount, shortText)), -1)
		}},
		{"takes a large batch", func(t *trial, ctx context.Context) error { return t.process(ctx, largeSamples(), -1) }},
		{"takes concurrent calls", (*trial).takesConcurrentCalls},
		{"confines a bad record", func(t *trial, ctx context.Context) error {
			records, broken := samplesWithOneBroken()
			return t.process(ctx, records, broken)
		}},
	}
}

// process makes one call and judges its answers, except for the one at the index broken. A processor is free to
// drop or reject any record.
func (t *trial) process(ctx context.Context, sent []record.Record, broken int) error {
	response, err := t.plugin.Process(ctx, new(pb.Packer).Pack(sent))
	if err != nil {
		return fmt.Errorf("a call with %d records failed: %w", len(sent), t.plugin.Explain(err))
	}
	if err := checkFailures(response.Failures, len(sent)); err != nil {
		return err
	}
	for _, f := range response.Failures {
		if !f.Rejected {
			return fmt.Errorf("it asks for record %d again (%s); reject what it will never take", f.Index, f.Reason)
		}
	}
	answers, err := response.Batch.Unpack(nil)
	if err != nil {
		return err
	}
	if len(answers) != len(sent) {
		return fmt.Errorf("it answered %d records with %d; answer each, with an empty body to drop it", len(sent), len(answers))
	}
	for i := range answers {
		if len(answers[i].Body) == 0 || i == broken {
			continue
		}
		if !isObject(&answers[i]) {
			return fmt.Errorf("its answer to record %d is not one object in the format that it names; return a JSON object or a BSON document", i)
		}
		isFrom := func(r record.Record) bool { return bytes.Contains(answers[i].Body, r.Key.AppendText(nil)) }
		if !isFrom(sent[i]) && slices.ContainsFunc(sent, isFrom) {
			return fmt.Errorf("its answer to record %d holds another record; keep the order of the batch", i)
		}
	}
	return nil
}

func (t *trial) takesConcurrentCalls(ctx context.Context) error {
	var callers errgroup.Group
	for range callsAtOnce {
		callers.Go(func() error { return t.process(ctx, samples(record.Append, 100*sampleCount, shortText), -1) })
	}
	return callers.Wait()
}
