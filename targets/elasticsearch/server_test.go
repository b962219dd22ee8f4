package elasticsearch

import (
	"compress/gzip"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/datastream-director/datastream/plugins/record"
	"github.com/datastream-director/datastream/plugins/sdk"
	"github.com/datastream-director/datastream/plugins/settings"
)

// A fakeServer answers as scripted, and by default as a server on which every index exists and every write succeeds.
type fakeServer struct {
	// intercept reports whether it has answered the request.
	intercept func(w http.ResponseWriter, r *http.Request, body string) bool
	// verdict returns the members of an item's result.
	verdict func(item bulkItem) string

	mu       sync.Mutex
	requests []string
	items    []bulkItem
}

type bulkItem struct {
	action   string
	meta     gjson.Result
	document string
}

func (i bulkItem) id() string { return i.meta.Get("_id").Str }

func (s *fakeServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	source := io.Reader(r.Body)
	if r.Header.Get("Content-Encoding") == "gzip" {
		source, _ = gzip.NewReader(source)
	}
	body, _ := io.ReadAll(source)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.requests = append(s.requests, r.Method+" "+r.URL.EscapedPath())
	switch {
	case s.intercept != nil && s.intercept(w, r, string(body)):
	case strings.HasSuffix(r.URL.Path, "/_bulk"):
		s.bulk(w, string(body))
	case strings.HasPrefix(r.URL.Path, "/_data_stream/"):
		fmt.Fprint(w, `{"data_streams":[{}]}`)
	default:
		fmt.Fprint(w, "{}")
	}
}

func (s *fakeServer) bulk(w http.ResponseWriter, body string) {
	var results []string
	for _, item := range parseBulk(body) {
		s.items = append(s.items, item)
		result := `"status":201`
		if s.verdict != nil {
			result = s.verdict(item)
		}
		results = append(results, fmt.Sprintf(`{%q:{"_index":%s,"_id":%s,%s}}`, item.action, item.meta.Get("_index").Raw, item.meta.Get("_id").Raw, result))
	}
	items := strings.Join(results, ",")
	fmt.Fprintf(w, `{"errors":%t,"items":[%s]}`, strings.Contains(items, `"error"`), items)
}

func parseBulk(body string) []bulkItem {
	var items []bulkItem
	for lines := strings.Split(strings.TrimSuffix(body, "\n"), "\n"); len(lines) > 0; lines = lines[1:] {
		var item bulkItem
		for name, meta := range gjson.Parse(lines[0]).ForEach {
			item.action, item.meta = name.Str, meta
		}
		if item.action != "delete" {
			lines = lines[1:]
			item.document = lines[0]
		}
		items = append(items, item)
	}
	return items
}

// answer intercepts the requests whose path ends with suffix.
func answer(suffix string, status int, body string) func(http.ResponseWriter, *http.Request, string) bool {
	return func(w http.ResponseWriter, r *http.Request, _ string) bool {
		if !strings.HasSuffix(r.URL.Path, suffix) {
			return false
		}
		w.WriteHeader(status)
		fmt.Fprint(w, body)
		return true
	}
}

func refusedAs(status int, kind, reason string) string {
	return fmt.Sprintf(`"status":%d,"error":{"type":%q,"reason":%q}`, status, kind, reason)
}

func parseTarget(yaml string) (*target, settings.Problems) {
	s, problems := settings.Parse[Settings](yaml)
	if problems != nil {
		return nil, problems
	}
	configured, problems := configure(s, &sdk.Env{Name: "search", Log: slog.New(slog.DiscardHandler)})
	return configured.(*target), problems
}

func connect(t testing.TB, handler http.Handler, yaml string) *target {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	configured, problems := parseTarget("urls: " + server.URL + "\n" + yaml)
	if err := problems.Err(); err != nil {
		t.Fatal(err)
	}
	return configured
}

// change is an update of that id in shop.orders, or a delete if it has no body.
func change(id string, version int64, body string) record.Record {
	r := record.Record{
		Op: record.Update, Namespace: "shop.orders", Key: record.StringKey(id), Version: version, Time: 1_700_000_000_120,
		Body: []byte(body), Address: record.Address{Container: "orders", ID: []byte(id)},
	}
	if body == "" {
		r.Op = record.Delete
	}
	return r
}

func write(t *testing.T, to *target, records ...record.Record) []sdk.Failure {
	t.Helper()
	failures, err := to.Write(t.Context(), records)
	if err != nil {
		t.Fatal(err)
	}
	return failures
}

// verdicts spells failures as in "1:retry 2:reject".
func verdicts(failures []sdk.Failure) string {
	var parts []string
	for _, f := range failures {
		parts = append(parts, fmt.Sprintf("%d:%s", f.Index, map[bool]string{false: "retry", true: "reject"}[f.Rejected]))
	}
	return strings.Join(parts, " ")
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s:\n got %v\nwant %v", what, got, want)
	}
}

func mentions(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want an error with %q", err, text)
	}
}
