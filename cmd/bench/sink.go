package main

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"time"
)

// A sink stands in for Elasticsearch, so that the tools are the limit. It
// stores nothing, and tells its tally what arrives.
type sink struct {
	tally  *tally
	outage time.Duration // how long it is away, once a tenth of the documents are in
	// number, if set, stands in for documentNumber.
	number func(id []byte) (int, bool)
	// countsDeletes has the tally count the documents that are deleted, and not those that are written.
	countsDeletes bool

	outageStart sync.Once
	outageEnd   time.Time
	scanners    sync.Pool
}

// serveSink serves on loopback until the lab is closed, and returns the URL.
func serveSink(l *lab, s *sink) string {
	server := httptest.NewServer(s)
	l.onClose(server.Close)
	return server.URL
}

func (s *sink) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Elastic-Product", "Elasticsearch")
	index, endpoint, _ := strings.Cut(strings.Trim(r.URL.Path, "/"), "/")
	if strings.HasPrefix(index, "_") {
		index, endpoint = "", index
	}
	reads := r.Method == http.MethodGet || r.Method == http.MethodHead
	switch {
	case s.isAway():
		_, _ = io.Copy(io.Discard, r.Body) // else the client sees a broken connection
		refuse(w, http.StatusServiceUnavailable, "cluster_block_exception")
	case endpoint == "_bulk":
		s.bulk(w, r, index)
	case reads && index == "" && endpoint == "":
		fmt.Fprint(w, `{"name":"sink","cluster_name":"bench","cluster_uuid":"bench","version":{"number":"8.19.0","build_flavor":"default"},"tagline":"You Know, for Search"}`)
	case reads && index != "" && (endpoint == "" || endpoint == "_alias"):
		fmt.Fprintf(w, `{%q:{"aliases":{}}}`, index)
	case endpoint == "_refresh": // before a first copy
		refuse(w, http.StatusNotFound, "index_not_found_exception")
	case reads && endpoint == "_alias":
		refuse(w, http.StatusNotFound, "aliases_not_found_exception")
	default:
		s.tally.fail(fmt.Errorf("the sink does not know %s %s", r.Method, r.URL))
		refuse(w, http.StatusBadRequest, "illegal_argument_exception")
	}
}

func (s *sink) isAway() bool {
	if distinct, _, _ := s.tally.status(); s.outage == 0 || distinct < s.tally.want/10 {
		return false
	}
	s.outageStart.Do(func() { s.outageEnd = time.Now().Add(s.outage) })
	return time.Now().Before(s.outageEnd)
}

func (s *sink) bulk(w http.ResponseWriter, r *http.Request, index string) {
	scanner, ok := s.scanners.Get().(*bulkScanner)
	if !ok {
		if scanner = newBulkScanner(); s.number != nil {
			scanner.number = s.number
		}
	}
	defer s.scanners.Put(scanner)
	if err := scanner.scan(r, index); err != nil {
		s.tally.fail(fmt.Errorf("bulk request: %w", err))
		refuse(w, http.StatusBadRequest, "illegal_argument_exception")
		return
	}
	if s.countsDeletes {
		s.tally.record(scanner.deleted, nil)
	} else {
		s.tally.record(scanner.numbers, scanner.sample)
	}
	w.Header().Set("Content-Length", fmt.Sprint(len(scanner.reply.text)))
	_, _ = w.Write(scanner.reply.text) // a client that has gone will send it again
}

func refuse(w http.ResponseWriter, status int, kind string) {
	w.WriteHeader(status)
	fmt.Fprintf(w, `{"error":{"type":%q,"reason":"refused by the benchmark's sink"},"status":%d}`, kind, status)
}
