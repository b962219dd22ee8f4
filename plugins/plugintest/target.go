package plugintest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	pb "github.com/datastream-director/datastream/plugins/proto"
	"github.com/datastream-director/datastream/plugins/record"
)

func targetChecks() []check {
	return []check{
		// director sends one to tell a record that crashes a plugin from a plugin that always crashes.
		{"takes an empty batch", func(t *trial, ctx context.Context) error { return t.writeAll(ctx, nil) }},
		{"takes JSON and BSON", func(t *trial, ctx context.Context) error {
			return t.writeAll(ctx, samples(record.Append, sampleCount, shortText))
		}},
		{"takes a large batch", func(t *trial, ctx context.Context) error { return t.writeAll(ctx, largeSamples()) }},
		{"takes a replay", (*trial).takesReplay},
		{"takes changes", (*trial).takesChanges},
		{"takes concurrent writes", (*trial).takesConcurrentWrites},
		{"confines a bad record", (*trial).targetConfinesBadRecord},
		{"keeps what it confirmed", (*trial).keepsWhatItConfirmed},
		{"lists what it holds", (*trial).listsWhatItHolds},
		{"ignores older versions", (*trial).ignoresOlderVersions},
		{"compares what it holds", (*trial).comparesWhatItHolds},
		{"lets a repair win", (*trial).letsRepairWin},
	}
}

var templateField = regexp.MustCompile(`\{[^}]*\}`)

// container fills each field of the target's templates with the suite's name.
func (t *trial) container() string {
	var parts []string
	for _, name := range t.traits.Target.GetContainer() {
		part := templateField.ReplaceAllString(name.GetTemplate().GetText(), "plugintest")
		if name.Lowercase {
			part = strings.ToLower(part)
		}
		if part != "" {
			parts = append(parts, part)
		}
	}
	return strings.Join(parts, ".")
}

func (t *trial) address(r *record.Record) record.Address {
	address := record.Address{Container: t.container()}
	switch t.traits.Target.GetId().GetText() {
	case "":
	case "{$typed_key}":
		address.ID = r.Key.AppendTypedText(nil)
	default:
		address.ID = r.Key.AppendText(nil)
	}
	if t.traits.Target.GetRouting().GetText() != "" {
		address.Routing = []byte("plugintest")
	}
	return address
}

func (t *trial) addressed(records []record.Record) *pb.Batch {
	var packer pb.Packer
	for _, r := range records {
		r.Address = t.address(&r)
		packer.Add(&r)
	}
	return packer.Batch()
}

// write sends records until each has a verdict, as director would, and returns the reasons for rejections by key.
func (t *trial) write(ctx context.Context, records []record.Record) (map[string]string, error) {
	rejected := map[string]string{}
	for {
		response, err := t.plugin.Write(ctx, t.addressed(records))
		if err != nil {
			return nil, fmt.Errorf("a write of %d records failed: %w", len(records), t.plugin.Explain(err))
		}
		if err := checkFailures(response.Failures, len(records)); err != nil {
			return nil, err
		}
		var again []record.Record
		var reason string
		for _, f := range response.Failures {
			if f.Rejected {
				rejected[records[f.Index].Key.String()] = f.Reason
			} else {
				again, reason = append(again, records[f.Index]), f.Reason
			}
		}
		if records = again; len(again) == 0 {
			return rejected, nil
		}
		if !pause(ctx) {
			return nil, fmt.Errorf("it keeps asking for a record again (%s); reject what it will never take", reason)
		}
	}
}

// writeAll writes each batch in turn, and allows no rejection.
func (t *trial) writeAll(ctx context.Context, batches ...[]record.Record) error {
	for _, records := range batches {
		rejected, err := t.write(ctx, records)
		if err != nil {
			return err
		}
		for _, reason := range rejected {
			return fmt.Errorf("it rejected a sound %s record (%s); take it, or test with properties that allow it", records[0].Op, reason)
		}
	}
	return nil
}

func (t *trial) takesReplay(ctx context.Context) error {
	records := samples(record.Append, sampleCount, shortText)
	return t.writeAll(ctx, records, records)
}

// takesChanges deletes twice, because a replayed delete finds nothing.
func (t *trial) takesChanges(ctx context.Context) error {
	inserts := samples(record.Insert, sampleCount, shortText)
	batches := [][]record.Record{samples(record.Copy, sampleCount, shortText), inserts, changed(inserts, record.Update, 11)}
	if deletes := changed(inserts, record.Delete, 12); !t.traits.Target.GetIgnoreDeletes() {
		batches = append(batches, deletes, deletes)
	}
	return t.writeAll(ctx, batches...)
}

func (t *trial) takesConcurrentWrites(ctx context.Context) error {
	if traits := t.traits.Target; traits.GetSequential() || traits.GetId().GetText() == "" && traits.GetConcurrency() == 0 {
		return inapplicable("its writes come one at a time")
	}
	var writers errgroup.Group
	for range callsAtOnce {
		writers.Go(func() error {
			return t.writeAll(ctx, samples(record.Append, 20*sampleCount, shortText), samples(record.Append, sampleCount, shortText))
		})
	}
	return writers.Wait()
}

func (t *trial) targetConfinesBadRecord(ctx context.Context) error {
	records, broken := samplesWithOneBroken()
	rejected, err := t.write(ctx, records)
	if err != nil {
		return fmt.Errorf("%w; reject a malformed record alone, and write the others", err)
	}
	if delete(rejected, records[broken].Key.String()); len(rejected) > 0 {
		return errors.New("it rejected the neighbours of a malformed record; reject that record alone")
	}
	return nil
}

func (t *trial) keepsWhatItConfirmed(ctx context.Context) error {
	if t.Stored == nil {
		return inapplicable("only a Go test that sets Subject.Stored can see what it holds")
	}
	records := samples(record.Append, sampleCount, shortText)
	if err := t.writeAll(ctx, records); err != nil {
		return err
	}
	t.kill()
	stored, err := t.Stored(ctx)
	if err == nil && slices.ContainsFunc(records, func(r record.Record) bool { return !strings.Contains(stored, r.Key.String()) }) {
		return errors.New("a confirmed record was gone once the process was killed; return from Write only when all is durable")
	}
	return err
}

// scan returns the versions of those of the records that the target lists, by their index.
func (t *trial) scan(ctx context.Context, records []record.Record) (map[int]int64, error) {
	stream, err := t.plugin.Scan(ctx, &pb.ScanRequest{Container: t.container()})
	versions := map[int]int64{}
	for err == nil {
		var page *pb.ScanResponse
		var listed []record.Record
		if page, err = stream.Recv(); err == nil {
			listed, err = page.Batch.Unpack(nil)
		}
		for _, found := range listed {
			if i := slices.IndexFunc(records, func(r record.Record) bool { return slices.Equal(found.ID, t.address(&r).ID) }); i >= 0 {
				versions[i] = found.Version
			}
		}
	}
	if !errors.Is(err, io.EOF) {
		return nil, fmt.Errorf("its Scan failed: %w", t.plugin.Explain(err))
	}
	return versions, nil
}

func (t *trial) listsWhatItHolds(ctx context.Context) error {
	traits := t.traits.Target
	if !traits.GetScans() || traits.Keeps == pb.TargetTraits_KEEPS_LOG {
		return inapplicable("it is no mirror that scans")
	}
	records, want := samples(record.Insert, 3, shortText), []int{0, 1, 2}
	batches := [][]record.Record{records}
	if !traits.IgnoreDeletes {
		batches, want = append(batches, changed(records[2:], record.Delete, 11)), want[:2]
	}
	if err := t.writeAll(ctx, batches...); err != nil {
		return err
	}
	versions, err := t.scan(ctx, records)
	if got := slices.Sorted(maps.Keys(versions)); err == nil && !slices.Equal(got, want) {
		return fmt.Errorf("its Scan listed the records %v where %v are left; it must see every write and delete that has returned", got, want)
	}
	return err
}

func (t *trial) ignoresOlderVersions(ctx context.Context) error {
	if traits := t.traits.Target; !traits.GetVersioned() || !traits.Scans {
		return inapplicable("it lists no versions")
	}
	records := samples(record.Insert, 1, shortText)
	if err := t.writeAll(ctx, changed(records, record.Update, 20), records); err != nil {
		return err
	}
	versions, err := t.scan(ctx, records)
	if err == nil && versions[0] != 20 {
		return fmt.Errorf("it lists version %d after writes of 20 and 10; keep the higher one, and confirm the lower", versions[0])
	}
	return err
}
