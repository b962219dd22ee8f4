package testbed

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
)

// SearchURLEnv is the variable that names a running server to [SharedSearch].
const SearchURLEnv = "DIRECTOR_SEARCH_URL"

const (
	searchVersionEnv = "DIRECTOR_OPENSEARCH_VERSION"
	searchVersion    = "3.5.0"
)

// SearchOptions shapes an OpenSearch node. The zero value is small and starts
// quickly.
type SearchOptions struct {
	FullSpeed bool     // a larger heap and the optimizing compiler, for measurements
	Settings  []string // further lines for opensearch.yml
}

// Search is a running search server. Only [Search.Do] may be called
// concurrently.
type Search struct {
	URL string // with no trailing slash

	dir  string
	node *node // nil if the environment names the server
}

// SharedSearch connects to the server that DIRECTOR_SEARCH_URL names, or else
// starts one. Callers should touch only indexes of their own.
func SharedSearch(ctx context.Context) (*Search, error) {
	url := os.Getenv(SearchURLEnv)
	if url == "" {
		return StartSearch(ctx, SearchOptions{})
	}
	s := &Search{URL: strings.TrimSuffix(url, "/")}
	if err := s.Do(ctx, http.MethodGet, "/", "", nil); err != nil {
		return nil, fmt.Errorf("%s: %w", SearchURLEnv, err)
	}
	return s, nil
}

// StartSearch starts a private OpenSearch node and returns when it takes writes.
func StartSearch(ctx context.Context, opts SearchOptions) (*Search, error) {
	version := cmp.Or(os.Getenv(searchVersionEnv), searchVersion)
	var pins []string
	if strings.HasPrefix(version, "2.") { // it needs the security manager, which Java 24 has lost
		pins = []string{"openjdk=21"}
	}
	home, err := install(ctx, "opensearch", version, pins...)
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "director-opensearch-")
	if err != nil {
		return nil, err
	}
	s := &Search{dir: dir}
	if s.node, err = newSearchNode(home, dir, opts); err == nil {
		s.URL = "http://" + s.node.addr
		err = s.Restart(ctx)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("start OpenSearch: %w", err), s.Close())
	}
	return s, nil
}

// Kill crashes the node, keeping its data for [Search.Restart].
func (s *Search) Kill() error {
	if s.node == nil {
		return errNotOurs
	}
	s.node.kill()
	return nil
}

// Restart brings a killed node back on the same port and data, and returns
// when every index takes writes.
func (s *Search) Restart(ctx context.Context) error {
	if s.node == nil {
		return errNotOurs
	}
	if err := s.node.start(); err != nil {
		return err
	}
	return s.node.await(ctx, func(ctx context.Context) error {
		return s.Do(ctx, http.MethodGet, "/_cluster/health?wait_for_status=yellow&wait_for_no_initializing_shards=true&timeout=5s", "", nil)
	})
}

// Close ends the node and removes its data, if it was started here.
func (s *Search) Close() error {
	if s.node != nil {
		s.node.kill()
	}
	return os.RemoveAll(s.dir)
}

// A StatusError is an HTTP reply that is not a success.
type StatusError struct {
	Status int
	Body   string
}

func (e *StatusError) Error() string { return fmt.Sprintf("status %d: %s", e.Status, e.Body) }

// Do sends a request with a JSON body, which may be empty, and decodes the
// answer into reply unless that is nil. A status of 300 or more gives an error
// that wraps a [StatusError].
func (s *Search) Do(ctx context.Context, method, path, body string, reply any) error {
	request, err := http.NewRequestWithContext(ctx, method, s.URL+path, strings.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	// A kept connection would be dead after a restart, and show up as a leak.
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	switch {
	case err != nil:
	case response.StatusCode >= http.StatusMultipleChoices:
		err = &StatusError{Status: response.StatusCode, Body: string(answer)}
	case reply != nil:
		err = json.Unmarshal(answer, reply)
	}
	if err != nil {
		return fmt.Errorf("%s %s: %w", method, path, err)
	}
	return nil
}
