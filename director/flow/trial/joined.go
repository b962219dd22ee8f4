package trial

import (
	"context"
	"encoding/json"

	"github.com/datastream-director/datastream/director/flow/lookup"
	"github.com/datastream-director/datastream/director/host"
	"github.com/datastream-director/datastream/pipelines/document"
	"github.com/datastream-director/datastream/pipelines/join"
	pb "github.com/datastream-director/datastream/plugins/proto"
	"github.com/datastream-director/datastream/plugins/record"
)

// askGiven answers lookups from documents that a test gives, by namespace. The finder picks those that match.
func askGiven(joined map[string][]json.RawMessage) lookup.Asker {
	return func(_ context.Context, q *pb.QueryRequest, visit func([]record.Record) error) error {
		if q.Native != nil {
			return host.Refusal("only a server can answer this query; a test answers lookups and findId, from its joined documents")
		}
		page := make([]record.Record, len(joined[q.Namespace]))
		for i, body := range joined[q.Namespace] {
			key := document.FromJSON([]byte(body)).Field(join.KeyField)
			if !key.Exists() {
				key = document.Int(int64(i + 1))
			}
			page[i].Body = body
			page[i].Key, _ = key.AppendTyped(nil) // a key that has no BSON form sorts first
		}
		return visit(page)
	}
}
