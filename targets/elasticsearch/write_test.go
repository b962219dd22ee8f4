package elasticsearch

import (
	"fmt"
	"io"
	"math"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tidwall/gjson"
	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/datastream-director/datastream/plugins/record"
)

func inBSON(t testing.TB, r record.Record, document bson.D) record.Record {
	t.Helper()
	body, err := bson.Marshal(document)
	if err != nil {
		t.Fatal(err)
	}
	r.Op, r.Format, r.Body = record.Update, record.BSON, body
	return r
}

func TestActionsCarryAddressAndVersion(t *testing.T) {
	server := new(fakeServer)
	routed, event := change("a\"}\n{", 7, `{"n":1}`), change("e", 0, `{"n":2}`)
	routed.Routing, event.Op = []byte(`t\1`), record.Append
	write(t, connect(t, server, "compress: true"), routed, event, change("d", 9, ""))
	var got []string
	for _, item := range server.items {
		got = append(got, item.action+item.meta.Raw+item.document)
	}
	equal(t, "items", strings.Join(got, "\n"), `index{"_index":"orders","_id":"a\"}\n{","routing":"t\\1","version":7,"version_type":"external_gte"}{"n":1}
index{"_index":"orders","_id":"e"}{"n":2}
delete{"_index":"orders","_id":"d","version":9,"version_type":"external_gte"}`)
}

func TestReservedNamesAreRenamed(t *testing.T) {
	server := new(fakeServer)
	to := connect(t, server, "")
	event := change("c", 0, `{"_id":"own"}`)
	event.Op = record.Append
	write(t, to,
		change("a", 1, `{"_id":1,"_index":"x","_index_":"y","in":{"_index":1},"_class":"c"}`),
		inBSON(t, change("b", 1, ""), bson.D{{Key: "_id", Value: 1}, {Key: "t", Value: math.NaN()}, {Key: "_version", Value: 3}}),
		event)
	equal(t, "JSON", server.items[0].document, `{"_index__":"x","_index_":"y","in":{"_index":1},"_class":"c"}`)
	equal(t, "BSON", server.items[1].document, `{"t":null,"_version_":3}`)
	equal(t, "event", server.items[2].document, `{"_id_":"own"}`)
	equal(t, "renamed", to.env.Counter("renamed_fields").Load(), 3)
	equal(t, "nulled", to.env.Counter("nulled_values").Load(), 1)
}

func TestAMalformedBodyIsRejectedAlone(t *testing.T) {
	server := new(fakeServer)
	broken := change("b", 1, "not BSON")
	broken.Format = record.BSON
	equal(t, "verdicts", verdicts(write(t, connect(t, server, ""), change("a", 1, "{}"), broken, change("c", 1, "{}"))), "1:reject")
	equal(t, "documents", len(server.items), 2)
}

func TestADeleteWaitsForNoIndexAndMakesNone(t *testing.T) {
	server := &fakeServer{intercept: answer("/_alias", 404, "{"+refusedAs(404, indexNotFound, "")+"}")}
	to := connect(t, server, "")
	equal(t, "verdicts", verdicts(write(t, to, change("a", 1, ""))), "")
	equal(t, "requests", strings.Join(server.requests, ", "), "GET /orders/_alias, GET /_cluster/health, GET /orders/_alias")

	server.intercept = nil
	write(t, to, change("a", 2, ""))
	equal(t, "deletes once the index exists", len(server.items), 1)
}

func TestADeleteIsSentWhileItsIndexMayBeAboutToAppear(t *testing.T) {
	for status, sent := range map[int]int{http.StatusRequestTimeout: 1, http.StatusServiceUnavailable: 1, http.StatusForbidden: 0} {
		server := &fakeServer{intercept: func(w http.ResponseWriter, r *http.Request, body string) bool {
			return answer("/_alias", 404, "{"+refusedAs(404, indexNotFound, "")+"}")(w, r, body) || answer("/_cluster/health", status, "{}")(w, r, body)
		}}
		write(t, connect(t, server, ""), change("a", 1, ""))
		equal(t, fmt.Sprint("deletes after ", status), len(server.items), sent)
	}
}

func TestNothingIsWrittenToANameThatCannotBeLookedUp(t *testing.T) {
	for status, body := range map[int]string{404: "404 page not found", 403: "{" + refusedAs(403, "security_exception", "unauthorized") + "}"} {
		server := &fakeServer{intercept: answer("/_alias", status, body)}
		_, err := connect(t, server, "").Write(t.Context(), []record.Record{change("a", 1, "")})
		mentions(t, err, "view_index_metadata")
		equal(t, "deletes", len(server.items), 0)
	}
}

func TestADataStreamNeedNotBeSeen(t *testing.T) {
	server := &fakeServer{intercept: answer("/_data_stream/orders", 403, "{"+refusedAs(403, "security_exception", "unauthorized")+"}")}
	write(t, connect(t, server, "mode: history\ndata_stream: true"), change("a", 1, "{}"))
	equal(t, "documents", len(server.items), 1)
}

func TestAnIndexIsLookedUpOnceAndByItsExactName(t *testing.T) {
	server := new(fakeServer)
	to, r := connect(t, server, ""), change("a", 1, "{}")
	r.Container = "50%+é"
	write(t, to, r)
	write(t, to, r)
	equal(t, "requests", strings.Join(server.requests, ", "), "GET /50%25%2B%C3%A9/_alias, POST /_bulk, POST /_bulk")
}

func TestARolloverDuringAWriteLeavesOneCopy(t *testing.T) {
	server := new(fakeServer)
	server.intercept = func(w http.ResponseWriter, r *http.Request, _ string) bool {
		switch {
		case r.URL.Path == "/_mget":
			fmt.Fprint(w, `{"docs":[{"_index":"o-1","found":true,"_version":1,"_seq_no":4,"_primary_term":1},{"_index":"o-2","found":true,"_version":5}]}`)
		case r.URL.Path == "/_bulk":
			return false
		case len(server.items) == 0:
			fmt.Fprint(w, `{"o-1":{"aliases":{"orders":{}}}}`)
		default:
			fmt.Fprint(w, `{"o-1":{"aliases":{"orders":{}}},"o-2":{"aliases":{"orders":{"is_write_index":true}}}}`)
		}
		return true
	}
	write(t, connect(t, server, ""), change("a", 5, "{}"))
	var got []string
	for _, item := range server.items {
		got = append(got, item.action+" "+item.meta.Get("_index").Str)
	}
	equal(t, "items", strings.Join(got, ", "), "index orders, delete o-1, index o-2")
}

func TestARoutedDeleteSparesTheDocumentThatMovedWithinItsShard(t *testing.T) {
	for routing, deletes := range map[string]int{"old": 1, "new": 0} {
		server := &fakeServer{intercept: answer("/_mget", 200, `{"docs":[{"_index":"orders","found":true,"_routing":"`+routing+`"}]}`)}
		r := change("a", 5, "")
		r.Routing = []byte("old")
		write(t, connect(t, server, ""), r)
		equal(t, "deletes when the stored routing is "+routing, len(server.items), deletes)
	}
}

func TestHistoryIDsAreStableAndDistinct(t *testing.T) {
	server := new(fakeServer)
	elsewhere := change("a", 1, `{"n":1}`)
	elsewhere.Namespace = "shop.other"
	write(t, connect(t, server, "mode: history"),
		change("a", 1, `{"n":1,"@timestamp":"own"}`), change("a", 2, ""), elsewhere, change("a", 1, `{"n":"looked up later"}`))
	ids := map[string]bool{}
	for _, item := range server.items {
		ids[item.id()] = true
		equal(t, "action", item.action, "create")
	}
	equal(t, "distinct ids", len(ids), 3)
	equal(t, "id of the replay", server.items[3].id(), server.items[0].id())
	equal(t, "own timestamp", gjson.Get(server.items[0].document, `\@timestamp_`).Str, "own")
	equal(t, "delete", server.items[1].document,
		`{"@timestamp":"2023-11-14T22:13:20.120Z","_source_id":"a","_source_op":"delete","_source_namespace":"shop.orders","_source_version":2}`)
}

func TestADataStreamGetsTimestampsAndNoUpdates(t *testing.T) {
	server := new(fakeServer)
	bare, timed := change("a", 0, `{ }`), change("b", 0, `{"@timestamp":1}`)
	bare.Op, timed.Op = record.Append, record.Append
	equal(t, "verdicts", verdicts(write(t, connect(t, server, "data_stream: true"), bare, timed, change("c", 1, "{}"))), "2:reject")
	equal(t, "bare", server.items[0].document, `{"@timestamp":"2023-11-14T22:13:20.120Z"}`)
	equal(t, "timed", server.items[1].document, `{"@timestamp":1}`)
}

// orders returns records of about 0.85 kB, and a target whose server only says yes.
func orders(t testing.TB, n int) (*target, []record.Record) {
	records := make([]record.Record, n)
	for i := range records {
		document := bson.D{{Key: "_id", Value: bson.NewObjectID()}, {Key: "placed", Value: time.UnixMilli(int64(i))}, {Key: "note", Value: strings.Repeat("word ", 60)}}
		for line := range 8 {
			document = append(document, bson.E{Key: fmt.Sprint("line", line), Value: bson.D{
				{Key: "sku", Value: "A-1000"}, {Key: "count", Value: i}, {Key: "price", Value: 12.5}, {Key: "gift", Value: false},
			}})
		}
		records[i] = inBSON(t, change(fmt.Sprintf("%024d", i), 1<<62, ""), document)
	}
	return connect(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		fmt.Fprint(w, `{"errors":false}`)
	}), ""), records
}

func TestAWriteAllocatesNothingForEachRecord(t *testing.T) {
	to, records := orders(t, 2000)
	if n := testing.AllocsPerRun(10, func() { write(t, to, records...) }); n > float64(len(records))/4 {
		t.Errorf("%v allocations for %d records", n, len(records))
	}
}

func TestIndexesAreLookedUpSideBySide(t *testing.T) {
	var asked atomic.Int32
	server, both := new(fakeServer), make(chan struct{})
	to := connect(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, "/_alias") {
			if asked.Add(1) == 2 {
				close(both)
			}
			select {
			case <-both:
			case <-time.After(20 * time.Second):
				t.Error("one index was looked up only after the other")
			}
		}
		server.ServeHTTP(w, r)
	}), "")
	other := change("2", 1, "{}")
	other.Container = "others"
	write(t, to, change("1", 1, "{}"), other)
	equal(t, "look-ups", asked.Load(), 2)
}

func BenchmarkWrite(b *testing.B) {
	to, records := orders(b, 2000)
	b.SetBytes(int64(len(records) * len(records[0].Body)))
	b.ReportAllocs()
	for b.Loop() {
		if _, err := to.Write(b.Context(), records); err != nil {
			b.Fatal(err)
		}
	}
	b.ReportMetric(float64(b.N*len(records))/b.Elapsed().Seconds(), "documents/s")
}
