package mongodb

import (
	"bytes"
	"context"
	"fmt"
	"iter"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/datastream-director/datastream/plugins/rawbson"
)

// writeCommand is the name of a command that writes to one collection.
type writeCommand string

const (
	insertCommand writeCommand = "insert"
	updateCommand writeCommand = "update"
	deleteCommand writeCommand = "delete"
)

// chunks cuts writes into runs for one command each. The driver copies a command several times, so runs stay well
// below the server's limit. That is a little more than a document, so the largest fits alone.
func chunks(writes []*write) iter.Seq[[]*write] {
	// The overhead covers a statement's own fields, and keeps a run below the server's 100,000 writes.
	const commandBytes, overhead = 4 << 20, 100
	return func(yield func([]*write) bool) {
		start, size := 0, 0
		for i, w := range writes {
			n := max(len(w.doc), len(w.patch)) + len(w.id.Data) + overhead
			if size += n; size > commandBytes && i > start {
				if !yield(writes[start:i]) {
					return
				}
				start, size = i, n
			}
		}
		if start < len(writes) {
			yield(writes[start:])
		}
	}
}

// run sends writes to one collection and gives each a new state. A document that fails its whole command is found by
// halving.
func (t *target) run(ctx context.Context, g *group, c writeCommand, writes []*write) {
	for chunk := range chunks(writes) {
		reply, err := t.server.write(ctx, g.database, func(dst []byte) []byte { return appendCommand(dst, g, c, chunk) })
		if err == nil {
			err = t.readReply(reply, c, chunk)
		}
		switch {
		case err == nil:
		case !blamesADocument(err):
			g.postpone(chunk, "write to", err)
		case len(chunk) == 1:
			chunk[0].end(rejected, refusal(err))
		default:
			if g.timeField != "" && c == insertCommand { // the documents before the bad one may be stored
				t.skipStoredMeasurements(ctx, g, chunk)
				chunk = filter(chunk, func(w *write) bool { return w.state == pending })
			}
			t.run(ctx, g, c, chunk[:len(chunk)/2])
			t.run(ctx, g, c, chunk[len(chunk)/2:])
		}
	}
}

func (t *target) readReply(raw bson.Raw, c writeCommand, writes []*write) error {
	var reply struct {
		Written int          `bson:"n"`
		Errors  []writeError `bson:"writeErrors"`
	}
	if err := bson.Unmarshal(raw, &reply); err != nil {
		return err
	}
	if c == deleteCommand { // finding nothing to delete is success
		reply.Written = len(writes) - len(reply.Errors)
	}
	return t.judge(writes, reply.Written, reply.Errors)
}

// judge gives each write of a command its state. After an error none has changed.
func (t *target) judge(writes []*write, written int, errs []writeError) error {
	for i := range errs {
		e := &errs[i]
		if e.Index = max(e.Index, e.BulkIndex); isOutage(e.Code) || e.Index >= len(writes) {
			return e
		}
	}
	if accounted := written + len(errs); accounted != len(writes) {
		return fmt.Errorf("the server accounted for %d of %d documents", accounted, len(writes))
	}
	for i := range errs {
		e, w := &errs[i], writes[errs[i].Index]
		switch {
		case e.Code == codeDuplicateKey && w.action == insert && w.hashedID && e.isDuplicateID():
			w.state = stored
			t.alreadyStored.Add(1)
		case e.Code == codeDuplicateKey && (w.action == insert || w.action == create):
			w.end(duplicate, refusal(e))
		case isPermanent(e.Code):
			w.end(rejected, refusal(e))
		default:
			w.end(refused, refusal(e))
		}
	}
	for _, w := range writes {
		if w.state == pending {
			w.state = stored
		}
	}
	return nil
}

func appendCommand(dst []byte, g *group, c writeCommand, writes []*write) []byte {
	listName := "documents"
	if c != insertCommand {
		listName = string(c) + "s"
	}
	list, dst := bsoncore.AppendArrayElementStart(bsoncore.AppendStringElement(dst, string(c), g.name), listName)
	for i, w := range writes {
		dst = appendItemHeader(dst, rawbson.Document, i)
		switch c {
		case insertCommand:
			dst = append(dst, w.doc...)
		case updateCommand:
			dst = appendUpdate(dst, w)
		case deleteCommand:
			dst = appendDelete(dst, w, g.timeField != "")
		}
	}
	return endDocument(dst, list)
}

func appendDelete(dst []byte, w *write, timeSeries bool) []byte {
	limit := int32(1)
	if timeSeries { // an _id is not unique there
		limit = 0
	}
	start, dst := bsoncore.AppendDocumentStart(dst)
	return endDocument(bsoncore.AppendInt32Element(appendQuery(dst, w.id), "limit", limit), start)
}

func appendQuery(dst []byte, id rawbson.Value) []byte {
	start, dst := bsoncore.AppendDocumentElementStart(dst, "q")
	return endDocument(appendElement(dst, idField, id), start)
}

func appendUpdate(dst []byte, w *write) []byte {
	start, dst := bsoncore.AppendDocumentStart(dst)
	dst = bsoncore.AppendBooleanElement(appendQuery(dst, w.id), "upsert", w.action != unmerge)
	switch {
	case w.action != replace:
		dst = bsoncore.AppendDocumentElement(dst, "u", w.patch)
	case needsLiteral(w.doc):
		literal := bsoncore.NewDocumentBuilder().AppendDocument("$literal", w.doc).Build()
		stage := bsoncore.NewDocumentBuilder().AppendDocument("$replaceWith", literal).Build()
		dst = bsoncore.AppendArrayElement(dst, "u", bsoncore.NewArrayBuilder().AppendDocument(stage).Build())
	default:
		dst = bsoncore.AppendDocumentElement(dst, "u", w.doc)
	}
	return endDocument(dst, start)
}

// needsLiteral reports whether a document has, at its top level, a $ name, which a replacement may not have, or an
// empty timestamp, which the server would fill in.
func needsLiteral(doc []byte) bool {
	for name, value := range fields(doc) {
		if bytes.HasPrefix(name, []byte("$")) || value.Type == rawbson.Timestamp && value.Int() == 0 {
			return true
		}
	}
	return false
}
