package admin

import (
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/datastream-director/datastream/director/config"
	"github.com/datastream-director/datastream/director/flow/monitor"
)

const testToken = "the-token-of-this-test"

// everywhere is a listener on loopback that claims to be on every interface.
type everywhere struct{ net.Listener }

func (everywhere) Addr() net.Addr { return &net.TCPAddr{IP: net.IPv4zero} }

// serveWeb returns a function that sends a request, whose headers are "Name: value".
func serveWeb(t *testing.T, exposed bool) func(line string, headers ...string) (int, string) {
	listener, err := Listen("127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	url := "http://" + listener.Addr().String()
	if exposed {
		listener = everywhere{listener}
	}
	cfg := &config.Config{Settings: config.Settings{Token: testToken, Hosts: []string{"Director.example"}}}
	stop, err := Web{
		Local: func() monitor.Status {
			out := monitor.Component{Kind: "target", Name: "out", Condition: monitor.Failing, Trouble: "record 7\n\x1b[2J"}
			return monitor.Status{Troubles: []string{"target out: " + out.Trouble}, Targets: []monitor.Component{out}}
		},
		Config: func() *config.Config { return cfg }, Commands: new(Service).Client(),
	}.Serve(listener)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(stop)
	return func(line string, headers ...string) (int, string) {
		parts := append(strings.SplitN(line, " ", 3), "")
		request, _ := http.NewRequest(parts[0], url+parts[1], strings.NewReader(parts[2]))
		for _, header := range headers {
			name, value, _ := strings.Cut(header, ": ")
			if request.Header.Set(name, value); name == "Host" {
				request.Host = value
			}
		}
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			t.Fatal(err)
		}
		defer response.Body.Close()
		if !strings.HasPrefix(response.Header.Get("Content-Security-Policy"), "default-src 'none'") {
			t.Errorf("%s has no policy", line)
		}
		body, _ := io.ReadAll(response.Body)
		return response.StatusCode, strings.TrimSpace(string(body))
	}
}

func TestWhoMayHaveWhat(t *testing.T) {
	const bearer, stranger = "Authorization: Bearer " + testToken, "Host: unknown.example"
	local, exposed := serveWeb(t, false), serveWeb(t, true)
	for _, c := range []struct {
		request        string
		headers        []string
		local, exposed int
	}{
		{"GET /", nil, 200, 200},
		{"GET /", []string{"Host: localhost:9750"}, 200, 200},
		{"GET /", []string{"Host: [::1]:9750"}, 200, 200},
		{"GET /", []string{"Host: director.example."}, 200, 200},
		{"GET /", []string{stranger}, 403, 403},
		{"GET /", []string{"Sec-Fetch-Site: cross-site", "Sec-Fetch-Mode: navigate"}, 200, 200},
		{"GET /healthz", []string{stranger}, 403, 200},
		{"GET /readyz", []string{stranger}, 403, 503},
		{"GET /metrics", []string{stranger}, 403, 200},
		{"GET /metrics", []string{"Origin: http://unknown.example"}, 403, 403},
		{"GET /api/history", []string{bearer}, 200, 200},
		{"GET /api/history", []string{bearer + "x"}, 401, 401},
		{"GET /api/history", []string{bearer, stranger}, 403, 403},
		{"GET /api/history", []string{bearer, "Origin: null"}, 403, 403},
		{"GET /api/history", []string{bearer, "Origin: http://127.0.0.1:1"}, 403, 403},
		{"GET /api/history", []string{bearer, "Sec-Fetch-Site: same-site", "Sec-Fetch-Mode: no-cors"}, 403, 403},
		{"GET /api/history", []string{bearer, "Host: director.example", "Origin: https://director.example"}, 200, 200},
		{"GET /api/status", nil, 401, 401},
		{"GET /api/config", nil, 401, 401},
		{"POST /api/letters/list {}", nil, 401, 401},
		{"POST /api/letters/replay {}", nil, 401, 401},
		{"POST /api/play {}", nil, 401, 401},
		{"GET /api/letters/purge", []string{bearer}, 405, 405},
		{`POST /api/letters/purge {"Inptu":"shop"}`, []string{bearer}, 422, 422},
		{`POST /api/play {"input":"` + strings.Repeat("x", 1<<20), []string{bearer}, 413, 413},
		{"GET /debug/pprof/", nil, 401, 401},
	} {
		onLoopback, _ := local(c.request, c.headers...)
		if elsewhere, body := exposed(c.request, c.headers...); onLoopback != c.local || elsewhere != c.exposed {
			t.Errorf("%.50s %q: got %d and %d, want %d and %d: %.200s", c.request, c.headers, onLoopback, elsewhere, c.local, c.exposed, body)
		}
	}
	const verdict = "not ready; target out is failing; director status says why"
	for want, headers := range map[string][]string{verdict: nil, verdict + "\ntarget out: record 7 \uFFFD[2J": {bearer}} {
		if _, body := local("GET /readyz", headers...); body != want {
			t.Errorf("/readyz with %q says %q", headers, body)
		}
	}
}

func TestATicketOpensOneSession(t *testing.T) {
	send := serveWeb(t, false)
	ticket := "Authorization: Bearer " + NewTicket(testToken)
	if status, _ := send("GET /api/history", ticket); status != 401 {
		t.Errorf("a ticket in place of the token gets %d", status)
	}
	_, key := send("POST /api/session", ticket)
	if status, _ := send("GET /api/history", "Authorization: Bearer "+key); status != 200 || strings.Contains(key, testToken) {
		t.Errorf("the key %q gets %d", key, status)
	}
	past := strconv.FormatInt(time.Now().Add(-time.Second).Unix(), 10) + "-x"
	for name, header := range map[string]string{
		"used": ticket, "foreign": "Authorization: Bearer " + NewTicket("another-token"), "expired": "Authorization: Bearer " + past + "." + sign(testToken, "ticket "+past),
	} {
		if status, _ := send("POST /api/session", header); status != 401 {
			t.Errorf("a %s ticket gets %d", name, status)
		}
	}
}
