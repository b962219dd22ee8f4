package elasticsearch

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"

	"github.com/elastic/go-elasticsearch/v8/esapi"

	"github.com/datastream-director/datastream/plugins/rawbson"
	"github.com/datastream-director/datastream/plugins/settings"
)

// encode writes the operations into the body, and leaves out those that have nothing to do or cannot be written.
func (b *batch) encode() {
	b.body = b.body[:0]
	kept := 0
	for i := range b.operations {
		op := &b.operations[i]
		body, err := b.appendOperation(b.body, op)
		if err != nil {
			b.reject(op.record, fmt.Sprintf("the body cannot be written as JSON (%v); correct it at the source", err))
		} else if len(body) > len(b.body) {
			op.start, op.end, b.body = len(b.body), len(body), body
			b.operations[kept] = *op
			kept++
		}
	}
	b.operations = b.operations[:kept]
}

func (b *batch) appendOperation(dst []byte, op *operation) ([]byte, error) {
	r := &b.records[op.record]
	switch {
	case op.action == actionDelete && (b.Mode != modeMerge || !b.removes(r)):
		return appendAction(dst, op), nil
	case b.Mode == modeMerge || b.Patches:
		return b.appendRevision(dst, op)
	}
	dst, err := b.appendDocument(appendAction(dst, op), r)
	return append(dst, '\n'), err
}

func appendAction(dst []byte, op *operation) []byte {
	dst = append(append(append(dst, `{"`...), op.action...), `":`...)
	dst = appendAddress(dst, op.index, op.id, op.routing)
	if op.pipeline != "" && op.action != actionDelete {
		dst = rawbson.AppendQuoted(append(dst, `,"pipeline":`...), []byte(op.pipeline))
	}
	switch {
	case op.conditional && op.stored != nil:
		dst = strconv.AppendInt(append(dst, `,"if_seq_no":`...), op.stored.seqNo, 10)
		dst = strconv.AppendInt(append(dst, `,"if_primary_term":`...), op.stored.primaryTerm, 10)
	case !op.conditional && op.version > 0:
		dst = strconv.AppendInt(append(dst, `,"version":`...), op.version, 10)
		dst = append(dst, `,"version_type":"external_gte"`...)
	}
	return append(dst, "}}\n"...)
}

// appendAddress leaves its object open.
func appendAddress(dst []byte, index string, id, routing []byte) []byte {
	dst = rawbson.AppendQuoted(append(dst, `{"_index":`...), []byte(index))
	dst = rawbson.AppendQuoted(append(dst, `,"_id":`...), id)
	if len(routing) > 0 {
		dst = rawbson.AppendQuoted(append(dst, `,"routing":`...), routing)
	}
	return dst
}

// replyFields leaves out the index where there is just one, which is nearly half of each item.
func (b *batch) replyFields() []string {
	fields := []string{"errors", "items.*._id", "items.*.status", "items.*.error", "items.*.failure_store"}
	if len(b.containers) == 1 && len(b.containers[b.records[0].Container].members) <= 1 {
		return fields
	}
	return append(fields, "items.*._index")
}

// send delivers operations in order, in as many requests as the server's size limit demands.
func (b *batch) send(ctx context.Context, operations []operation) error {
	for len(operations) > 0 {
		n := len(operations)
		if limit := int(b.requestLimit.Load()); limit > 0 {
			start := operations[0].start
			if over := slices.IndexFunc(operations, func(op operation) bool { return op.end-start > limit }); over >= 0 {
				n = max(over, 1)
			}
		}
		body := b.body[operations[0].start:operations[n-1].end]
		err := b.client.send(ctx, esapi.BulkRequest{
			Body: bytes.NewReader(body), Pipeline: b.IngestPipeline,
			FilterPath: b.replyFields(),
		}, &b.reply)
		refused, _ := errors.AsType[*refusal](err)
		switch {
		case err == nil:
			err = b.judge(ctx, operations[:n])
		case refused == nil || refused.status != http.StatusRequestEntityTooLarge:
			b.body = nil // net/http may still be reading it
		case n > 1:
			b.requestLimit.Store(int64(len(body) / 2))
			b.body = bytes.Clone(b.body)
			continue
		default:
			b.reject(operations[0].record, fmt.Sprintf("for this document alone, of %s, %v", settings.Size(len(body)), refused))
			b.body, err = bytes.Clone(b.body), nil
		}
		if err != nil {
			return err
		}
		operations = operations[n:]
	}
	return nil
}
