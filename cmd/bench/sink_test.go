package main

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"
)

func indexActions(from, to int) string {
	var body strings.Builder
	for n := from; n < to; n++ {
		fmt.Fprintf(&body, `{"index":{"_index":"orders","_id":%q,"version":7}}`+"\n"+`{"n":%d}`+"\n", documentID(n).Hex(), n)
	}
	return body.String()
}

func newSink(count int) *sink {
	return &sink{tally: newTally(count, func(n int) bool { return !isDraft(n) })}
}

func post(s *sink, target, body string) *httptest.ResponseRecorder {
	reply := httptest.NewRecorder()
	s.ServeHTTP(reply, httptest.NewRequest(http.MethodPost, target, strings.NewReader(body)))
	return reply
}

func TestSinkCountsDistinctDocuments(t *testing.T) {
	s := newSink(9)
	post(s, "/_bulk", indexActions(0, 4))
	post(s, "/_bulk", fmt.Sprintf(`{"delete":{"_id":%q}}`+"\n", documentID(8).Hex())+indexActions(2, 5))

	var zipped bytes.Buffer
	zip := gzip.NewWriter(&zipped)
	fmt.Fprint(zip, indexActions(5, 7))
	zip.Close()
	request := httptest.NewRequest(http.MethodPost, "/orders/_bulk", &zipped)
	request.Header.Set("Content-Encoding", "gzip")
	s.ServeHTTP(httptest.NewRecorder(), request)

	if distinct, _, fault := s.tally.status(); distinct != 7 || fault != nil {
		t.Errorf("got %d documents and fault %v, want 7 and none", distinct, fault)
	}
	if err := s.tally.sampled().agreesWith(sample{6: []byte(`{ "n": 6.0 }`)}); err != nil {
		t.Error(err)
	}
	if s.tally.sampled().agreesWith(sample{6: []byte(`{"n":5}`)}) == nil {
		t.Error("different bodies agree")
	}
}

func TestSinkFailsTheRun(t *testing.T) {
	for name, request := range map[string]struct{ target, body string }{
		"filtered document": {"/_bulk", indexActions(9, 10)},
		"unknown document":  {"/_bulk", indexActions(20, 21)},
		"foreign id":        {"/_bulk", `{"index":{"_id":"x"}}` + "\n{}\n"},
		"missing body":      {"/_bulk", strings.SplitAfter(indexActions(0, 1), "\n")[0]},
		"unknown endpoint":  {"/orders/_search", ""},
	} {
		s := newSink(10)
		post(s, request.target, request.body)
		if _, _, fault := s.tally.status(); fault == nil {
			t.Errorf("%s: no fault", name)
		}
	}
}

func TestSinkFiltersItsReply(t *testing.T) {
	for filter, want := range map[string]string{
		"errors,items.*.status,items.*.error": `{"errors":false,"items":[{"index":{"status":201}},{"index":{"status":201}}]}`,
		"errors,items.*.error":                `{"errors":false}`,
		"items.*._index":                      `{"items":[{"index":{"_index":"orders"}},{"index":{"_index":"orders"}}]}`,
	} {
		if got := post(newSink(2), "/_bulk?filter_path="+filter, indexActions(0, 2)).Body.String(); got != want {
			t.Errorf("filter %s: got %s, want %s", filter, got, want)
		}
	}
	whole := post(newSink(2), "/_bulk", indexActions(0, 2)).Body.Bytes()
	if !json.Valid(whole) || !bytes.Contains(whole, []byte(documentID(1).Hex())) {
		t.Errorf("no filter: got %s", whole)
	}
}

func TestSinkGoesAway(t *testing.T) {
	s := newSink(50)
	s.outage = time.Hour
	before, during := post(s, "/_bulk", indexActions(0, 8)), post(s, "/_bulk", indexActions(10, 18))
	if distinct, _, _ := s.tally.status(); before.Code != http.StatusOK || during.Code != http.StatusServiceUnavailable || distinct != 8 {
		t.Errorf("got statuses %d and %d, and %d documents", before.Code, during.Code, distinct)
	}
}

func TestScanAllocatesNothingPerDocument(t *testing.T) {
	allocations := func(count int) float64 {
		scanner, body := newBulkScanner(), indexActions(sampleSize, sampleSize+count)
		return testing.AllocsPerRun(10, func() {
			if err := scanner.scan(httptest.NewRequest(http.MethodPost, "/_bulk", strings.NewReader(body)), ""); err != nil {
				t.Fatal(err)
			}
		})
	}
	if few, many := allocations(10), allocations(5000); many > few+10 {
		t.Errorf("%v allocations for 10 documents, and %v for 5,000", few, many)
	}
}
