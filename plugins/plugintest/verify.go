package plugintest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	pb "github.com/datastream-director/datastream/plugins/proto"
	"github.com/datastream-director/datastream/plugins/record"
)

// These checks are of the optional calls on which verify and repair rest.

// differences returns what the target's Compare says of each record.
func (t *trial) differences(ctx context.Context, records []record.Record) (verdicts []string, caveats bool, err error) {
	response, err := t.plugin.Compare(ctx, t.addressed(records))
	if err != nil {
		return nil, false, fmt.Errorf("its Compare failed: %w", t.plugin.Explain(err))
	}
	verdicts = slices.Repeat([]string{"same"}, len(records))
	for _, d := range response.Differences {
		if int(d.Index) >= len(records) {
			return nil, false, fmt.Errorf("it reported a difference for record %d of %d; count from 0 within the batch", d.Index, len(records))
		}
		if verdicts[d.Index] = "differs"; d.Missing {
			verdicts[d.Index] = "missing"
		}
	}
	return verdicts, len(response.Caveats) > 0, nil
}

func (t *trial) canCompare() error {
	if traits := t.traits.Target; !traits.GetCompares() || traits.Keeps == pb.TargetTraits_KEEPS_LOG {
		return inapplicable("it is no mirror that compares")
	}
	return nil
}

// edited returns a record with another body.
func edited(r record.Record) record.Record {
	r.Format, r.Body = record.BSON, bsonBody(r.Key.String(), "edited")
	return r
}

func (t *trial) comparesWhatItHolds(ctx context.Context) error {
	if err := t.canCompare(); err != nil {
		return err
	}
	held, absent := samples(record.Copy, 4, shortText), samples(record.Copy, 2, shortText)
	if err := t.writeAll(ctx, held); err != nil {
		return err
	}
	asked := slices.Concat(held[:2], absent[:1], changed([]record.Record{held[2], absent[1]}, record.Delete, 11), []record.Record{edited(held[3])})
	for range 2 { // the first must have changed nothing
		got, caveats, err := t.differences(ctx, asked)
		if err != nil {
			return err
		}
		want := []string{"same", "same", "missing", "differs", "same", "differs"}
		if caveats { // it may be unable to see content
			want[5] = got[5]
		}
		if !slices.Equal(got, want) {
			return fmt.Errorf("its Compare gave %v and not %v for two documents that it holds, one that it lacks, a delete of each kind and an edit; "+
				"name what a Write would still have to carry out", got, want)
		}
	}
	return nil
}

func (t *trial) letsRepairWin(ctx context.Context) error {
	if err := t.canCompare(); err != nil {
		return err
	}
	records := samples(record.Copy, 1, shortText)
	repair := []record.Record{edited(records[0])}
	repair[0].Extra = &record.Extra{Overrides: true}
	if err := t.writeAll(ctx, changed(records, record.Update, 20), repair); err != nil {
		return err
	}
	got, _, err := t.differences(ctx, repair)
	if err == nil && got[0] != "same" {
		return errors.New("a repair lost to a higher version; write a record with overrides whatever the document's version is")
	}
	return err
}

func (t *trial) looksUpDocuments(ctx context.Context) error {
	if !t.traits.Input.GetLooksUp() {
		return inapplicable("it has no Lookup")
	}
	all, err := t.readSome(ctx, dryRun)
	if err != nil {
		return err
	}
	var last record.Record // no later record has deleted it, or else it is that delete
	for _, d := range all {
		for _, r := range d.records {
			if r.Op != record.Drop {
				last = r
			}
		}
	}
	absent := record.Record{Op: record.Delete, Namespace: last.Namespace, Key: samples(record.Copy, 1, "")[0].Key}
	for _, sent := range []record.Record{last, absent} {
		found, err := t.lookUp(ctx, sent, all[len(all)-1].positions)
		want := record.Delete
		if sent.Op.HasBody() {
			want = record.Copy
		}
		switch {
		case err != nil:
			return err
		case len(found) != 1 || found[0].Op != want || found[0].Namespace != sent.Namespace || !slices.Equal(found[0].Key, sent.Key):
			return fmt.Errorf("its Lookup of %q did not give one %s of it; answer each key with a copy, or with a delete if it is gone", sent.Key, want)
		case found[0].Version < sent.Version:
			return fmt.Errorf("its Lookup of %q gave version %d after Read had sent %d; give one that is at least as high", sent.Key, found[0].Version, sent.Version)
		}
	}
	return nil
}

func (t *trial) lookUp(ctx context.Context, r record.Record, positions map[string][]byte) (found []record.Record, err error) {
	wanted := new(pb.Packer).Pack([]record.Record{{Namespace: r.Namespace, Key: r.Key}})
	stream, err := t.plugin.Lookup(ctx, &pb.LookupRequest{Batch: wanted, Positions: positions})
	for err == nil {
		var page *pb.LookupResponse
		var records []record.Record
		if page, err = stream.Recv(); err == nil {
			records, err = page.Batch.Unpack(nil)
		}
		found = append(found, records...)
	}
	if !errors.Is(err, io.EOF) {
		return nil, fmt.Errorf("its Lookup failed: %w", t.plugin.Explain(err))
	}
	return found, nil
}
