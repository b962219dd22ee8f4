package e2e

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync/atomic"
	"testing"

	"github.com/datastream-director/datastream/cmd/internal/testbed"
)

// Hit is a document in a search server.
type Hit struct {
	Index   string          `json:"_index"`
	ID      string          `json:"_id"`
	Routing string          `json:"_routing"`
	Source  json.RawMessage `json:"_source"`
}

// Hits returns every document in the indexes that a pattern names, as of now.
// It waits for an index that is being made, whose shards cannot be searched at first.
func Hits(ctx context.Context, s *testbed.Search, indexes string) (hits []Hit, err error) {
	ctx, cancel := context.WithTimeout(ctx, Patience)
	defer cancel()
	_ = testbed.Until(ctx, func(ctx context.Context) error { // err says more
		hits, err = scroll(ctx, s, indexes)
		if refusal, ok := errors.AsType[*testbed.StatusError](err); ok && refusal.Status >= http.StatusInternalServerError {
			return err
		}
		return nil
	})
	return hits, err
}

func scroll(ctx context.Context, s *testbed.Search, indexes string) (hits []Hit, err error) {
	if err := s.Do(ctx, http.MethodPost, "/"+indexes+"/_refresh?ignore_unavailable=true", "", nil); err != nil {
		return nil, err
	}
	path, query := "/"+indexes+"/_search?ignore_unavailable=true&allow_partial_search_results=false&scroll=1m", `{"size":5000,"sort":["_doc"]}`
	for {
		var page struct {
			Scroll string `json:"_scroll_id"`
			Hits   struct{ Hits []Hit }
		}
		if err := s.Do(ctx, http.MethodPost, path, query, &page); err != nil || page.Scroll == "" {
			return hits, err
		}
		if hits = append(hits, page.Hits.Hits...); len(page.Hits.Hits) < 5000 {
			return hits, s.Do(ctx, http.MethodDelete, "/_search/scroll", `{"scroll_id":"`+page.Scroll+`"}`, nil)
		}
		path, query = "/_search/scroll", `{"scroll":"1m","scroll_id":"`+page.Scroll+`"}`
	}
}

// Proxy stands in front of a server, to make faults.
type Proxy struct {
	URL   string
	fault atomic.Pointer[Fault]
}

// Fault answers a request, by itself or through the server.
type Fault func(w http.ResponseWriter, r *http.Request, server http.Handler)

// PeekBody returns a request's body, and leaves it to be read again.
func PeekBody(r *http.Request) []byte {
	body, _ := io.ReadAll(r.Body) // a sender that is killed leaves a part, which the server refuses
	r.Body = io.NopCloser(bytes.NewReader(body))
	return body
}

// NewProxy returns a proxy that passes everything on, until the test ends.
func NewProxy(t testing.TB, serverURL string) *Proxy {
	p, server := new(Proxy), httputil.NewSingleHostReverseProxy(Must(url.Parse(serverURL))(t))
	server.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) }
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if fault := p.fault.Load(); fault != nil && *fault != nil {
			(*fault)(w, r, server)
		} else {
			server.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(func() {
		front.CloseClientConnections()
		front.Close()
	})
	p.URL = front.URL
	return p
}

// Set puts a fault in place, or ends it if it is nil.
func (p *Proxy) Set(f Fault) { p.fault.Store(&f) }
