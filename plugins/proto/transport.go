// Package pb is the plugin protocol: the generated gRPC code, the columnar batch, and what both ends of a
// connection must agree on.
package pb

//go:generate go run github.com/bufbuild/buf/cmd/buf@v1.75.0 generate

import (
	"context"

	"github.com/hashicorp/go-plugin"
	"google.golang.org/grpc"
	"google.golang.org/grpc/experimental"
)

// The kinds of plugin.
const (
	KindInput     = "input"
	KindTarget    = "target"
	KindProcessor = "processor"
)

// Kinds returns the kinds of plugin.
func Kinds() []string { return []string{KindInput, KindTarget, KindProcessor} }

// The descriptors that director passes to a plugin's process.
const (
	// LifelineFD reaches its end when director is gone. The plugin must then exit.
	LifelineFD = 3
	// StdoutFD is director's standard output. The plugin's own belongs to the handshake.
	StdoutFD = 4
)

// On Windows these environment variables hold the numbers of the handles that stand for those descriptors.
const (
	LifelineVariable = "DIRECTOR_LIFELINE_HANDLE"
	StdoutVariable   = "DIRECTOR_STDOUT_HANDLE"
)

// SharedMemoryVariable names the environment variable that holds the descriptor of the SharedMemory, if there is any.
const SharedMemoryVariable = "DIRECTOR_SHARED_MEMORY"

// LogLevelVariable names the environment variable that holds the lowest slog level worth sending.
const LogLevelVariable = "DIRECTOR_LOG_LEVEL"

// MaxMessageBytes leaves room for the largest document, its earlier image and what pipelines add.
const MaxMessageBytes = 256 << 20

// Fixed windows spare a local socket the pings by which gRPC sizes them.
const (
	windowBytes = 2 << 20
	bufferBytes = 256 << 10
)

// Handshake returns what go-plugin compares before it connects.
func Handshake() plugin.HandshakeConfig {
	return plugin.HandshakeConfig{ProtocolVersion: 1, MagicCookieKey: "DIRECTOR_PLUGIN", MagicCookieValue: "director"}
}

// NewServer returns a plugin's gRPC server.
func NewServer(options []grpc.ServerOption) *grpc.Server {
	return grpc.NewServer(append(options,
		grpc.MaxRecvMsgSize(MaxMessageBytes), grpc.ForceServerCodecV2(codec{inheritedMemory()}), experimental.BufferPool(buffers),
		grpc.StaticStreamWindowSize(windowBytes), grpc.StaticConnWindowSize(4*windowBytes),
		grpc.ReadBufferSize(bufferBytes), grpc.WriteBufferSize(bufferBytes),
		grpc.NumStreamWorkers(8), // a new goroutine would have to grow its stack for each write
	)...)
}

// DialOptions returns director's side of the settings in NewServer.
func DialOptions(shared *SharedMemory) []grpc.DialOption {
	return []grpc.DialOption{
		grpc.WithDefaultCallOptions(grpc.ForceCodecV2(codec{shared})), experimental.WithBufferPool(buffers),
		grpc.WithStaticStreamWindowSize(windowBytes), grpc.WithStaticConnWindowSize(4 * windowBytes),
		grpc.WithReadBufferSize(bufferBytes), grpc.WithWriteBufferSize(bufferBytes),
	}
}

// PluginSet returns the one entry that go-plugin needs. Register adds a plugin's services, and is nil in director.
func PluginSet(register func(*grpc.Server)) plugin.PluginSet {
	return plugin.PluginSet{"director": &services{register: register}}
}

type services struct {
	plugin.NetRPCUnsupportedPlugin
	register func(*grpc.Server)
}

func (s *services) GRPCServer(_ *plugin.GRPCBroker, server *grpc.Server) error {
	s.register(server)
	return nil
}

func (*services) GRPCClient(_ context.Context, _ *plugin.GRPCBroker, conn *grpc.ClientConn) (any, error) {
	return conn, nil
}
