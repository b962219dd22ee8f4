package elasticsearch

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/datastream-director/datastream/plugins/record"
)

func TestAMergeKeepsAnotherSystemsVectors(t *testing.T) {
	server := holding("")
	plain := server.intercept
	server.intercept = func(w http.ResponseWriter, r *http.Request, body string) bool { // as Elasticsearch 9.2 does
		server.source = `{"score":1}`
		if r.URL.Query().Get("_source_exclude_vectors") == "false" && !gjson.Get(body, "docs.0._source").Exists() {
			server.source = `{"score":1,"embedding":[0.5],"_inference_fields":{"text":{}}}`
		}
		return plain(w, r, body)
	}
	write(t, connect(t, server, "mode: merge"), change("a", 1, `{"text":"new"}`))
	written, _, _ := strings.Cut(server.items[0].document, `,"_director"`)
	equal(t, "document", written, `{"text":"new","score":1,"embedding":[0.5]`)
}

func TestAServerThatAlwaysSendsVectorsIsNotAskedAgain(t *testing.T) {
	server, refusals := holding(`{"embedding":[0.5]}`), 0
	plain := server.intercept
	server.intercept = func(w http.ResponseWriter, r *http.Request, body string) bool {
		if !r.URL.Query().Has("_source_exclude_vectors") {
			return plain(w, r, body)
		}
		refusals++
		return answer("", 400, "{"+refusedAs(400, "illegal_argument_exception", "request [/_mget] contains unrecognized parameter: [_source_exclude_vectors]")+"}")(w, r, body)
	}
	to := connect(t, server, "mode: merge")
	write(t, to, change("a", 1, `{"n":1}`))
	write(t, to, change("a", 2, `{"n":2}`))
	equal(t, "fields", server.fields(to), `{"n":2,"embedding":[0.5]}`)
	equal(t, "refusals", refusals, 1)
}

func TestWhatTheServerMakesAnewIsNoDifference(t *testing.T) {
	const (
		sent    = `{"n":1,"v":[0.123456789],"parts":[{"text":"a","v":[0.1]}],"parts.v":[0.2]}`
		vectors = `"mappings":{"properties":{"v":{"type":"dense_vector"},"parts":{"type":"nested","properties":{"v":{"type":"knn_vector"}}}}}`
	)
	for name, c := range map[string]struct{ index, held, fields, caveat string }{
		"vectors left out":       {vectors, `{"n":1,"parts":[{"text":"a"}]}`, "", "parts.v and v went unchecked"},
		"vectors rounded":        {vectors, `{"n":1,"v":[0.12345679],"parts":[{"text":"a","v":[0.1]}]}`, "", "went unchecked"},
		"stale beside a vector":  {vectors, `{"n":1,"parts":[{"text":"b"}]}`, "parts", "went unchecked"},
		"logsdb":                 {`"settings":{"index":{"mode":"logsdb"}}`, `{}`, "", "does not keep _source"},
		"derived source":         {`"settings":{"index":{"derived_source":{"enabled":"true"}}}`, `{}`, "", "does not keep _source"},
		"logsdb with its source": {`"settings":{"index":{"mode":"logsdb","mapping":{"source":{"mode":"STORED"}}}}`, `{"n":1}`, "v parts parts.v", ""},
	} {
		t.Run(name, func(t *testing.T) {
			server := holding(c.held)
			plain := server.intercept
			server.intercept = func(w http.ResponseWriter, r *http.Request, body string) bool {
				return answer("/orders", 200, `{"orders":{`+c.index+"}}")(w, r, body) || plain(w, r, body)
			}
			found, err := connect(t, server, "").Compare(t.Context(), []record.Record{change("a", 1, sent)})
			equal(t, "error", err, nil)
			var fields []string
			for _, d := range found.Differences {
				fields = append(fields, d.Fields...)
			}
			equal(t, "fields", strings.Join(fields, " "), c.fields)
			equal(t, fmt.Sprint("caveat in ", found.Caveats), strings.Contains(fmt.Sprint(found.Caveats), c.caveat), true)
		})
	}
}
