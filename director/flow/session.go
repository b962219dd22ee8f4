package flow

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"runtime"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"
	"google.golang.org/grpc"

	"github.com/datastream-director/datastream/director/config"
	"github.com/datastream-director/datastream/director/host"
	"github.com/datastream-director/datastream/director/state"
	"github.com/datastream-director/datastream/pipelines"
	pb "github.com/datastream-director/datastream/plugins/proto"
	"github.com/datastream-director/datastream/plugins/record"
)

// session is one Read of an input. Batches are received, routed in parallel, and dispatched in order.
type session struct {
	*source
	served   *served
	awaiting []string
	dryRun   bool

	sending sync.Mutex
	stream  grpc.BidiStreamingClient[pb.ReadRequest, pb.ReadResponse]

	// ahead bounds the bytes that have been received and not yet dispatched.
	ahead   *semaphore.Weighted
	routing chan *routing
	routers sync.WaitGroup
}

// routing is a batch that is being routed.
type routing struct {
	*batch
	received int64
	routed   chan struct{}
	err      error
}

func aheadBytes() int64 { return int64(min(runtime.GOMAXPROCS(0)+1, 16)) << 20 }

func (s *session) run(running, alive context.Context) error {
	s.dryRun, s.ahead, s.routing = s.input.DryRun(), semaphore.NewWeighted(aheadBytes()), make(chan *routing, 256)
	start, err := s.prepare(alive)
	if err != nil {
		return err
	}
	process, err := s.supervisor.Process(running)
	if err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(alive)
	streaming, endStream := context.WithCancel(ctx)
	defer endStream()
	if s.stream, err = process.Read(streaming); err != nil {
		return process.Explain(err)
	}
	s.log.Debug("read started", "positions", len(start.Positions), "copy_round", start.CopyRound)
	s.request(&pb.ReadRequest{Request: &pb.ReadRequest_Start{Start: start}})
	stop := func() { s.request(&pb.ReadRequest{Request: &pb.ReadRequest_Stop{Stop: new(pb.Stop)}}) }
	if s.dryRun {
		_, stop = s.stream.CloseSend(), endStream
	}
	defer context.AfterFunc(running, stop)()

	l := newLedger(s.shared, inFlightBytes(s.plan.Load().links...), func(seq uint64) { s.request(&pb.ReadRequest{Request: &pb.ReadRequest_Committed{Committed: seq}}) })
	l.progress = &s.progress
	group.Go(func() error { return l.run(ctx) })
	group.Go(func() error {
		defer l.close()
		return s.dispatch(ctx, l)
	})
	// What was received before a failure is still delivered.
	if err = process.Explain(s.receive(ctx)); err != nil && running.Err() == nil && !errors.Is(err, host.ErrFatal) {
		s.health.report(reading, err)
	}
	close(s.routing)
	defer s.routers.Wait()
	return cmp.Or(group.Wait(), err)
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
	in := s.plan.Load().input
	if s.served, err = loadServed(ctx, s.store, in.Name); err != nil {
		return nil, err
	}
	uncovered, edited := s.served.update(in)
	for _, name := range uncovered {
		s.log.Info("a target is new to this input, or has a new route or address, so it awaits a copy", "target", name)
	}
	for _, name := range edited {
		s.logEdit(name)
	}
	if err = s.served.settleIn(ctx, s.store, in); err == nil && !s.dryRun {
		err = s.store.Apply(ctx, state.Changes{s.served.change(in.Name)})
	}
	if err != nil {
		return nil, err
	}
	s.awaiting = s.served.Awaiting
	start = &pb.Start{Positions: map[string][]byte{}, Once: s.once, WantsChanged: wantsChanged(in)}
	s.served.fill(start)
	prefix := state.Positions.Key(in.Name)
	return start, s.store.Scan(ctx, prefix, nil, func(key, value []byte) bool {
		start.Positions[string(key[len(prefix):len(key)-1])] = bytes.Clone(value)
		return true
	})
}

func wantsChanged(in *config.Input) bool { return in.Reads()&pipelines.ReadsChanged != 0 }

func (s *source) logEdit(target string) {
	s.log.Info("a pipeline or a condition has changed, and applies to new changes; to apply it to old documents, run director resync --target "+target, "target", target)
}

func (s *session) receive(ctx context.Context) error {
	for first := true; ; first = false {
		message, err := s.stream.Recv()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		records, err := message.Batch.Unpack(s.records.get(len(message.Batch.GetOps())))
		if err != nil {
			return err
		}
		if first {
			s.health.report(reading, nil)
		}
		for last := false; !last; {
			b := newBatch(ctx, s.input.Name)
			b.requested, b.repeated = message.Requested, message.Repeated
			if b.records, records = cutAtDrop(records); len(records) == 0 {
				last = true
				s.conclude(b, message)
			}
			if err := s.route(ctx, b); err != nil {
				return err
			}
		}
	}
}

// cutAtDrop returns a leading drop, or else the records before the first one.
func cutAtDrop(records []record.Record) (head, rest []record.Record) {
	for i := range records {
		if records[i].Op == record.Drop && len(records) > 1 {
			return slices.Clip(records[:max(i, 1)]), records[max(i, 1):]
		}
	}
	return records, nil
}

// conclude gives a message's last batch what holds after the message.
func (s *session) conclude(b *batch, message *pb.ReadResponse) {
	if b.mark, b.progress, b.received = message.Seq, message.Progress, message.Batch; s.dryRun {
		return
	}
	for key, value := range message.Positions {
		b.changes.Set(state.Positions.Key(b.input, key), value)
	}
	if message.RoundDone && s.served.Awaiting != nil {
		s.served.roundDone()
		s.served.update(s.plan.Load().input)
		b.changes = append(b.changes, s.served.change(b.input))
	}
}

func (s *session) route(ctx context.Context, b *batch) error {
	const worthAGoroutine = 32
	r := &routing{batch: b, received: min(int64(sizeOf(b.records)), aheadBytes()), routed: make(chan struct{})}
	if err := s.ahead.Acquire(ctx, r.received); err != nil {
		return err
	}
	p := s.plan.Load()
	work := func() {
		r.err = p.route(ctx, b, s.awaiting)
		close(r.routed)
	}
	if len(b.records) < worthAGoroutine {
		work()
	} else {
		s.routers.Go(work)
	}
	select {
	case s.routing <- r:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// dispatch takes the routed batches in order. Those that have gathered go together, to share their writes to the store.
func (s *session) dispatch(ctx context.Context, l *ledger) error {
	d, err := newDispatcher(ctx, s.store, s.plan.Load(), l.send)
	if err != nil {
		return err
	}
	var group []*batch
	var received int64
	for r := range s.routing {
		if <-r.routed; r.err != nil {
			return r.err
		}
		if group, received = append(group, r.batch), received+r.received; len(s.routing) > 0 && received < aheadBytes()/2 {
			continue
		}
		if err := d.dispatch(ctx, group); err != nil {
			return err
		}
		s.ahead.Release(received)
		clear(group)
		group, received = group[:0], 0
	}
	return nil
}
