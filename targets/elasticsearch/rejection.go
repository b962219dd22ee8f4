package elasticsearch

import (
	"bytes"
	"context"
	"encoding/json"
	"strings"

	"github.com/elastic/go-elasticsearch/v8/esapi"

	"github.com/datastream-director/datastream/plugins/sdk"
	"github.com/datastream-director/datastream/plugins/settings"
)

// forbiddenInIndex are the characters that no index's name may hold.
const forbiddenInIndex = `\/*?"<>| ,#:`

// rejection is an entry of the rejection index, with the fields of the Couchbase connector's.
type rejection struct {
	Index  string `json:"index"`
	Type   string `json:"type"`
	Action string `json:"action"`
	Error  string `json:"error"`
}

func (s *Settings) checkRejectionIndex(problems *settings.Problems) {
	switch name := s.RejectionIndex; {
	case name == "":
	case name != strings.ToLower(name) || strings.ContainsAny(name, forbiddenInIndex+"{}") || strings.ContainsAny(name[:1], "_-+.") || len(name) > maxIndexBytes:
		problems.Add("rejection_index", "%q is not a plain name for an index; use lower-case letters, digits and dashes, as in director-rejects", name)
	case name == s.Index:
		problems.Add("rejection_index", "rejection_index is the same as index, so an entry would replace its document; name another")
	}
}

// logRejections notes the rejected records in the rejection index. The dead letters are what keeps them, so a
// failure here is reported and holds nothing up.
func (b *batch) logRejections(ctx context.Context, failures []sdk.Failure) {
	var body []byte
	entries := 0
	for _, f := range failures {
		if r := &b.records[f.Index]; f.Rejected && b.RejectionIndex != "" {
			entry := rejection{Index: r.Container, Type: "_doc", Action: "INDEX", Error: f.Reason}
			if b.removes(r) {
				entry.Action = "DELETE"
			}
			text, _ := json.Marshal(entry) // it holds only text
			body = appendAction(body, &operation{action: actionIndex, index: b.RejectionIndex, id: r.ID})
			body, entries = append(append(body, text...), '\n'), entries+1
		}
	}
	if entries == 0 {
		return
	}
	reply, err := b.client.ask(ctx, esapi.BulkRequest{Body: bytes.NewReader(body)})
	if err == nil {
		entries, err = refusedOf(outcomesOf(reply.Get("items")))
	}
	if err != nil {
		b.env.Counter("unlogged_rejections").Add(uint64(entries))
		b.env.Log.Warn("rejection_index cannot be written, so some rejections are only in the dead letters", "error", err)
	}
}

// refusedOf counts the items that failed, and returns the fault of the last.
func refusedOf(outcomes []outcome) (count int, err error) {
	for _, o := range outcomes {
		if o.fault.Exists() {
			count, err = count+1, refusalOf(o.status, o.fault)
		}
	}
	return count, err
}
