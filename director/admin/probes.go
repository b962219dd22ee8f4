// Package admin is how a director is looked at and acted on: probes over HTTP, and commands over a socket in the
// state folder, which only its owner can reach.
package admin

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
	"syscall"
	"time"
)

const defaultAddress = "127.0.0.1:9750"

// Probes serves /healthz and /readyz.
type Probes struct {
	Address string
	server  *http.Server
}

// ServeProbes listens on an address. With none it takes the default, or any free port, so that a second director
// on one machine needs no setting. Status returns why director is not ready, and what else is worth knowing.
func ServeProbes(address string, status func() (troubles, notes []string)) (*Probes, error) {
	listener, err := listen(address)
	if err != nil {
		return nil, fmt.Errorf("%w; choose another address with --listen, or turn it off", err)
	}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { reply(w, http.StatusOK, "ok") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if troubles, notes := status(); troubles != nil {
			reply(w, http.StatusServiceUnavailable, append(troubles, notes...)...)
		} else {
			reply(w, http.StatusOK, append([]string{"ready"}, notes...)...)
		}
	})
	p := &Probes{Address: listener.Addr().String(), server: &http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: time.Minute}}
	go p.server.Serve(listener) //nolint:errcheck // it ends with Close
	return p, nil
}

func listen(address string) (net.Listener, error) {
	if address != "" {
		return net.Listen("tcp", address)
	}
	listener, err := net.Listen("tcp", defaultAddress)
	if errors.Is(err, syscall.EADDRINUSE) {
		return net.Listen("tcp", "127.0.0.1:0")
	}
	return listener, err
}

func reply(w http.ResponseWriter, status int, lines ...string) {
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(status)
	fmt.Fprintln(w, strings.Join(lines, "\n"))
}

// Close stops listening.
func (p *Probes) Close() error { return p.server.Close() }
