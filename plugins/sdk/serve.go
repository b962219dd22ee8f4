package sdk

import (
	"context"
	"encoding/json"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/go-plugin"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	pb "github.com/datastream-director/datastream/plugins/proto"
)

// Serve runs the plugin until director ends it or is gone. Nothing may be printed to standard output before.
func Serve(p Plugin) {
	var level slog.Level
	_ = level.UnmarshalText([]byte(os.Getenv(pb.LogLevelVariable))) // unset means info
	// go-plugin is about to replace os.Stderr, so the logger must take hold of the real one now.
	s := &server{plugin: p, log: slog.New(slog.NewJSONHandler(os.Stderr, &slog.HandlerOptions{Level: level}))}
	slog.SetDefault(s.log)
	if handshake := pb.Handshake(); os.Getenv(handshake.MagicCookieKey) == handshake.MagicCookieValue {
		s.stdout = inherited(pb.StdoutFD, pb.StdoutVariable, "standard output")
		go exitWithDirector()
	}
	// A service manager signals every process at once, but director needs its plugins until it has drained.
	signal.Ignore(syscall.SIGTERM, syscall.SIGHUP)
	plugin.Serve(&plugin.ServeConfig{
		HandshakeConfig: pb.Handshake(),
		Plugins:         pb.PluginSet(s.register),
		GRPCServer:      pb.NewServer,
		Logger:          hclog.NewNullLogger(),
	})
}

func inherited(descriptor uintptr, variable, name string) *os.File {
	if runtime.GOOS != "windows" {
		return os.NewFile(descriptor, name)
	}
	handle, err := strconv.ParseUint(os.Getenv(variable), 10, 64)
	if err != nil {
		return nil // whose methods all fail
	}
	return os.NewFile(uintptr(handle), name)
}

func exitWithDirector() {
	_, _ = io.Copy(io.Discard, inherited(pb.LifelineFD, pb.LifelineVariable, "lifeline"))
	os.Exit(1)
}

type server struct {
	pb.UnimplementedPluginServer
	pb.UnimplementedInputServer
	pb.UnimplementedTargetServer
	pb.UnimplementedProcessorServer

	plugin    Plugin
	log       *slog.Logger
	stdout    *os.File
	component atomic.Pointer[component]
	reading   sync.Mutex
	buffers   recordBuffers
}

func (s *server) register(g *grpc.Server) {
	pb.RegisterPluginServer(g, s)
	switch s.plugin.Kind {
	case pb.KindInput:
		pb.RegisterInputServer(g, s)
	case pb.KindTarget:
		pb.RegisterTargetServer(g, s)
	case pb.KindProcessor:
		pb.RegisterProcessorServer(g, s)
	}
}

func (s *server) Describe(context.Context, *pb.DescribeRequest) (*pb.Description, error) {
	schema, err := json.Marshal(s.plugin.Schema())
	d := &pb.Description{Kind: s.plugin.Kind, Type: s.plugin.Type, Summary: s.plugin.Summary, Schema: schema}
	if build, ok := debug.ReadBuildInfo(); ok {
		d.Version = build.Main.Version
	}
	return d, err
}

func (s *server) Configure(_ context.Context, request *pb.ConfigureRequest) (*pb.ConfigureResponse, error) {
	c, problems := s.plugin.configure(request.Settings, &Env{Name: request.Name, Log: s.log, Stdout: s.stdout})
	response := new(pb.ConfigureResponse)
	for _, p := range problems {
		response.Problems = append(response.Problems, &pb.Problem{Field: p.Field, Message: pb.Text(p.Message), Warning: p.Warning})
	}
	if input, ok := c.input.(DescribedInput); ok {
		response.Input = input.Traits()
		_, response.Input.LooksUp = c.input.(Lookuper)
		_, response.Input.Queries = c.input.(Querier)
		response.Input.Shardable = isShardable(c.input, response.Input)
	}
	if target, ok := c.target.(DescribedTarget); ok {
		response.Target = target.Traits()
		_, response.Target.Scans = c.target.(Scanner)
		_, response.Target.Rebuilds = c.target.(Rebuilder)
		_, response.Target.Compares = c.target.(Comparer)
	}
	if problems.Err() == nil {
		s.component.Store(&c)
	}
	return response, nil
}

func (s *server) configured() (*component, error) {
	if c := s.component.Load(); c != nil {
		return c, nil
	}
	return nil, status.Error(codes.FailedPrecondition, "the plugin has no valid settings; call Configure first")
}

func (s *server) Check(ctx context.Context, _ *pb.CheckRequest) (*pb.CheckResponse, error) {
	c, err := s.configured()
	if err != nil {
		return nil, err
	}
	checker, ok := c.input.(Checker)
	if !ok {
		checker, ok = c.target.(Checker)
	}
	if !ok {
		checker, ok = c.processor.(Checker)
	}
	if ok {
		err = checker.Check(ctx)
	}
	if err != nil {
		return nil, toStatus(err)
	}
	return &pb.CheckResponse{Counts: c.env.takeCounts()}, nil
}

func toStatus(err error) error {
	switch {
	case err == nil:
		return nil
	case IsFatal(err):
		return status.Error(codes.FailedPrecondition, err.Error())
	}
	return status.Error(codes.Unknown, err.Error())
}
