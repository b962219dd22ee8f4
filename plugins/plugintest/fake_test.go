package plugintest_test

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/go-plugin"
	"google.golang.org/grpc"

	pb "github.com/datastream-director/datastream/plugins/proto"
	"github.com/datastream-director/datastream/plugins/record"
)

// fake is a plugin that is sound but for one fault. It does without the SDK, which would prevent most of them.
type fake struct {
	pb.UnimplementedPluginServer
	pb.UnimplementedInputServer
	pb.UnimplementedTargetServer
	pb.UnimplementedProcessorServer
	kind, fault, journal string

	calls atomic.Int32
	mu    sync.Mutex
	held  map[string]int64 // versions by id
	texts map[string]string
}

func (f *fake) serve() {
	if f.fault == "prints" {
		fmt.Println("hello")
	}
	if f.fault != "outlives" {
		go func() {
			_, _ = io.Copy(io.Discard, os.NewFile(pb.LifelineFD, "lifeline"))
			os.Exit(1)
		}()
	}
	config := &plugin.ServeConfig{HandshakeConfig: pb.Handshake(), GRPCServer: pb.NewServer, Logger: hclog.NewNullLogger()}
	config.Plugins = pb.PluginSet(func(s *grpc.Server) {
		pb.RegisterPluginServer(s, f)
		pb.RegisterInputServer(s, f)
		pb.RegisterTargetServer(s, f)
		pb.RegisterProcessorServer(s, f)
	})
	if f.fault == "small messages" {
		config.GRPCServer = plugin.DefaultGRPCServer
	}
	plugin.Serve(config)
}

func (f *fake) Describe(context.Context, *pb.DescribeRequest) (*pb.Description, error) {
	if f.fault == "bad schema" {
		return &pb.Description{Kind: f.kind, Type: "fake", Schema: []byte("{")}, nil
	}
	return &pb.Description{Kind: f.kind, Type: "fake"}, nil
}

func (f *fake) Configure(_ context.Context, request *pb.ConfigureRequest) (*pb.ConfigureResponse, error) {
	if !json.Valid(request.Settings) && f.fault != "takes anything" {
		return nil, errors.New("not JSON")
	}
	traits := &pb.TargetTraits{Keeps: pb.TargetTraits_KEEPS_LATEST, Id: &pb.Template{Text: "{$key}"}, Versioned: true, Scans: true, Compares: true}
	switch f.fault {
	case "no id":
		traits.Id = nil
	case "shifting traits":
		traits.BatchSize = uint32(os.Getpid())
	}
	return &pb.ConfigureResponse{Target: traits, Input: &pb.InputTraits{LooksUp: true}}, nil
}

func (f *fake) Check(context.Context, *pb.CheckRequest) (*pb.CheckResponse, error) {
	if f.fault == "unready" {
		return nil, errors.New("no server")
	}
	return new(pb.CheckResponse), nil
}

// receive has the faults that targets and processors share.
func (f *fake) receive(batch *pb.Batch) ([]record.Record, error) {
	switch f.fault {
	case "needs records":
		if len(batch.Ops) == 0 {
			panic("no records")
		}
	case "one at a time":
		defer f.calls.Add(-1)
		if f.calls.Add(1) > 1 {
			return nil, errors.New("busy")
		}
		time.Sleep(300 * time.Millisecond) // the slow work, which other calls must overlap
	}
	return batch.Unpack(nil)
}

func (f *fake) Write(_ context.Context, batch *pb.Batch) (*pb.WriteResponse, error) {
	records, err := f.receive(batch)
	f.mu.Lock()
	defer f.mu.Unlock()
	response, journal := new(pb.WriteResponse), []byte(nil)
	for i, r := range records {
		line, malformed := r.AppendJSON(nil)
		version, known := f.held[string(r.ID)]
		switch {
		case malformed != nil && f.fault == "fails the batch":
			return nil, malformed
		case malformed != nil && f.fault == "miscounts":
			response.Failures = append(response.Failures, &pb.Failure{Index: uint32(len(records)), Rejected: true, Reason: "bad"})
		case malformed != nil, f.fault == "only JSON" && r.Format == record.BSON,
			f.fault == "refuses duplicates" && known, f.fault == "delete must find" && r.Op == record.Delete && !known:
			response.Failures = append(response.Failures, &pb.Failure{Index: uint32(i), Rejected: true, Reason: "refused"})
		case r.Version < version && f.fault != "last write wins" && (!r.Overrides() || f.fault == "refuses repairs"):
		case r.Op == record.Delete && f.fault != "keeps the deleted":
			delete(f.held, string(r.ID))
		default:
			f.held[string(r.ID)], f.texts[string(r.ID)], journal = r.Version, string(r.Body), append(journal, line...)
		}
	}
	if f.fault != "forgets" {
		err = errors.Join(err, os.WriteFile(f.journal, journal, 0o644))
	}
	return response, err
}

func (f *fake) Scan(_ *pb.ScanRequest, stream grpc.ServerStreamingServer[pb.ScanResponse]) error {
	var packer pb.Packer
	for id, version := range f.held {
		packer.Add(&record.Record{Version: version, Address: record.Address{ID: []byte(id)}})
	}
	return stream.Send(&pb.ScanResponse{Batch: packer.Batch()})
}

func (f *fake) Compare(_ context.Context, batch *pb.Batch) (*pb.CompareResponse, error) {
	records, err := batch.Unpack(nil)
	response := new(pb.CompareResponse)
	for i, r := range records {
		_, known := f.held[string(r.ID)]
		if known != r.Op.HasBody() || known && f.texts[string(r.ID)] != string(r.Body) && f.fault != "sees no edit" {
			response.Differences = append(response.Differences, &pb.Difference{Index: uint32(i), Missing: !known})
		}
	}
	return response, err
}

func (f *fake) Lookup(request *pb.LookupRequest, stream grpc.ServerStreamingServer[pb.LookupResponse]) error {
	records, err := request.Batch.Unpack(nil)
	for i := range records {
		r := &records[i]
		if _, gone := strconv.Atoi(r.Key.String()); gone == nil || f.fault == "finds anything" {
			r.Op, r.Body = record.Copy, []byte("{}")
		} else {
			r.Op = record.Delete
		}
	}
	return errors.Join(err, stream.Send(&pb.LookupResponse{Batch: new(pb.Packer).Pack(records)}))
}

func (f *fake) Process(_ context.Context, batch *pb.Batch) (*pb.ProcessResponse, error) {
	records, err := f.receive(batch)
	for i := range records {
		switch _, malformed := records[i].AppendJSON(nil); {
		case malformed != nil && f.fault == "fails the batch":
			return nil, malformed
		case f.fault == "mislabels":
			records[i].Format = record.JSON
		}
	}
	switch f.fault {
	case "reverses":
		slices.Reverse(records)
	case "omits":
		records = records[:len(records)/2]
	}
	return &pb.ProcessResponse{Batch: new(pb.Packer).Pack(records)}, err
}

func (f *fake) Read(stream grpc.BidiStreamingServer[pb.ReadRequest, pb.ReadResponse]) error {
	const total = 4
	request, err := stream.Recv()
	start := request.GetStart()
	last, _ := strconv.Atoi(string(start.GetPositions()["last"]))
	for n := last + 1; n <= total && err == nil && f.fault != "empty"; n++ {
		r := record.Record{Namespace: "fake", Key: record.StringKey(strconv.Itoa(n)), Body: []byte("{}")}
		message := &pb.ReadResponse{Seq: uint64(n - last), Positions: map[string][]byte{"last": []byte(strconv.Itoa(n))}}
		switch f.fault {
		case "sends lists":
			r.Body = []byte("[]")
		case "no keys":
			r.Key = nil
		case "undeclared changes":
			r.Op = record.Update
		case "counts from 0":
			message.Seq--
		case "random keys":
			r.Key = record.StringKey(rand.Text())
		case "runs ahead":
			message.Positions["last"] = []byte(strconv.Itoa(n + 1))
		case "no positions":
			message.Positions = nil
		}
		message.Batch = new(pb.Packer).Pack([]record.Record{r})
		err = stream.Send(message)
	}
	if f.fault == "ignores Stop" && !start.GetOnce() {
		<-stream.Context().Done()
		return stream.Context().Err()
	}
	return err
}
