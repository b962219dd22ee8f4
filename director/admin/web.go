// Package admin is how a director is looked at and acted on: probes, metrics and the console over HTTP, and commands
// over a socket in the state folder, which only its owner can reach.
package admin

import (
	"cmp"
	"context"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"net/http/pprof"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode"

	"github.com/datastream-director/datastream/director/config"
	"github.com/datastream-director/datastream/director/flow/monitor"
)

const defaultAddress = "127.0.0.1:9750"

//go:embed console
var consoleFiles embed.FS

// Listen takes an address. With none it takes the default, or any free port, so that a second director on one
// machine needs no setting.
func Listen(address string) (listener net.Listener, err error) {
	if listener, err = net.Listen("tcp", cmp.Or(address, defaultAddress)); err != nil && address == "" {
		listener, err = net.Listen("tcp", "127.0.0.1:0")
	}
	if err != nil {
		return nil, fmt.Errorf("%w; choose another address with --listen, or turn it off", err)
	}
	return listener, nil
}

// Web is what a director serves over HTTP.
type Web struct {
	// Local returns the status of this process alone, for the probes and the metrics.
	Local func() monitor.Status
	// Config returns the config that is running.
	Config func() *config.Config
	// Commands serves the console, which in a cluster shows every member's work.
	Commands *Client
	// Folder holds the token, unless the config has one.
	Folder string
}

// Serve answers requests until stop is called, which closes the listener.
func (web Web) Serve(listener net.Listener) (stop func(), err error) {
	g := &guard{Web: web, exposed: !listener.Addr().(*net.TCPAddr).IP.IsLoopback(), madeToken: sync.OnceValues(web.makeToken), used: map[string]time.Time{}}
	if _, err := g.token(); err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	files, _ := fs.Sub(consoleFiles, "console") // the name is valid
	console := &api{Web: web}

	mux := http.NewServeMux()
	mux.Handle("GET /healthz", g.probe(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { reply(w, http.StatusOK, "ok") })))
	mux.Handle("GET /readyz", g.probe(http.HandlerFunc(g.ready)))
	mux.Handle("GET /metrics", g.probe(metricsHandler(web.Local)))
	mux.Handle("POST /api/session", g.public(http.HandlerFunc(g.openSession)))
	mux.Handle("/api/", g.private(console.handler()))
	mux.Handle("/debug/pprof/", g.private(web.profiles()))
	mux.Handle("/", g.public(withScriptType(http.FileServerFS(files))))

	server := &http.Server{Handler: withSafeHeaders(mux), ReadHeaderTimeout: 10 * time.Second, IdleTimeout: time.Minute, MaxHeaderBytes: 64 << 10}
	ctx, cancel := context.WithCancel(context.Background())
	go server.Serve(listener) //nolint:errcheck // it ends with Close
	go console.history.follow(ctx, web.Commands)
	return func() {
		cancel()
		server.Close()
	}, nil
}

// withScriptType overrules the system's table of types, which on Windows may call a script plain text.
func withScriptType(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, ".js") {
			w.Header().Set("Content-Type", "text/javascript; charset=utf-8")
		}
		next.ServeHTTP(w, r)
	})
}

func withSafeHeaders(next http.Handler) http.Handler {
	const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
		"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h := w.Header()
		h.Set("Content-Security-Policy", policy)
		h.Set("Cross-Origin-Resource-Policy", "same-origin")
		h.Set("Referrer-Policy", "same-origin")
		h.Set("X-Content-Type-Options", "nosniff")
		h.Set("Cache-Control", "no-store")
		next.ServeHTTP(w, r)
	})
}

// ready gives its reasons only to whoever has the token, since an error may quote a record.
func (g *guard) ready(w http.ResponseWriter, r *http.Request) {
	status := g.Local()
	code, lines := http.StatusOK, []string{status.Verdict()}
	if len(status.Troubles) > 0 {
		code = http.StatusServiceUnavailable
	}
	if g.hasToken(r) {
		lines = slices.Concat(lines, status.Troubles, status.Notes)
	}
	reply(w, code, lines...)
}

func (web Web) profiles() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("/debug/pprof/", pprof.Index)
	mux.HandleFunc("/debug/pprof/profile", pprof.Profile)
	mux.HandleFunc("/debug/pprof/trace", pprof.Trace)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if web.Config().Pprof {
			mux.ServeHTTP(w, r)
		} else {
			reply(w, http.StatusNotFound, "profiles are off; set director.pprof to true")
		}
	})
}

func reply(w http.ResponseWriter, status int, lines ...string) {
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	w.WriteHeader(status)
	for _, line := range lines {
		fmt.Fprintln(w, OneLine(line))
	}
}

// OneLine keeps a message, which may quote a record, on one line and from steering a terminal.
func OneLine(message string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case unicode.IsSpace(r):
			return ' '
		case !unicode.IsGraphic(r):
			return unicode.ReplacementChar
		}
		return r
	}, message)
}
