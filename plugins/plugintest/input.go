package plugintest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	pb "github.com/datastream-director/datastream/plugins/proto"
	"github.com/datastream-director/datastream/plugins/record"
)

// The checks that commit come last, because a commit may remove what it covers from a queue.
func inputChecks() []check {
	return []check{
		{"sends sound records", (*trial).sendsSoundRecords},
		{"repeats its keys", (*trial).repeatsKeys},
		{"loses nothing in a crash", (*trial).losesNothing},
		{"looks up documents", (*trial).looksUpDocuments},
		{"resumes at the end", (*trial).resumesAtEnd},
		{"stops when asked", (*trial).stopsWhenAsked},
	}
}

// manner is how the suite answers an input's batches.
type manner int

const (
	dryRun manner = iota
	committing
	stopping // commits, and sends Stop after the first batch
)

// delivery is a batch that an input sent, with the positions that hold after it.
type delivery struct {
	records   []record.Record
	positions map[string][]byte
}

// read runs one Read to its end.
func (t *trial) read(ctx context.Context, positions map[string][]byte, how manner) ([]delivery, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := t.plugin.Read(ctx)
	if err != nil {
		return nil, t.plugin.Explain(err)
	}
	// Recv meets the errors of Send too.
	_ = stream.Send(&pb.ReadRequest{Request: &pb.ReadRequest_Start{Start: &pb.Start{Positions: positions, Once: how != stopping, CopyRound: 1}}})
	if how == dryRun {
		_ = stream.CloseSend()
	}
	for deliveries := []delivery(nil); ; {
		message, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			return deliveries, nil
		} else if err != nil {
			return nil, fmt.Errorf("its Read did not end well: %w", t.plugin.Explain(err))
		}
		if want := uint64(len(deliveries) + 1); message.Seq != want {
			return nil, fmt.Errorf("batch %d has the seq %d; count from 1 in each stream", want, message.Seq)
		}
		records, err := message.Batch.Unpack(nil)
		if err != nil {
			return nil, err
		}
		positions = advanced(positions, message.Positions)
		deliveries = append(deliveries, delivery{records, positions})
		if how == stopping && message.Seq == 1 {
			_ = stream.Send(&pb.ReadRequest{Request: &pb.ReadRequest_Stop{Stop: new(pb.Stop)}})
		}
		if how != dryRun {
			_ = stream.Send(&pb.ReadRequest{Request: &pb.ReadRequest_Committed{Committed: message.Seq}})
		}
	}
}

func advanced(positions, changes map[string][]byte) map[string][]byte {
	next := map[string][]byte{}
	maps.Copy(next, positions)
	maps.Copy(next, changes)
	maps.DeleteFunc(next, func(_ string, value []byte) bool { return len(value) == 0 })
	return next
}

func (t *trial) readAfterCrash(ctx context.Context, positions map[string][]byte) ([]delivery, error) {
	if err := t.restart(ctx); err != nil {
		return nil, err
	}
	return t.read(ctx, positions, dryRun)
}

// readSome reads all from the start, and fails if that is nothing, which would prove nothing.
func (t *trial) readSome(ctx context.Context, how manner) ([]delivery, error) {
	deliveries, err := t.read(ctx, nil, how)
	if err == nil && len(keysOf(deliveries)) == 0 {
		return nil, errors.New("it sent no records; test it with properties that name a source with some")
	}
	return deliveries, err
}

func keysOf(deliveries []delivery) map[string]bool {
	keys := map[string]bool{}
	for _, d := range deliveries {
		for _, r := range d.records {
			keys[r.Namespace+" "+string(r.Key.AppendTypedText(nil))] = true
		}
	}
	return keys
}

func (t *trial) sendsSoundRecords(ctx context.Context) error {
	deliveries, err := t.readSome(ctx, dryRun)
	for _, d := range deliveries {
		for i := range d.records {
			if fault := faultOf(&d.records[i], t.traits.Input); fault != "" {
				return fmt.Errorf("the %s record %q %s", d.records[i].Op, d.records[i].Key, fault)
			}
		}
	}
	return err
}

func faultOf(r *record.Record, traits *pb.InputTraits) string {
	switch {
	case r.Extra != nil && r.Extra.Unreadable != "":
		return ""
	case r.Op != record.Append && !traits.GetChanges():
		return "is a change; say so in the input's traits, or send appends"
	case r.Namespace == "":
		return "has no namespace; for an event, use the input's name"
	case len(traits.GetNamespaces()) > 0 && !slices.Contains(traits.Namespaces, r.Namespace):
		return fmt.Sprintf("is from %q, which the input's traits do not list; list it, or list none", r.Namespace)
	case r.Op != record.Drop && len(r.Key) == 0:
		return "has no key; give it one that is the same when it is read again"
	case !r.Op.HasBody() && len(r.Body) > 0:
		return "has a body; send none with a delete or a drop"
	case r.Op.HasBody() && !isObject(r):
		return "has a body that is not one object in its format; correct it, or mark the record unreadable"
	}
	return ""
}

func (t *trial) repeatsKeys(ctx context.Context) error {
	first, err := t.readSome(ctx, dryRun)
	if err != nil {
		return err
	}
	second, err := t.readAfterCrash(ctx, nil)
	if err == nil && !maps.Equal(keysOf(first), keysOf(second)) {
		return errors.New("a second read gave other keys, so a replay would duplicate records; derive each key from the source alone")
	}
	return err
}

// losesNothing resumes from the positions of early and late batches, which must not run ahead of their records.
func (t *trial) losesNothing(ctx context.Context) error {
	all, err := t.readSome(ctx, dryRun)
	if err != nil {
		return err
	}
	first := slices.IndexFunc(all, func(d delivery) bool { return len(d.records) > 0 })
	cuts := []int{0, first, len(all) / 2}
	slices.Sort(cuts)
	for _, cut := range slices.Compact(cuts) {
		rest, err := t.readAfterCrash(ctx, all[cut].positions)
		if err != nil {
			return err
		}
		arrived := keysOf(slices.Concat(all[:cut+1], rest))
		for key := range keysOf(all) {
			if !arrived[key] {
				return fmt.Errorf("%q was lost by a restart after batch %d; send a position with or after the records that it covers", key, cut+1)
			}
		}
	}
	return nil
}

func (t *trial) resumesAtEnd(ctx context.Context) error {
	all, err := t.readSome(ctx, committing)
	if err != nil {
		return err
	}
	rest, err := t.readAfterCrash(ctx, all[len(all)-1].positions)
	if again := len(keysOf(rest)); again > 0 {
		return fmt.Errorf("it sent %d records again after all were committed; send positions, and start from those in Start", again)
	}
	return err
}

func (t *trial) stopsWhenAsked(ctx context.Context) error {
	if _, err := t.read(ctx, nil, stopping); err != nil {
		return fmt.Errorf("%w; send a first batch at once, even an empty one, and end the stream after Stop", err)
	}
	return nil
}
