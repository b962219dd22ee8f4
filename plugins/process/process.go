// Package process starts a plugin's process, connects to it, and ends it when it dies or freezes. director and
// the conformance suite both use it, so a plugin is tested as it is run.
package process

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/go-plugin"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"

	pb "github.com/datastream-director/datastream/plugins/proto"
)

const (
	// startLimit bounds the handshake, and each call that needs no network.
	startLimit = 10 * time.Second
	// A process that misses this many pings in a row is frozen.
	pingInterval = 2 * time.Second
	missedPings  = 3
	reapLimit    = 3 * time.Second
)

// Process is one running plugin.
type Process struct {
	pb.PluginClient
	pb.InputClient
	pb.TargetClient
	pb.ProcessorClient

	conn     *grpc.ClientConn
	client   *plugin.Client
	cmd      *exec.Cmd
	lifeline *os.File
	shared   *pb.SharedMemory
	output   *output

	life    context.Context // its cause is why the process was ended
	end     context.CancelCauseFunc
	stopped chan struct{}
}

// Start runs a plugin and connects to it. What the plugin logs or prints goes to log.
func Start(ctx context.Context, exe Executable, log *slog.Logger) (*Process, error) {
	sockets, err := os.MkdirTemp("", "director")
	if err != nil {
		return nil, err
	}
	// The one connection outlives its socket, so that nothing is left behind if director is killed.
	defer os.RemoveAll(sockets)
	theirs, ours, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer theirs.Close()

	p := &Process{lifeline: ours, output: newOutput(log), stopped: make(chan struct{})}
	p.life, p.end = context.WithCancelCause(context.Background())
	// go-plugin takes no context, so only the end of the process can cut a start short.
	defer context.AfterFunc(ctx, func() { p.end(context.Cause(ctx)) })()
	p.cmd = exec.CommandContext(p.life, exe.Path, exe.Args...)
	p.cmd.Cancel = func() error { return killWithGroup(p.cmd.Process) }
	p.cmd.Args[0] = cmp.Or(exe.Title, exe.Path)
	p.cmd.Env = append(inheritedEnvironment(exe.Inherits), plugin.EnvUnixSocketDir+"="+sockets, pb.LogLevelVariable+"="+lowestLevel(ctx, log).String())
	release, err := bequeath(p.cmd, theirs, cmp.Or(exe.Stdout, os.Stdout))
	if err != nil {
		p.end(ErrDone)
		return nil, errors.Join(err, ours.Close())
	}
	defer release()
	var started func()
	p.shared, started = pb.ShareMemory(p.cmd)
	defer started()
	p.client = plugin.NewClient(&plugin.ClientConfig{
		HandshakeConfig: pb.Handshake(), Plugins: pb.PluginSet(nil), Cmd: p.cmd, SkipHostEnv: true,
		AllowedProtocols: []plugin.Protocol{plugin.ProtocolGRPC}, GRPCDialOptions: pb.DialOptions(p.shared), StartTimeout: startLimit,
		Logger: hclog.NewNullLogger(), Stderr: p.output.writer(), SyncStdout: p.output.writer(), SyncStderr: p.output.writer(),
		SecureConfig: exe.secureConfig(), AutoMTLS: needsTLS,
	})
	conn, err := p.connect(ctx)
	if err != nil {
		p.kill()
		if p.end(ErrDone); ctx.Err() != nil {
			return nil, fmt.Errorf("start %s: %w", exe.Path, context.Cause(ctx))
		}
		return nil, fmt.Errorf("start %s: %w%s", exe.Path, p.explainStart(err), p.output.lastWords())
	}
	p.PluginClient, p.InputClient, p.TargetClient = pb.NewPluginClient(conn), pb.NewInputClient(conn), pb.NewTargetClient(conn)
	p.ProcessorClient, p.conn = pb.NewProcessorClient(conn), conn
	go p.watch(conn)
	return p, nil
}

func (p *Process) connect(ctx context.Context) (*grpc.ClientConn, error) {
	if _, err := p.client.Start(); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, startLimit)
	defer cancel()
	defer context.AfterFunc(ctx, p.killGroup)() // go-plugin's own first calls have no deadline
	client, err := p.client.Client()
	if err != nil {
		return nil, err
	}
	conn := client.(*plugin.GRPCClient).Conn
	return conn, ping(ctx, conn)
}

func ping(ctx context.Context, conn *grpc.ClientConn) error {
	_, err := grpc_health_v1.NewHealthClient(conn).Check(ctx, &grpc_health_v1.HealthCheckRequest{Service: plugin.GRPCServiceName})
	return err
}

// watch owns the process until its life ends, and then kills it.
func (p *Process) watch(conn *grpc.ClientConn) {
	defer close(p.stopped)
	defer p.kill()
	ticker := time.NewTicker(pingInterval)
	defer ticker.Stop()
	for missed := 0; ; {
		select {
		case <-p.life.Done():
			return
		case <-ticker.C:
		}
		ctx, cancel := context.WithTimeout(p.life, pingInterval)
		err := ping(ctx, conn)
		cancel()
		if missed++; err == nil {
			missed = 0
		} else if status.Code(err) == codes.Unavailable {
			p.end(errExited)
		} else if missed == missedPings {
			p.end(fmt.Errorf("the plugin's process was frozen for %s", missedPings*pingInterval))
		}
	}
}

// kill skips go-plugin's polite shutdown, which a frozen process would block. Plugins hold nothing that needs it.
func (p *Process) kill() {
	p.killGroup()
	p.lifeline.Close()
	p.shared.Close()
	// go-plugin waits for the end of the plugin's output, which a child of it that has left its group may hold for ever.
	waiting, reaped := context.WithTimeout(context.Background(), reapLimit)
	go func() {
		defer reaped()
		p.client.Kill()
	}()
	<-waiting.Done()
}

// state is how a killed process has ended, or nil if go-plugin has yet to learn that.
func (p *Process) state() *os.ProcessState {
	if !p.client.Exited() {
		return nil
	}
	return p.cmd.ProcessState
}

func (p *Process) killGroup() {
	if p.cmd.Process != nil && !p.client.Exited() {
		_ = killWithGroup(p.cmd.Process) // it may be gone already
	}
}

// Stop kills the process, for a reason that calls still under way will report, and waits for it.
func (p *Process) Stop(reason error) {
	p.end(reason)
	<-p.stopped
}

// Ended reports whether the process is known to be gone, or is being stopped.
func (p *Process) Ended() bool { return p.life.Err() != nil }

// PID returns the id of the process.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// CutLifeline makes the plugin believe that director is gone, upon which it should exit.
func (p *Process) CutLifeline() { p.lifeline.Close() }

// inheritedEnvironment leaves out all else, since director's environment may hold other components' secrets.
func inheritedEnvironment(prefix string) []string {
	env := slices.DeleteFunc(os.Environ(), func(variable string) bool { return prefix == "" || !strings.HasPrefix(variable, prefix) })
	for name := range strings.FieldsSeq(systemVariables + ` PATH TZ LANG LC_ALL SSL_CERT_FILE SSL_CERT_DIR
		HTTP_PROXY HTTPS_PROXY NO_PROXY http_proxy https_proxy no_proxy GOMAXPROCS GOGC GOMEMLIMIT GODEBUG GORACE GOCOVERDIR`) {
		if value, ok := os.LookupEnv(name); ok {
			env = append(env, name+"="+value)
		}
	}
	return env
}

func lowestLevel(ctx context.Context, log *slog.Logger) slog.Level {
	if log.Enabled(ctx, slog.LevelDebug) {
		return slog.LevelDebug
	}
	return slog.LevelInfo
}
