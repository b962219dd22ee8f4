package elasticsearch

import (
	"net/http"
	"strings"
	"testing"

	"github.com/datastream-director/datastream/plugins/sdk"
)

func TestAServerThatCannotCloneHoldsTheSwap(t *testing.T) {
	const suffix = "-rebuilt-20270104135712-ab12"
	var block string
	server := &fakeServer{intercept: func(w http.ResponseWriter, r *http.Request, body string) bool {
		if strings.Contains(body, "index.blocks.write") && r.URL.Path == "/orders/_settings" {
			block = body
		}
		return answer("/_clone/"+keptName("orders", suffix), 410, "{"+refusedAs(410, "api_not_available_exception", "not in serverless mode")+"}")(w, r, body) ||
			answer("/orders/_alias", 200, `{"orders":{"aliases":{}}}`)(w, r, body) ||
			answer("/_refresh", 200, `{"_shards":{}}`)(w, r, body) || answer("/_count", 200, `{"_shards":{}}`)(w, r, body)
	}}
	_, err := connect(t, server, "").Swap(t.Context(), suffix, []string{"orders"}, false)
	mentions(t, err, "a serverless project does not offer this")
	equal(t, "fatal", sdk.IsFatal(err), true)
	equal(t, "the last block", block, `{"index.blocks.write":null}`)
}
