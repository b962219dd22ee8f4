package elasticsearch

import (
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/datastream-director/datastream/plugins/record"
	"github.com/datastream-director/datastream/plugins/sdk"
	"github.com/datastream-director/datastream/plugins/settings"
)

func TestEverySettingIsDocumented(t *testing.T) {
	equal(t, "undocumented", fmt.Sprint(settings.Undocumented(Plugin().Schema())), "[]")
}

func TestBadSettingsNameTheirRemedy(t *testing.T) {
	const urls = "urls: http://127.0.0.1:1\n"
	for yaml, want := range map[string]string{
		"index: a":                                     `"urls" is missing`,
		"urls: 127.0.0.1:1":                            "urls.0: this is not the address",
		"cloud_id: junk":                               "not a Cloud ID",
		urls + "cloud_id: x":                           "keep one",
		urls + "password: p":                           "add username",
		urls + "username: u\napi_key: k":               "keep one way",
		urls + "tls: {status: true}":                   "start it with https://",
		urls + `headers: {X-A: "a\r\nX-B: b"}`:         "write it on one line",
		urls + `headers: {"X A": b}`:                   "not a header's name",
		urls + "mode: merge\ndata_stream: true":        "cannot be merged",
		urls + "mode: history\npatches: true":          "remove patches",
		urls + "template: {mappings: 'not an object'}": "template.mappings",
	} {
		_, problems := parseTarget(yaml)
		mentions(t, problems.Err(), want)
	}
}

func TestCloudIDNamesTheServer(t *testing.T) {
	for decoded, want := range map[string]string{
		"eu.cloud.invalid$abc$def":      "https://abc.eu.cloud.invalid:443",
		"eu.cloud.invalid:9243$abc$def": "https://abc.eu.cloud.invalid:9243",
	} {
		to, problems := parseTarget("cloud_id: shop:" + base64.StdEncoding.EncodeToString([]byte(decoded)))
		equal(t, "problems", problems.Err(), nil)
		equal(t, "server", strings.Join(to.Traits().Servers, " "), want)
	}
}

func TestTraitsFollowTheMode(t *testing.T) {
	for yaml, want := range map[string]string{
		"":                          "KEEPS_LATEST {$namespace} default-id=true deletes=true",
		"id: '{$key}'":              "KEEPS_LATEST {$namespace} default-id=false deletes=true",
		"deletes: ignore\nindex: a": "KEEPS_LATEST a default-id=true deletes=false",
		"patches: true":             "KEEPS_LATEST_SEES_ALL {$namespace} default-id=true deletes=true",
		"mode: history":             "KEEPS_LOG log.{$namespace}.{$time:%Y-%m-%d} default-id=false deletes=true",
		"data_stream: true":         "KEEPS_LOG {$namespace} default-id=true deletes=false",
	} {
		traits := connect(t, new(fakeServer), yaml).Traits()
		equal(t, yaml, fmt.Sprintf("%v %s default-id=%t deletes=%t", traits.Keeps, traits.Container[0].Template.Text, traits.IdIsDefault, !traits.IgnoreDeletes), want)
	}
}

func TestRequestsCarryCredentialsAndHeaders(t *testing.T) {
	for yaml, want := range map[string]string{
		"username: u\npassword: p": "Basic dTpw",
		"api_key: aWQ6a2V5":        "APIKey aWQ6a2V5",
		"api_key: id:key":          "APIKey aWQ6a2V5",
	} {
		var got string
		server := &fakeServer{intercept: func(_ http.ResponseWriter, r *http.Request, _ string) bool {
			got = fmt.Sprint(r.Header.Values("Authorization"), r.Header.Values("X-Team"), r.URL.Query()["pipeline"])
			return false
		}}
		write(t, connect(t, server, yaml+"\nheaders: {x-team: a b}\ningest_pipeline: p&q=1"), change("a", 1, "{}"))
		equal(t, yaml, got, "["+want+"] [a b] [p&q=1]")
	}
}

func TestCheckNeedsNoPrivilegeButAServerThatKnowsUs(t *testing.T) {
	check := func(status int, body string) error {
		return connect(t, &fakeServer{intercept: answer("/", status, body)}, "").Check(t.Context())
	}
	equal(t, "200", check(200, `{"version":{}}`), nil)
	equal(t, "403", check(403, ""), nil)
	mentions(t, check(401, ""), "check username and password")
	mentions(t, check(200, "<html>"), "not one of Elasticsearch")
}

func TestOnlyATrustedCertificateIsAccepted(t *testing.T) {
	server := httptest.NewUnstartedServer(new(fakeServer))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	to, _ := parseTarget("urls: " + server.URL)
	mentions(t, to.Check(t.Context()), "set tls.ca_name")

	ca := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	to, _ = parseTarget(fmt.Sprintf("urls: %s\ntls: {ca_name: %q}", server.URL, ca))
	equal(t, "with its CA", to.Check(t.Context()), nil)
}

func TestADeadNodeIsPassedOver(t *testing.T) {
	dead := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	defer dead.Close()
	alive := httptest.NewServer(new(fakeServer))
	defer alive.Close()
	to, _ := parseTarget(fmt.Sprintf("urls: [%s, %s]", dead.URL, alive.URL))
	mentions(t, to.Check(t.Context()), "cannot be reached")
	for range 3 {
		equal(t, "later checks", to.Check(t.Context()), nil)
	}
}

func TestASilentServerTimesOut(t *testing.T) {
	silent := http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	mentions(t, connect(t, silent, "timeout: 1s").Check(t.Context()), "did not answer within 1s")
}

func TestARefusedTemplateStopsTheTargetBeforeAnyWrite(t *testing.T) {
	server := &fakeServer{intercept: func(w http.ResponseWriter, r *http.Request, body string) bool {
		return answer("/_alias", 404, "{"+refusedAs(404, indexNotFound, "")+"}")(w, r, body) ||
			answer("/orders", 400, "{"+refusedAs(400, "mapper_parsing_exception", "no handler for "+body)+"}")(w, r, body)
	}}
	_, err := connect(t, server, `template: {mappings: '{"dynamic":"odd"}'}`).Write(t.Context(), []record.Record{change("a", 1, "{}")})
	mentions(t, err, `{"mappings":{"dynamic":"odd"}}); correct template`)
	equal(t, "fatal", sdk.IsFatal(err), true)
	equal(t, "writes", len(server.items), 0)
}

func TestScanRefreshesPagesAndCleansUp(t *testing.T) {
	replies := []string{
		`{"_shards":{}}`,
		`{"_shards":{},"_scroll_id":"s","hits":{"hits":[{"_id":"a","_version":7730000000000000001,"_routing":"r"}]}}`,
		`{"_shards":{},"_scroll_id":"s","hits":{"hits":[{"_id":"b","_version":1,"_source":{"_director":"{\"n\":{\"version\":9}}"}}]}}`,
		`{"_shards":{},"_scroll_id":"s","hits":{"hits":[]}}`, `{}`,
	}
	server := new(fakeServer)
	server.intercept = func(w http.ResponseWriter, r *http.Request, body string) bool {
		return answer("", 200, replies[len(server.requests)-1])(w, r, body)
	}
	var got string
	err := connect(t, server, "mode: merge").Scan(t.Context(), "orders", func(page []record.Record) error {
		got += fmt.Sprintf("%s/%s/%s@%d ", page[0].Container, page[0].ID, page[0].Routing, page[0].Version)
		return nil
	})
	equal(t, "error", err, nil)
	equal(t, "documents", got, "orders/a/r@7730000000000000001 orders/b/@9 ")
	equal(t, "first request", server.requests[0], "POST /orders/_refresh")
	equal(t, "last request", server.requests[4], "DELETE /_search/scroll")
}

func TestScanIsEmptyOnlyForAMissingIndex(t *testing.T) {
	scan := func(status int, body string) error {
		return connect(t, &fakeServer{intercept: answer("", status, body)}, "").Scan(t.Context(), "orders", nil)
	}
	equal(t, "missing index", scan(404, "{"+refusedAs(404, indexNotFound, "")+"}"), nil)
	mentions(t, scan(404, "no such page"), "404")
	mentions(t, scan(200, `{"_shards":{"failed":1}}`), "not every shard answered")
}
