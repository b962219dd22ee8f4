package admin

import (
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"
)

// guard decides who may have what.
type guard struct {
	Web
	// exposed says that other machines can connect.
	exposed   bool
	madeToken func() (string, error)

	mu   sync.Mutex
	used map[string]time.Time // tickets, with their expiry
}

// probe admits any Host where other machines can connect, since Kubernetes and Prometheus use names of their own.
func (g *guard) probe(next http.Handler) http.Handler {
	if g.exposed {
		return g.sameOrigin(next)
	}
	return g.public(next)
}

// public refuses a name that someone else's DNS may have pointed at this machine.
func (g *guard) public(next http.Handler) http.Handler {
	next = g.sameOrigin(next)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if g.knows(r.Host) {
			next.ServeHTTP(w, r)
		} else {
			reply(w, http.StatusForbidden, "this host name is unknown; use an IP address or localhost, or add the name to director.hosts")
		}
	})
}

func (g *guard) private(next http.Handler) http.Handler {
	return g.public(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if g.hasToken(r) {
			next.ServeHTTP(w, r)
			return
		}
		w.Header().Set("WWW-Authenticate", "Bearer")
		reply(w, http.StatusUnauthorized, `this needs the token, as "Authorization: Bearer TOKEN"; it is director.token, or else in the file "token" beside the state`)
	}))
}

// sameOrigin refuses what another site's page asks of a browser, except to follow a link.
func (g *guard) sameOrigin(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var foreign bool
		switch site, origin := r.Header.Get("Sec-Fetch-Site"), r.Header.Get("Origin"); {
		case site == "same-origin": // which holds even where a proxy has changed the Host
		case origin != "":
			from, err := url.Parse(origin)
			foreign = err != nil || !strings.EqualFold(from.Host, r.Host)
		default:
			foreign = site != "" && r.Header.Get("Sec-Fetch-Mode") != "navigate"
		}
		if foreign {
			reply(w, http.StatusForbidden, "requests from other origins are refused")
		} else {
			next.ServeHTTP(w, r)
		}
	})
}

func (g *guard) knows(host string) bool {
	cfg, name := g.Config(), hostName(host)
	if _, err := netip.ParseAddr(name); err == nil || name == "localhost" {
		return true
	}
	return name != "" && (name == hostName(cfg.Listen) || slices.ContainsFunc(cfg.Hosts, func(known string) bool { return hostName(known) == name }))
}

func hostName(address string) string {
	if name, _, err := net.SplitHostPort(address); err == nil {
		address = name
	}
	return strings.ToLower(strings.Trim(address, "[]."))
}
