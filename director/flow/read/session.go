package read

import (
	"bytes"
	"context"
	"errors"
	"io"
	"slices"
	"sync"
	"sync/atomic"

	"google.golang.org/grpc"

	"github.com/datastream-director/datastream/director/config"
	"github.com/datastream-director/datastream/director/flow/batch"
	"github.com/datastream-director/datastream/director/flow/copies"
	"github.com/datastream-director/datastream/director/flow/joins"
	"github.com/datastream-director/datastream/director/flow/monitor"
	"github.com/datastream-director/datastream/director/host"
	"github.com/datastream-director/datastream/director/state"
	"github.com/datastream-director/datastream/pipelines"
	pb "github.com/datastream-director/datastream/plugins/proto"
	"github.com/datastream-director/datastream/plugins/record"
)

// session is one Read of an input.
type session struct {
	*conveyor
	coverage *copies.Coverage
	awaiting []string
	dryRun   bool
	// roundEnd is the seq of a message that has ended a round, until it is committed.
	roundEnd atomic.Uint64
	backlog  *joins.Backlog
	// placing says that the read is only to store its first positions, and again that it follows one that was cut short.
	placing, again bool

	sending sync.Mutex
	stream  grpc.BidiStreamingClient[pb.ReadRequest, pb.ReadResponse]
}

func (s *session) run(running, alive context.Context) error {
	s.dryRun = s.Config.DryRun()
	start, err := s.prepare(alive)
	if err != nil {
		return err
	}
	if err := s.askForJoins(running, start); err != nil {
		return err
	}
	process, err := s.Supervisor.Process(running)
	if err != nil {
		return err
	}
	streaming, endStream := context.WithCancel(alive)
	defer endStream()
	if s.stream, err = process.Read(streaming); err != nil {
		return process.Explain(err)
	}
	s.Log.Debug("read started", "positions", len(start.Positions), "copy_round", start.CopyRound)
	s.request(&pb.ReadRequest{Request: &pb.ReadRequest_Start{Start: start}})
	stop := func() { s.request(&pb.ReadRequest{Request: &pb.ReadRequest_Stop{Stop: new(pb.Stop)}}) }
	if s.dryRun {
		_, stop = s.stream.CloseSend(), endStream
	}
	defer context.AfterFunc(running, stop)()

	return s.convey(alive, s.committed, func(ctx context.Context) error {
		defer context.AfterFunc(ctx, endStream)()
		defer s.serveResends(ctx)()
		err := s.withBacklog(running, ctx, endStream, func() error { return process.Explain(s.receive(ctx)) })
		if err != nil && running.Err() == nil && !errors.Is(err, host.ErrFatal) && !errors.Is(err, joins.ErrReadAgain) && ctx.Err() == nil {
			s.health.Report(monitor.Reading, err)
		}
		return err
	})
}

func (s *session) committed(seq uint64) {
	s.request(&pb.ReadRequest{Request: &pb.ReadRequest_Committed{Committed: seq}})
	if end := s.roundEnd.Load(); end > 0 && end <= seq {
		s.roundEnd.Store(0)
		if err := s.Prunings.FinishCopy(context.Background()); err != nil {
			s.Log.Warn("the end of a copy could not be stored, so what has gone from the source is removed only after the next start", "error", err)
		}
	}
}

// request ignores errors, which receive will meet too.
func (s *session) request(r *pb.ReadRequest) {
	s.sending.Lock()
	defer s.sending.Unlock()
	if !s.dryRun || r.GetStart() != nil {
		_ = s.stream.Send(r)
	}
}

// prepare works out where the read starts, and which targets await a copy.
func (s *session) prepare(ctx context.Context) (start *pb.Start, err error) {
	in := s.plan.Load().Input
	if s.coverage, err = copies.LoadCoverage(ctx, s.Store, in.Name); err != nil {
		return nil, err
	}
	uncovered, edited := s.coverage.Update(in)
	for _, name := range uncovered {
		s.Log.Info("a target is new to this input, or has a new route or address, so it awaits a copy", "target", name)
	}
	for _, name := range edited {
		s.logEdit(name)
	}
	if err = s.coverage.SettleIn(ctx, s.Store, in); err == nil && !s.dryRun {
		err = s.Store.Apply(ctx, state.Changes{s.coverage.Change(in.Name)})
	}
	if err != nil {
		return nil, err
	}
	s.awaiting = s.coverage.Awaiting
	start = s.NewStart()
	s.coverage.Fill(start)
	start.Positions, err = StoredPositions(ctx, s.Store, in.Name)
	return start, err
}

// NewStart returns what every read of the input asks for.
func (s *Input) NewStart() *pb.Start {
	in := s.plan.Load().Input
	return &pb.Start{Once: s.Once, WantsChanged: wantsChanged(in), SortsKeys: sortsKeys(in), SkipMeta: !wantsMeta(in), Shard: s.Scope.InputShard()}
}

// StoredPositions returns those that the store has for an input.
func StoredPositions(ctx context.Context, store state.Store, input string) (map[string][]byte, error) {
	prefix, positions := state.Positions.Key(input), map[string][]byte{}
	return positions, store.Scan(ctx, prefix, nil, func(key, value []byte) bool {
		positions[string(key[len(prefix):len(key)-1])] = bytes.Clone(value)
		return true
	})
}

func wantsChanged(in *config.Input) bool { return in.Reads()&pipelines.ReadsChanged != 0 }

func sortsKeys(in *config.Input) bool {
	return slices.ContainsFunc(in.Links, func(l *config.Link) bool { return l.Target.Mirrors() && l.Target.Address.SortsKeys })
}

func wantsMeta(in *config.Input) bool {
	return in.Reads()&pipelines.ReadsMeta != 0 || len(in.Processors) > 0 ||
		slices.ContainsFunc(in.Links, func(l *config.Link) bool { return !l.Target.Traits.IgnoresMeta })
}

func (s *Input) logEdit(target string) {
	s.Log.Info("a pipeline or a condition has changed, and applies to new changes; to apply it to old documents, run director resync --target "+target, "target", target)
}

func (s *session) receive(ctx context.Context) error {
	for first := true; ; first = false {
		message, err := s.stream.Recv()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		records, err := message.Batch.Unpack(s.Records.Get(len(message.Batch.GetOps())))
		if err != nil {
			return err
		}
		if s.health.Meter.AddOwn(message.Counts); first {
			if err := s.begin(ctx, message); err != nil {
				return err
			}
			s.health.Report(monitor.Reading, nil)
		}
		joined, err := message.Joined.Unpack(nil)
		if err != nil {
			return err
		}
		s.streaming.Store(true)
		for last := false; !last; {
			b := batch.New(ctx, s.Config.Name)
			if b.Repeated = message.Repeated; message.Requested {
				b.Requested, b.Only = true, s.awaiting
			}
			if b.Records, records = s.cut(records); len(records) == 0 {
				last, b.Joined = true, joined
				s.conclude(b, message)
			}
			// Where a read begins is stored before any of it is written. Otherwise a read after a crash could begin
			// later, and miss the changes in between.
			awaited := first && len(b.Records) == 0 && len(b.Changes) > 0
			if awaited {
				b.Stored = make(chan struct{})
			}
			if err = s.submit(ctx, b); err == nil && awaited {
				err = b.AwaitStored(ctx)
			}
			if err != nil {
				return err
			}
		}
		if s.placing {
			return joins.ErrReadAgain
		}
	}
}

// cut returns the records of the next batch: a leading drop, or else some that come before the first one.
func (c *conveyor) cut(records []record.Record) (head, rest []record.Record) {
	head, rest = c.weight.cut(records)
	for i := range head {
		if records[i].Op == record.Drop && len(records) > 1 {
			return slices.Clip(records[:max(i, 1)]), records[max(i, 1):]
		}
	}
	return head, rest
}

// conclude gives a message's last batch what holds after the message.
func (s *session) conclude(b *batch.Batch, message *pb.ReadResponse) {
	if b.Mark, b.Progress, b.Received = message.Seq, message.Progress, message.Batch; s.dryRun {
		return
	}
	for key, value := range message.Positions {
		b.Changes.Set(state.Positions.Key(b.Input, key), value)
	}
	if message.RoundDone {
		s.roundEnd.CompareAndSwap(0, message.Seq)
	}
	if message.RoundDone && s.coverage.Awaiting != nil {
		s.coverage.RoundDone()
		s.coverage.Update(s.plan.Load().Input)
		b.Changes = append(b.Changes, s.coverage.Change(b.Input))
	}
}
