package admin

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/rpc"
	"net/rpc/jsonrpc"

	"github.com/datastream-director/datastream/director/cluster"
	"github.com/datastream-director/datastream/director/state"
)

// A state is too large for a call, so it has a connection to itself. That starts with a byte that JSON does not.
const (
	exporting = 'E' // the export follows, from the director
	importing = 'I' // the export follows, from the client, and then an imported from the director
)

type imported struct {
	Entries int
	Failure string
}

func (s *Service) serveConnection(conn net.Conn, server *rpc.Server) {
	defer conn.Close()
	ctx, in := context.Background(), bufio.NewReader(conn)
	switch first, _ := in.ReadByte(); first { // the codec meets an error again
	case exporting:
		_ = state.Export(ctx, s.Store, conn) // the client finds that it has no end
	case importing:
		var result imported
		var err error
		if result.Entries, err = s.Engine.Restore(ctx, in); err != nil {
			result.Failure = err.Error()
			_, _ = io.Copy(io.Discard, in) // so that the client gets to read the reason
		}
		_ = json.NewEncoder(conn).Encode(result) // the client may be gone
	default:
		_ = in.UnreadByte()
		server.ServeCodec(jsonrpc.NewServerCodec(struct {
			io.Reader
			io.WriteCloser
		}{in, conn}))
	}
}

func (c *Client) transfer(direction byte) (*net.UnixConn, error) {
	conn, err := withSocket(c.folder, func(path string) (*net.UnixConn, error) { return net.DialUnix("unix", nil, &net.UnixAddr{Name: path}) })
	if err == nil {
		_, err = conn.Write([]byte{direction})
	}
	return conn, err
}

// ownStore returns nil if a running director holds the state.
func (c *Client) ownStore() state.Store {
	switch {
	case c.local != nil:
		return c.local.Store
	case c.relay != nil:
		return c.relay.store
	}
	return nil
}

// Export writes the state, and counts its entries. It reads what it writes, so that it fails unless that is sound.
func (c *Client) Export(ctx context.Context, w io.Writer) (entries int, err error) {
	var export io.ReadCloser
	if store := c.ownStore(); store != nil {
		from, to := io.Pipe()
		done := make(chan error)
		go func() {
			err := state.Export(ctx, store, to)
			to.Close()
			done <- err
		}()
		defer func() {
			if cause := <-done; !errors.Is(cause, io.ErrClosedPipe) {
				err = cmp.Or(cause, err)
			}
		}()
		export = from
	} else if export, err = c.transfer(exporting); err != nil {
		return 0, err
	}
	defer export.Close()
	out := bufio.NewWriter(w) // which remembers why it has failed
	entries, err = state.ReadExport(io.TeeReader(export, out), func(_, _ []byte) error { return nil })
	if err != nil {
		err = errors.New("the export was cut short, as when director stops meanwhile; try again")
	}
	return entries, cmp.Or(out.Flush(), err)
}

// Import replaces the whole state by an export, and counts its entries.
func (c *Client) Import(ctx context.Context, export io.Reader) (int, error) {
	if c.local != nil {
		return c.local.Engine.Restore(ctx, export)
	} else if c.relay != nil {
		return cluster.Restore(ctx, c.relay.store, export)
	}
	conn, err := c.transfer(importing)
	if err != nil {
		return 0, err
	}
	defer conn.Close()
	if _, err := io.Copy(conn, export); err != nil {
		return 0, err
	}
	var result imported
	if err := cmp.Or(conn.CloseWrite(), json.NewDecoder(conn).Decode(&result)); err != nil {
		return 0, fmt.Errorf("director is gone (%w); import again", err)
	} else if result.Failure != "" {
		return 0, errors.New(result.Failure)
	}
	return result.Entries, nil
}

// ResetAll empties the state.
func (s *Service) ResetAll(_ struct{}, _ *struct{}) error {
	_, err := s.Engine.Restore(context.Background(), nil)
	return err
}

// ResetAll is Service.ResetAll.
func (c *Client) ResetAll() error {
	_, err := call[struct{}](c, "ResetAll", struct{}{})
	return err
}
