package sdk

import (
	"context"
	"errors"
	"slices"
	"sync"

	"google.golang.org/grpc"

	pb "github.com/datastream-director/datastream/plugins/proto"
	"github.com/datastream-director/datastream/plugins/record"
)

// Input reads records from somewhere.
type Input interface {
	// Read emits what comes after start.Positions, until ctx ends or there is no more. After an error it is
	// called again, with the positions of what was delivered. Calls come one at a time.
	//
	// director counts the input as ready from its first batch, which may be empty.
	Read(ctx context.Context, start *Start, emit Emit) error
}

// DescribedInput is an input with traits. One without appends events, and ends when it has no more.
type DescribedInput interface {
	Traits() *InputTraits
}

// plugin.proto describes the fields of these.
type (
	InputTraits = pb.InputTraits
	Start       = pb.Start
	Progress    = pb.Progress
)

// Emit hands a batch to director, and blocks while director has enough in flight. The batch's memory is the
// caller's again when it returns. It is safe for concurrent use, and batches are delivered in the order of the calls.
type Emit func(Batch) error

// Batch is any number of records, and what holds once they and all before them are delivered.
type Batch struct {
	Records []record.Record
	// Joined are changes to the namespaces of Start.Joined, which follow Records. Keep them under a few megabytes.
	Joined []record.Record
	// Positions are changes to the stored positions. An empty value removes its key. If the first batch of a read
	// has no records, its positions are stored before any record is written: an input that starts "now" needs that.
	Positions map[string][]byte
	// OnCommit, if set, is called once the positions are stored, which is the moment to acknowledge a message.
	// The calls come in order. Their context outlasts that of Read.
	OnCommit func(context.Context)
	// Progress, if set, is that of the input's finite work.
	Progress *Progress

	// Requested marks copies made for a new Start.CopyRound, which go only to the targets that await them.
	Requested bool
	// Repeated marks copies of documents that were delivered before.
	Repeated bool
	// RoundDone says that no copy of this round is left.
	RoundDone bool
	// CopyBegins says, in the first batch of a read, that it begins a copy and does not merely go on with one.
	CopyBegins bool
	// Source, in the first batch of a read, tells this source from any other. It may be empty.
	Source string
}

type readingKey struct{}

// NoMoreCommits takes the context of Read. Its channel is closed when no further OnCommit will be called, which in a
// dry run is at once. An input that waits for a commit must wait for this too.
func NoMoreCommits(ctx context.Context) <-chan struct{} {
	if r, ok := ctx.Value(readingKey{}).(*reading); ok {
		return r.deaf
	}
	return nil
}

// messageBytes keeps a message within the largest buffer that gRPC reuses.
const messageBytes = 900 << 10

type readStream = grpc.BidiStreamingServer[pb.ReadRequest, pb.ReadResponse]

func (s *server) Read(stream readStream) error {
	c, err := s.configured()
	if err != nil {
		return err
	}
	first, err := stream.Recv()
	if err != nil {
		return err
	}
	if first.GetStart() == nil {
		return errors.New("the first request of Read must be Start")
	}
	s.reading.Lock()
	defer s.reading.Unlock()
	ctx, stop := context.WithCancel(stream.Context())
	defer stop()
	r := &reading{stream: stream, env: c.env, deaf: make(chan struct{})}
	go r.listen(stop) // ends with the stream
	err = c.input.Read(context.WithValue(ctx, readingKey{}, r), first.GetStart(), r.emit)
	if ctx.Err() != nil {
		err = nil
	}
	if err == nil {
		err = r.awaitCommits()
	}
	return toStatus(err)
}

// reading is one call of Read.
type reading struct {
	stream readStream
	env    *Env
	// deaf is closed when no more commits can come. In a dry run that is at once.
	deaf chan struct{}

	sending  sync.Mutex
	outgoing pb.Envelope
	seq      uint64

	waiting sync.Mutex
	waiters []waiter
}

type waiter struct {
	seq      uint64
	onCommit func(context.Context)
}

func (r *reading) emit(b Batch) error {
	r.sending.Lock()
	defer r.sending.Unlock()
	for rest := b.Records; ; {
		r.outgoing.Reset()
		for size := 0; len(rest) > 0 && size < messageBytes; rest = rest[1:] {
			r.outgoing.Add(&rest[0])
			size += rest[0].Size()
		}
		r.seq++
		message := &pb.ReadResponse{Seq: r.seq, Requested: b.Requested, Repeated: b.Repeated}
		if r.outgoing.Response = message; r.seq == 1 {
			message.CopyBegins, message.Source = b.CopyBegins, pb.Text(b.Source)
		}
		if len(rest) == 0 {
			message.Positions, message.Progress, message.RoundDone = b.Positions, b.Progress, b.RoundDone
			if len(b.Joined) > 0 {
				message.Joined = new(pb.Packer).Pack(b.Joined)
			}
			if message.Counts = r.env.takeCounts(); b.OnCommit != nil {
				r.waiting.Lock()
				r.waiters = append(r.waiters, waiter{r.seq, b.OnCommit})
				r.waiting.Unlock()
			}
			return r.stream.SendMsg(&r.outgoing)
		}
		if err := r.stream.SendMsg(&r.outgoing); err != nil {
			return err
		}
	}
}

func (r *reading) listen(stop func()) {
	defer close(r.deaf)
	for {
		request, err := r.stream.Recv()
		if err != nil {
			return
		}
		if request.GetStop() != nil {
			stop()
		}
		for _, w := range r.takeWaiters(request.GetCommitted()) {
			w.onCommit(r.stream.Context())
		}
	}
}

func (r *reading) takeWaiters(committed uint64) []waiter {
	r.waiting.Lock()
	defer r.waiting.Unlock()
	n := slices.IndexFunc(r.waiters, func(w waiter) bool { return w.seq > committed })
	if n < 0 {
		n = len(r.waiters)
	}
	due := r.waiters[:n]
	r.waiters = r.waiters[n:]
	return due
}

// awaitCommits keeps the stream open until every OnCommit has run, by waiting for one more.
func (r *reading) awaitCommits() error {
	done := make(chan struct{})
	if err := r.emit(Batch{OnCommit: func(context.Context) { close(done) }}); err != nil {
		return err
	}
	select {
	case <-done:
	case <-r.deaf:
	}
	return r.stream.Context().Err()
}
