package verify

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"slices"

	"github.com/datastream-director/datastream/director/flow/address"
	"github.com/datastream-director/datastream/director/flow/copies"
	pb "github.com/datastream-director/datastream/plugins/proto"
	"github.com/datastream-director/datastream/plugins/record"
)

// cursor is an input's positions, kept in memory.
type cursor struct {
	positions map[string][]byte
	// snapshot is as in the protocol.
	snapshot bool
}

// read has the audit's own process send all that the source holds after a cursor, and moves the cursor.
func (a *audit) read(ctx context.Context, c *cursor, visit func(*pb.ReadResponse, []record.Record) error) error {
	err := persist(ctx, func() error {
		p, err := a.reader.Process(ctx)
		if err != nil {
			return err
		}
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		stream, err := p.Read(ctx)
		if err == nil { // Recv tells why these fail
			_, _ = stream.Send(&pb.ReadRequest{Request: &pb.ReadRequest_Start{Start: a.startAt(c)}}), stream.CloseSend()
		}
		for err == nil {
			var message *pb.ReadResponse
			if message, err = stream.Recv(); err == nil {
				err = a.take(c, message, visit)
			}
		}
		if errors.Is(err, io.EOF) {
			return nil
		}
		return p.Explain(err)
	})
	if err != nil {
		return fmt.Errorf("read input %s: %w", a.Config.Name, err)
	}
	return nil
}

func (a *audit) startAt(c *cursor) *pb.Start {
	start := a.NewStart()
	start.Once, start.Aside, start.Snapshot, start.Positions = true, true, c.snapshot, maps.Clone(c.positions)
	if a.coverage.Fill(start); c.snapshot {
		start.CopyRound, start.CopyForced, start.CopyNamespaces = 1, true, a.namespaces
	}
	if c.snapshot && a.Lists(a.link) {
		start.Shard = nil
	}
	return start
}

func (a *audit) take(c *cursor, message *pb.ReadResponse, visit func(*pb.ReadResponse, []record.Record) error) error {
	if message.Seq == 1 && a.coverage.IsAnother(a.Config, message) {
		return copies.ErrAnotherSource
	}
	records, err := message.Batch.Unpack(nil)
	if err == nil {
		err = visit(message, records)
	}
	if err != nil {
		return err
	}
	maps.Copy(c.positions, message.Positions)
	maps.DeleteFunc(c.positions, func(_ string, value []byte) bool { return len(value) == 0 })
	return nil
}

// catchUp marks what the changes after a cursor touch.
func (a *audit) catchUp(ctx context.Context, c *cursor, round byte) error {
	if !a.Config.Traits.Follows {
		return nil
	}
	return a.read(ctx, c, func(message *pb.ReadResponse, records []record.Record) error {
		if message.Requested && !c.snapshot { // a copy for another target
			return nil
		}
		yields, err := a.rehearse(ctx, slices.DeleteFunc(records, a.takeDrop))
		var prints []fingerprint
		for _, y := range yields {
			prints = a.appendPrints(append(prints, a.printOfDocument(y.source)), y.records)
		}
		return errors.Join(err, a.sheet.mark(ctx, touched, round, prints))
	})
}

// takeDrop notes a record if it is a drop, and reports whether it is. A pruning heeds drops only when it looks again.
func (a *audit) takeDrop(r record.Record) bool {
	if r.Op == record.Drop && (!a.prunes || a.round > 0) {
		a.drops = append(a.drops, r)
	}
	return r.Op == record.Drop
}

func (a *audit) appendPrints(prints []fingerprint, addressed []record.Record) []fingerprint {
	for i := range addressed {
		prints = append(prints, a.printOfAddress(addressed[i].Namespace, &addressed[i].Address))
	}
	return prints
}

// touchUndelivered marks what waits in the state for the target: the removals that are logged, and its queue.
func (a *audit) touchUndelivered(ctx context.Context) error {
	touch := func(records []record.Record) error {
		return a.sheet.mark(ctx, touched, a.round, a.appendPrints(nil, slices.DeleteFunc(records, a.takeDrop)))
	}
	logged, err := address.Unconfirmed(ctx, a.Store, a.Config.Name, a.link)
	for i := 0; i < len(logged) && err == nil; i++ {
		err = touch(logged[i].Sources())
	}
	if err != nil {
		return err
	}
	return a.target.EachQueued(ctx, a.Config.Name, touch)
}

// sift sets apart the findings that a change may explain. It leaves out an address that one document has left and
// another has taken.
func (a *audit) sift(ctx context.Context, page []finding) (standing, pending []finding, err error) {
	taken, err1 := marks(ctx, a.sheet, inSource, page, a.printOfFinding)
	byAddress, err2 := marks(ctx, a.sheet, touched, page, a.printOfFinding)
	byDocument, err3 := marks(ctx, a.sheet, touched, page, func(f *finding) fingerprint { return printOfPlaces(f.Places) })
	moving, err4 := a.moving(ctx, page)
	dropped := a.dropped()
	for i, f := range page {
		since := int(a.round) // for a document that was looked up in this round
		if f.Source == nil {
			since = 0
		}
		switch {
		case f.Kind == extra && taken[i] >= 0, f.Places == nil && slices.Contains(a.alteredIDs, f.Container):
		case max(byAddress[i], byDocument[i]) >= since || dropped(&f) || moving(i):
			pending = append(pending, f)
		default:
			standing = append(standing, f)
		}
	}
	return standing, pending, errors.Join(err1, err2, err3, err4)
}

// dropped returns the test of whether a drop may concern a finding.
func (a *audit) dropped() func(*finding) bool {
	shares := map[string][]*record.Share{}
	for _, drop := range a.drops {
		share, _ := drop.Share() // one that cannot be read is taken for the whole
		shares[drop.Namespace] = append(shares[drop.Namespace], share)
	}
	return func(f *finding) bool {
		return slices.ContainsFunc(shares[f.Namespace], func(share *record.Share) bool {
			return share == nil || f.Source == nil || share.Removes(f.Source.AppendText(nil))
		})
	}
}

// quiet returns a log of errors alone, for a process that would otherwise seem to be copying.
func quiet(log *slog.Logger) *slog.Logger { return slog.New(errorsOnly{log.Handler()}) }

type errorsOnly struct{ slog.Handler }

func (h errorsOnly) Enabled(_ context.Context, level slog.Level) bool {
	return level >= slog.LevelError
}

func (h errorsOnly) WithAttrs(attrs []slog.Attr) slog.Handler {
	return errorsOnly{h.Handler.WithAttrs(attrs)}
}
