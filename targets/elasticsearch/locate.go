package elasticsearch

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"slices"

	"github.com/elastic/go-elasticsearch/v8/esapi"
	"github.com/tidwall/gjson"

	"github.com/datastream-director/datastream/plugins/sdk"
)

// A stored is a document as the server holds it.
type stored struct {
	index, routing              string
	version, seqNo, primaryTerm int64
	source                      gjson.Result
}

// A probe asks one index for the document of one operation.
type probe struct {
	operation int
	index     string
	routing   []byte
}

// probesPerRequest keeps a request of the longest ids under a megabyte.
const probesPerRequest = 1000

func (b *batch) needsSource(op *operation) bool {
	return b.Mode == modeMerge || op.compared || b.Patches && op.action != actionDelete && !op.wanted
}

func isRoutedDelete(op *operation) bool { return op.action == actionDelete && len(op.routing) > 0 }

// find reads the documents that operations depend on, if there are any. It sees every write at once, without a refresh.
func (b *batch) find(ctx context.Context) (copies map[int][]*stored, unread map[int]bool, err error) {
	var probes []probe
	for i := range b.operations {
		op := &b.operations[i]
		for _, m := range op.members {
			p := probe{i, m.index, op.routing}
			if m.routing != "" {
				p.routing = []byte(m.routing)
			}
			probes = append(probes, p)
		}
		if op.members == nil && (op.wanted || b.needsSource(op) || isRoutedDelete(op)) {
			probes = append(probes, probe{i, op.index, op.routing})
		}
	}
	if probes == nil {
		return nil, nil, nil
	}
	copies, unread = map[int][]*stored{}, map[int]bool{}
	for page := range slices.Chunk(probes, probesPerRequest) {
		if err := b.read(ctx, page, copies, unread); err != nil {
			return nil, nil, err
		}
	}
	return copies, unread, nil
}

// locate aims each operation at the index that holds its document.
func (b *batch) locate(ctx context.Context) error {
	copies, unread, err := b.find(ctx)
	if copies == nil {
		return err
	}
	var aimed []operation
	for i, op := range b.operations {
		if !unread[i] {
			aimed = b.aim(aimed, op, copies[i])
		}
	}
	// When a document's routing changes, its old and new address can share a shard, where they are one document.
	slices.SortStableFunc(aimed, func(x, y operation) int { return order(x) - order(y) })
	b.operations = append(b.operations[:0], aimed...)
	return nil
}

func order(op operation) int {
	if op.action == actionDelete {
		return 0
	}
	return 1
}

// aim appends what an operation becomes, given the copies of its document. The newest is changed where it is, and
// any other is removed.
func (b *batch) aim(aimed []operation, op operation, copies []*stored) []operation {
	// A write whose sender has died may still be waiting in the server. Only a delete's tombstone can refuse it.
	leavesTombstone := len(copies) == 0 && op.members == nil && b.Mode != modeMerge
	if isRoutedDelete(&op) {
		copies = slices.DeleteFunc(copies, func(c *stored) bool { return c.routing != "" && c.routing != string(op.routing) })
	}
	for _, c := range copies {
		if op.stored == nil || c.version >= op.stored.version {
			op.stored = c
		}
	}
	if op.stored == nil && op.action == actionDelete && !leavesTombstone {
		return aimed
	}
	for _, c := range copies {
		if c != op.stored {
			aimed = append(aimed, operation{
				record: op.record, action: actionDelete, index: c.index, id: op.id, routing: []byte(c.routing), stored: c, conditional: true,
			})
		}
	}
	if op.stored != nil && op.members != nil {
		if op.index = op.stored.index; len(op.routing) == 0 {
			op.routing = []byte(op.stored.routing)
		}
	}
	return append(aimed, op)
}

func (b *batch) get(ctx context.Context, body []byte) (gjson.Result, error) {
	if b.Mode == modeMerge || b.Patches {
		return b.getWithVectors(ctx, body)
	}
	return b.client.ask(ctx, esapi.MgetRequest{Body: bytes.NewReader(body)})
}

func (b *batch) read(ctx context.Context, probes []probe, copies map[int][]*stored, unread map[int]bool) error {
	body := []byte(`{"docs":[`)
	for _, p := range probes {
		op := &b.operations[p.operation]
		if body = appendAddress(body, p.index, op.id, p.routing); !b.needsSource(op) { // a true would override the request's parameters
			body = append(body, `,"_source":false`...)
		}
		body = append(body, "},"...)
	}
	reply, err := b.get(ctx, append(body[:len(body)-1], "]}"...))
	if err != nil {
		return fmt.Errorf("read documents before changing them: %w", err)
	}
	docs := reply.Get("docs").Array()
	if len(docs) != len(probes) {
		return errStranger
	}
	for i, doc := range docs {
		n := probes[i].operation
		if fault := doc.Get("error"); fault.Exists() {
			// With a missing routing or a bad name, the write gets the verdict.
			refused := refusalOf(http.StatusServiceUnavailable, fault)
			if !slices.Contains([]string{indexNotFound, "routing_missing_exception", invalidIndexName}, refused.kind) {
				unread[n] = true
				b.retry(b.operations[n].record, fmt.Sprintf("the document cannot be read from %s (%s: %s); check that the index is open and healthy, and that the user may read it",
					probes[i].index, refused.kind, refused.reason))
			}
			continue
		}
		if !doc.Get("found").Bool() {
			continue
		}
		c := &stored{
			index: doc.Get("_index").Str, routing: doc.Get("_routing").Str, source: doc.Get("_source"),
			version: doc.Get("_version").Int(), seqNo: doc.Get("_seq_no").Int(), primaryTerm: doc.Get("_primary_term").Int(),
		}
		if b.needsSource(&b.operations[n]) && !c.source.IsObject() {
			return sdk.Fatalf("%s does not keep _source, which merge mode and patches read; use an index that does, or mode: replace without patches", c.index)
		}
		copies[n] = append(copies[n], c)
	}
	return nil
}
