package elasticsearch

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/datastream-director/datastream/plugins/record"
	"github.com/datastream-director/datastream/plugins/sdk"
)

func TestOnlyARecordsOwnFaultRejectsIt(t *testing.T) {
	const illegal = "illegal_argument_exception"
	for name, c := range map[string]struct{ result, want string }{
		"older version":        {refusedAs(409, "version_conflict_engine_exception", ""), ""},
		"wrong type":           {refusedAs(400, "document_parsing_exception", "failed to parse field [n]"), "1:reject"},
		"too many fields":      {refusedAs(400, illegal, "Limit of total fields [1000] has been exceeded"), "1:reject"},
		"quoted passing fault": {refusedAs(400, illegal, "unable to convert [no write index is defined]"), "1:reject"},
		"fail processor":       {refusedAs(500, "fail_processor_exception", "no"), "1:reject"},
		"named processor":      {`"status":500,"error":{"type":"exception","header":{"processor_type":"geoip"}}`, "1:reject"},
		"model not deployed":   {refusedAs(409, "status_exception", "Trained model [m] is not allocated to any nodes"), "1:retry"},
		"closed index":         {refusedAs(400, "index_closed_exception", "closed"), "1:retry"},
		"missing pipeline":     {refusedAs(400, illegal, "pipeline with id [p] does not exist"), "1:retry"},
		"no write index":       {refusedAs(400, illegal, "no write index is defined for alias [orders]."), "1:retry"},
		"too many shards":      {refusedAs(400, "validation_exception", "Validation Failed: 1: this action would add [2] shards"), "1:retry"},
		"write block":          {refusedAs(403, "cluster_block_exception", "blocked"), "1:retry"},
		"no privilege":         {refusedAs(403, "security_exception", "unauthorized"), "1:retry"},
		"no auto-creation":     {refusedAs(404, indexNotFound, "no such index"), "1:retry"},
		"busy":                 {refusedAs(429, "es_rejected_execution_exception", "queue full"), "1:retry"},
		"unknown fault":        {refusedAs(500, "i_o_exception", "disk"), "1:retry"},
		"no primary":           {refusedAs(503, "unavailable_shards_exception", ""), "1:retry"},
	} {
		t.Run(name, func(t *testing.T) {
			server := &fakeServer{verdict: func(item bulkItem) string {
				return map[string]string{"good": `"status":201`, "odd": c.result}[item.id()]
			}}
			failures := write(t, connect(t, server, ""), change("good", 1, "{}"), change("odd", 1, "{}"))
			equal(t, "verdicts", verdicts(failures), c.want)
		})
	}
}

func TestADocumentInAFailureStoreIsRejected(t *testing.T) {
	server := &fakeServer{intercept: func(w http.ResponseWriter, r *http.Request, body string) bool {
		aside := `{"create":{"_index":".fs-orders-000002","_id":"generated","status":201}}`
		if strings.Contains(r.URL.Query().Get("filter_path"), "items.*.failure_store") {
			aside = strings.Replace(aside, "}}", `,"failure_store":"used"}}`, 1)
		}
		return answer("/_bulk", 200, `{"errors":false,"items":[{"create":{"_index":".ds-orders-000001","_id":"a","status":201}},`+aside+"]}")(w, r, body)
	}}
	records := []record.Record{change("a", 1, "{}"), change("b", 1, "{}")}
	records[0].Op, records[1].Op = record.Append, record.Append
	equal(t, "verdicts", verdicts(write(t, connect(t, server, "data_stream: true"), records...)), "1:reject")
}

func TestDeletingNothingSucceeds(t *testing.T) {
	server := &fakeServer{verdict: func(item bulkItem) string {
		return map[string]string{"a": `"status":404`, "b": refusedAs(404, indexNotFound, "gone")}[item.id()]
	}}
	equal(t, "verdicts", verdicts(write(t, connect(t, server, ""), change("a", 1, ""), change("b", 1, ""))), "")
}

func TestTroubleWithAWholeRequestIsRetried(t *testing.T) {
	for name, c := range map[string]struct {
		status     int
		body, want string
	}{
		"signed out":    {401, "", "check username and password"},
		"blocked":       {403, "{" + refusedAs(403, "cluster_block_exception", "read-only") + "}", "lift the block"},
		"busy":          {429, "", "429 Too Many Requests"},
		"gateway":       {504, "<html>timeout</html>", "504 Gateway Timeout"},
		"redirect":      {302, "", "302 Found"},
		"login page":    {200, "<html>sign in</html>", "not one of Elasticsearch"},
		"other service": {200, `{"ok":true}`, "not one of Elasticsearch"},
		"missing items": {200, `{"errors":true,"items":[]}`, "not one of Elasticsearch"},
	} {
		t.Run(name, func(t *testing.T) {
			to := connect(t, &fakeServer{intercept: answer("/_bulk", c.status, c.body)}, "")
			_, err := to.Write(t.Context(), []record.Record{change("a", 1, "{}")})
			mentions(t, err, c.want)
			equal(t, "fatal", sdk.IsFatal(err), false)
		})
	}
}

func TestShuffledItemsReachTheirOwnRecords(t *testing.T) {
	reply := `{"errors":true,"items":[
		{"index":{"_index":"other","_id":"a","status":200}},
		{"index":{"_index":"orders","_id":"renamed","status":201}},
		{"index":{"_index":"orders-7","_id":"d",` + refusedAs(429, "busy", "") + `}},
		{"index":{"_index":"orders","_id":"a",` + refusedAs(400, "script_exception", "") + `}}]}`
	elsewhere := change("a", 1, "{}")
	elsewhere.Container = "other"
	to := connect(t, &fakeServer{intercept: answer("/_bulk", 200, reply)}, "")
	failures := write(t, to, change("a", 1, "{}"), change("b", 1, "{}"), elsewhere, change("d", 1, "{}"))
	equal(t, "verdicts", verdicts(failures), "0:reject 3:retry")
}

func TestAnErrorGivenToAllIsTracedToItsRecord(t *testing.T) {
	poisoned := false
	server := &fakeServer{
		intercept: func(_ http.ResponseWriter, _ *http.Request, body string) bool {
			poisoned = strings.Contains(body, "twice")
			return false
		},
		verdict: func(bulkItem) string {
			return map[bool]string{false: `"status":201`, true: refusedAs(400, "parse_exception", "Duplicate field")}[poisoned]
		},
	}
	records := []record.Record{change("a", 1, "{}"), change("b", 1, "{}"), change("c", 1, `{"twice":1,"twice":2}`), change("d", 1, "{}")}
	equal(t, "verdicts", verdicts(write(t, connect(t, server, "ingest_pipeline: p"), records...)), "2:reject")
}

func TestTooLargeARequestIsSplit(t *testing.T) {
	const limit = 10_000
	refusals := 0
	server := &fakeServer{intercept: func(w http.ResponseWriter, _ *http.Request, body string) bool {
		if len(body) > limit {
			refusals++
			w.WriteHeader(http.StatusRequestEntityTooLarge)
		}
		return len(body) > limit
	}}
	var records []record.Record
	for i := range 100 {
		records = append(records, change(fmt.Sprint(i), 1, fmt.Sprintf(`{"text":"%0500d"}`, i)))
	}
	records[40] = change("large", 1, `{"text":"`+strings.Repeat("x", 2*limit)+`"}`)
	to := connect(t, server, "")
	equal(t, "verdicts", verdicts(write(t, to, records...)), "40:reject")
	equal(t, "documents", len(server.items), 99)

	refusals = 0
	write(t, to, records[41:]...)
	equal(t, "refusals once the limit is known", refusals, 0)
}

func TestAnEmptyNameIsLocated(t *testing.T) {
	server := &fakeServer{verdict: func(bulkItem) string {
		return refusedAs(400, "mapper_parsing_exception", "field name cannot be an empty string")
	}}
	failures := write(t, connect(t, server, ""), change("a", 1, `{"x":1,"list":[{"inner":{"":1}}]}`))
	if len(failures) != 1 || !strings.Contains(failures[0].Reason, `"list"."inner".""`) {
		t.Errorf("got %+v", failures)
	}
}

func TestAnUndeclaredDataStreamStopsTheTarget(t *testing.T) {
	server := &fakeServer{verdict: func(bulkItem) string {
		return refusedAs(400, "illegal_argument_exception", "only write ops with an op_type of create are allowed in data streams")
	}}
	_, err := connect(t, server, "").Write(t.Context(), []record.Record{change("a", 1, "{}")})
	mentions(t, err, "set data_stream: true")
	equal(t, "fatal", sdk.IsFatal(err), true)
}
