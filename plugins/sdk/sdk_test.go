package sdk

import (
	"context"
	"errors"
	"io"
	"net"
	"strings"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"

	pb "github.com/datastream-director/datastream/plugins/proto"
	"github.com/datastream-director/datastream/plugins/record"
	"github.com/datastream-director/datastream/plugins/settings"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// connect serves a plugin on loopback and gives it empty settings.
func connect(t *testing.T, p Plugin) *grpc.ClientConn {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	g := pb.NewServer(nil)
	(&server{plugin: p}).register(g)
	go g.Serve(listener) //nolint:errcheck // it ends with Stop
	t.Cleanup(g.Stop)
	conn, err := grpc.NewClient(listener.Addr().String(), grpc.WithTransportCredentials(insecure.NewCredentials()))
	must(t, err)
	t.Cleanup(func() { conn.Close() })
	_, err = pb.NewPluginClient(conn).Configure(t.Context(), &pb.ConfigureRequest{Settings: []byte("{}")})
	must(t, err)
	return conn
}

type inputFunc func(context.Context, *Start, Emit) error

func (f inputFunc) Read(ctx context.Context, start *Start, emit Emit) error {
	return f(ctx, start, emit)
}

func startReading(t *testing.T, read inputFunc) grpc.BidiStreamingClient[pb.ReadRequest, pb.ReadResponse] {
	conn := connect(t, NewInput("test", "", func(struct{}, *Env) (Input, settings.Problems) { return read, nil }))
	stream, err := pb.NewInputClient(conn).Read(t.Context())
	must(t, err)
	must(t, stream.Send(&pb.ReadRequest{Request: &pb.ReadRequest_Start{Start: new(Start)}}))
	return stream
}

func TestALargeBatchIsCutAndItsPositionComesLast(t *testing.T) {
	large := record.Record{Body: make([]byte, messageBytes)}
	stream := startReading(t, func(_ context.Context, _ *Start, emit Emit) error {
		return emit(Batch{Records: []record.Record{large, large, large}, Positions: map[string][]byte{"at": {3}}})
	})
	for seq := uint64(1); seq <= 3; seq++ {
		message, err := stream.Recv()
		must(t, err)
		if message.Seq != seq || len(message.Batch.Ops) != 1 || (message.Positions != nil) != (seq == 3) {
			t.Errorf("message %d: seq %d, %d records, positions %v", seq, message.Seq, len(message.Batch.Ops), message.Positions)
		}
	}
}

func TestAStoppedInputHearsOnlyOfWhatIsCommitted(t *testing.T) {
	heard := make(chan int, 2)
	stream := startReading(t, func(ctx context.Context, _ *Start, emit Emit) error {
		for i := range 2 {
			if err := emit(Batch{OnCommit: func(context.Context) { heard <- i }}); err != nil {
				return err
			}
		}
		<-ctx.Done()
		return ctx.Err()
	})
	must(t, stream.Send(&pb.ReadRequest{Request: &pb.ReadRequest_Stop{Stop: new(pb.Stop)}}))
	for range 3 { // the SDK adds one of its own, to wait for
		_, err := stream.Recv()
		must(t, err)
	}
	must(t, stream.Send(&pb.ReadRequest{Request: &pb.ReadRequest_Committed{Committed: 1}}))
	must(t, stream.CloseSend())
	if _, err := stream.Recv(); !errors.Is(err, io.EOF) || len(heard) != 1 || <-heard != 0 {
		t.Errorf("want a clean end with only the first commit heard, got %v", err)
	}
}

type countingTarget struct{ env *Env }

func (c countingTarget) Write(_ context.Context, records []record.Record) ([]Failure, error) {
	c.env.Counter("seen").Add(uint64(len(records)))
	return []Failure{Reject(0, "bad \xff"), Retry(1, "busy")}, nil
}

func TestAWriteCarriesVerdictsAndFreshCounts(t *testing.T) {
	conn := connect(t, NewTarget("test", "", func(_ struct{}, env *Env) (Target, settings.Problems) { return countingTarget{env}, nil }))
	for range 2 {
		got, err := pb.NewTargetClient(conn).Write(t.Context(), &pb.Batch{Ops: []byte{0, 0}})
		must(t, err)
		if f := got.Failures; got.Counts["seen"] != 2 || len(f) != 2 || !f[0].Rejected || f[0].Reason != "bad \uFFFD" || f[1].Rejected {
			t.Errorf("got %v", got)
		}
	}
}

func TestRefusedSettingsServeNothing(t *testing.T) {
	conn := connect(t, NewTarget("test", "", func(_ struct{}, env *Env) (Target, settings.Problems) {
		return countingTarget{env}, settings.Problems{{Message: "wrong"}}
	}))
	if _, err := pb.NewTargetClient(conn).Write(t.Context(), new(pb.Batch)); status.Code(err) != codes.FailedPrecondition {
		t.Errorf("got %v", err)
	}
}

// process sends BSON records whose bodies tell the processor what to do.
func process(t *testing.T, orders ...string) (*pb.ProcessResponse, error) {
	obey := ProcessorFunc(func(_ context.Context, r *record.Record) ([]byte, error) {
		switch string(r.Body) {
		case "keep":
			return r.Body, nil
		case "change":
			return []byte("{}"), nil
		case "fail":
			return []byte("{}"), errors.New("unfit")
		case "retry":
			return nil, Retryf("away")
		case "halt":
			return nil, Fatalf("hopeless")
		}
		return nil, nil
	})
	conn := connect(t, NewProcessor("test", "", func(struct{}, *Env) (Processor, settings.Problems) { return obey, nil }))
	var packer pb.Packer
	for _, order := range orders {
		packer.Add(&record.Record{Format: record.BSON, Body: []byte(order)})
	}
	return pb.NewProcessorClient(conn).Process(t.Context(), packer.Batch())
}

func TestAProcessorKeepsChangesDropsAndFailsEachRecordAlone(t *testing.T) {
	response, err := process(t, "keep", "drop", "fail", "change")
	must(t, err)
	got, err := response.Batch.Unpack(nil)
	must(t, err)
	var bodies []string
	for _, r := range got {
		bodies = append(bodies, string(r.Body))
	}
	if strings.Join(bodies, "|") != "keep|||{}" || got[0].Format != record.BSON || got[3].Format != record.JSON {
		t.Errorf("got %+v", got)
	}
	if f := response.Failures; len(f) != 1 || f[0].Index != 2 || !f[0].Rejected || f[0].Reason != "unfit" {
		t.Errorf("got %v", f)
	}
}

func TestAProcessorsOwnTroubleFailsTheCall(t *testing.T) {
	for order, want := range map[string]codes.Code{"retry": codes.Unknown, "halt": codes.FailedPrecondition} {
		if _, err := process(t, "keep", order); status.Code(err) != want {
			t.Errorf("%s: got %v", order, err)
		}
	}
}
