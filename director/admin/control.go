package admin

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net"
	"net/rpc"
	"net/rpc/jsonrpc"
	"os"
	"path/filepath"

	"github.com/datastream-director/datastream/director/config"
	"github.com/datastream-director/datastream/director/flow"
	"github.com/datastream-director/datastream/director/state"
)

const socketName = "control.sock"

// withSocket calls use with a path to the folder's socket that is short enough to be a socket's address.
func withSocket[T any](dir string, use func(path string) (T, error)) (result T, err error) {
	const longestAddress = 100
	if dir, err = filepath.Abs(dir); err != nil {
		return result, err
	}
	if path := filepath.Join(dir, socketName); len(path) <= longestAddress {
		return use(path)
	}
	short, err := os.MkdirTemp("", "director")
	if err != nil {
		return result, err
	}
	defer os.RemoveAll(short)
	if err := os.Symlink(dir, filepath.Join(short, "s")); err != nil {
		return result, err
	}
	return use(filepath.Join(short, "s", socketName))
}

func (s *Service) server() *rpc.Server { return serverOf(s) }

func serverOf[Receiver *Service | *UnitService | *Relay](receiver Receiver) *rpc.Server {
	server := rpc.NewServer()
	if err := server.RegisterName("Service", receiver); err != nil {
		panic(err) // its methods have the wrong form
	}
	return server
}

// Serve answers commands in the state folder, which the caller must hold, until stop is called.
func (s *Service) Serve(dir string) (stop func(), err error) {
	socket := filepath.Join(dir, socketName)
	os.Remove(socket) // one that was left by a crash
	listener, err := withSocket(dir, func(path string) (net.Listener, error) { return net.Listen("unix", path) })
	if err == nil {
		err = os.Chmod(socket, 0o600)
	}
	if err != nil {
		return nil, err
	}
	server := s.server()
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go s.serveConnection(conn, server)
		}
	}()
	return func() {
		listener.Close()
		os.Remove(socket)
	}, nil
}

// Client sends commands to the director that runs with a state folder, or else carries them out on the folder.
type Client struct {
	rpc *rpc.Client
	// local is nil if a running director serves the commands.
	local  *Service
	folder string // of the running director
	// relay is set if the client has one of its own.
	relay *Relay
}

// Connect returns a client. Load serves the commands that need the config, if no director is running. Without
// it only a running director will do, and the state is left free for one that is about to start.
func Connect(ctx context.Context, dir string, load Loader) (*Client, error) {
	if state.IsURI(dir) {
		return connectToCluster(ctx, dir, load)
	}
	if conn, err := withSocket(dir, func(path string) (net.Conn, error) { return net.Dial("unix", path) }); err == nil {
		return &Client{rpc: jsonrpc.NewClient(conn), folder: dir}, nil
	}
	if load == nil {
		return nil, errNotRunning
	}
	if _, err := os.Stat(dir); errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("no director has run with the state in %s; start one with director run, or else name its config or give the --state that was used", dir)
	}
	log := slog.New(slog.DiscardHandler)
	store, err := state.Open(ctx, dir, log)
	if err != nil {
		return nil, err
	}
	engine, err := flow.Open(ctx, flow.Options{Store: store, Log: log, Secrets: new(config.Redactor)})
	if err != nil {
		return nil, errors.Join(err, store.Close())
	}
	local := &Service{Store: store, Engine: engine, Load: load}
	return &Client{rpc: local.Client().rpc, local: local}, nil
}

// Close ends the client.
func (c *Client) Close() error {
	if err := c.rpc.Close(); c.relay != nil {
		return c.relay.close()
	} else if c.local == nil {
		return err
	}
	c.local.Engine.Close(context.Background())
	return c.local.Store.Close()
}

func call[Reply, Request any](c *Client, method string, request Request) (reply Reply, err error) {
	err = c.rpc.Call("Service."+method, request, &reply)
	return reply, err
}

// Resync is Service.Resync.
func (c *Client) Resync(r flow.Resync) (Resynced, error) { return call[Resynced](c, "Resync", r) }

// Reset is Service.Reset.
func (c *Client) Reset(input string) (bool, error) { return call[bool](c, "Reset", input) }

// Reload is Service.Reload.
func (c *Client) Reload() (Outcome, error) { return call[Outcome](c, "Reload", struct{}{}) }
