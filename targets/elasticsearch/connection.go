package elasticsearch

import (
	"context"
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"sync"
)

func newTransport(tlsConfig *tls.Config, compress bool) *http.Transport {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.TLSClientConfig, transport.DisableCompression = tlsConfig, !compress
	transport.MaxIdleConnsPerHost = transport.MaxIdleConns
	dial, pieces := transport.DialContext, &sync.Pool{New: func() any { return new(piece) }}
	transport.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return connection{conn, pieces}, nil
	}
	return transport
}

// A piece of a request's body fits the processor's cache.
type piece [256 << 10]byte

// A connection sends a body in large pieces. net/http would make a system call for each 32 kB, unless every
// connection, busy or idle, had a buffer for a whole request.
type connection struct {
	net.Conn
	pieces *sync.Pool
}

func (c connection) ReadFrom(body io.Reader) (int64, error) {
	p := c.pieces.Get().(*piece)
	defer c.pieces.Put(p)
	return io.CopyBuffer(struct{ io.Writer }{c.Conn}, body, p[:])
}
