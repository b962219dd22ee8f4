package elasticsearch

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/datastream-director/datastream/plugins/record"
)

// oneDocument is a server that holds a single document, or none while source is empty.
type oneDocument struct {
	fakeServer
	source string
}

func holding(source string) *oneDocument {
	s := &oneDocument{source: source}
	s.intercept = func(w http.ResponseWriter, r *http.Request, body string) bool {
		reply := `{"docs":[{"found":false}]}`
		if s.source != "" {
			reply = fmt.Sprintf(`{"docs":[{"_index":"orders","found":true,"_seq_no":4,"_primary_term":2,"_source":%s}]}`, s.source)
		}
		return answer("/_mget", http.StatusOK, reply)(w, r, body)
	}
	s.verdict = func(item bulkItem) string {
		s.source = item.document
		return `"status":200`
	}
	return s
}

func (s *oneDocument) fields(to *target) string {
	return string((&batch{target: to}).withoutBookkeeping(gjson.Parse(s.source)))
}

func TestMergeRemovesOurFieldsAndKeepsOthers(t *testing.T) {
	server := holding("{\"score\":9007199254740993,\"addr\":{\"geo\":[1,\n2]},\"a.b\":1}")
	to := connect(t, server, "mode: merge")
	for version, step := range []struct{ body, want string }{
		{`{"note":"x","addr":{"zip":1,"city":"c"},"own":{"a":1}}`, `{"note":"x","addr":{"zip":1,"city":"c","geo":[1, 2]},"own":{"a":1},"score":9007199254740993,"a.b":1}`},
		{`{"addr":{"city":null}}`, `{"addr":{"city":null,"geo":[1, 2]},"score":9007199254740993,"a.b":1}`},
		{`{}`, `{"addr":{"geo":[1, 2]},"score":9007199254740993,"a.b":1}`},
	} {
		write(t, to, change("a", int64(version+1), step.body))
		equal(t, "after "+step.body, server.fields(to), step.want)
	}
	equal(t, "condition", server.items[0].meta.Raw, `{"_index":"orders","_id":"a","if_seq_no":4,"if_primary_term":2}`)
}

func TestMergeNeverMovesADocumentBack(t *testing.T) {
	server := holding("")
	to := connect(t, server, "mode: merge")
	for _, r := range []record.Record{change("a", 1<<62+2, `{"n":2}`), change("a", 1<<62+1, `{"n":1}`), change("a", 1<<62, "")} {
		write(t, to, r)
		equal(t, "fields", server.fields(to), `{"n":2}`)
	}
	equal(t, "first action", server.items[0].action, "create")
	write(t, to, change("a", 1<<62+3, ""))
	equal(t, "after a later delete", server.source, "")
}

func TestNamespacesShareAMergedDocument(t *testing.T) {
	server := holding("")
	to := connect(t, server, "mode: merge\nid: '{sku}'")
	stock, stockDelete := change("a", 1, `{"sku":"a","stock":3}`), change("a", 7, "")
	stock.Namespace, stockDelete.Namespace = "shop.stock", "shop.stock"
	write(t, to, change("a", 5, `{"sku":"a","name":"n"}`))
	write(t, to, stock)
	equal(t, "both", server.fields(to), `{"sku":"a","stock":3,"name":"n"}`)
	for range 2 {
		write(t, to, stockDelete)
		equal(t, "one", server.fields(to), `{"sku":"a","name":"n"}`)
	}
	write(t, to, change("a", 8, ""))
	equal(t, "none", server.source, "")
}

func TestAMergeThatLostARaceIsRetried(t *testing.T) {
	server := holding(`{"score":1}`)
	server.verdict = func(bulkItem) string { return refusedAs(409, "version_conflict_engine_exception", "") }
	equal(t, "verdicts", verdicts(write(t, connect(t, server, "mode: merge"), change("a", 1, "{}"))), "0:retry")
}

func TestAnUnreadableDocumentIsNotOverwritten(t *testing.T) {
	server := &fakeServer{intercept: answer("/_mget", 200, `{"docs":[{"error":{"type":"no_shard_available_action_exception"}}]}`)}
	equal(t, "verdicts", verdicts(write(t, connect(t, server, "mode: merge"), change("a", 1, "{}"))), "0:retry")
	equal(t, "writes", len(server.items), 0)
}

func TestPatchesRecordEachDifferenceOnce(t *testing.T) {
	for _, mode := range []string{"replace", "merge"} {
		server := holding("")
		to := connect(t, server, "patches: true\npatches_field: my.log\nmode: "+mode)
		write(t, to, change("a", 1, `{"n":9007199254740992,"old":true}`))
		write(t, to, change("a", 2, `{"n":9007199254740993}`))
		write(t, to, change("a", 2, `{"n":9007199254740993}`))
		equal(t, mode, gjson.Get(server.source, `my\.log`).Raw,
			`[{"v":1,"ts":1700000000,"p":"{\"n\":9007199254740992,\"old\":true}"},{"v":2,"ts":1700000000,"p":"{\"n\":9007199254740993,\"old\":null}"}]`)
	}
}
