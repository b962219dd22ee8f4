package mongodb

import (
	"context"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/datastream-director/datastream/plugins/mongoconn"
	"github.com/datastream-director/datastream/plugins/rawbson"
)

// insertTogether sends the inserts of several collections with bulkWrite, which MongoDB has from 8.0. That saves a
// round trip and a wait for durability per collection. What the server turns down as a whole stays pending, for
// each collection's own command; so time series, which cannot take a repeat, never come this way.
func (t *target) insertTogether(ctx context.Context, groups []*group) {
	if len(groups) < 2 || t.server.noBulkWrite.Load() {
		return
	}
	var writes []*write
	for _, g := range groups {
		if g.timeField == "" {
			writes = append(writes, g.awaiting(insert, create)...)
		}
	}
	for chunk := range chunks(writes) {
		reply, err := t.server.write(ctx, "admin", func(dst []byte) []byte { return appendBulkWrite(dst, chunk) })
		switch {
		case err == nil:
			t.readBulkReply(reply, chunk)
		case wasAnswered(err):
			t.server.noBulkWrite.Store(isUnsupported(err) && !mongoconn.HasCode(err, codeUnauthorized))
			return
		default:
			for _, g := range groups {
				g.postpone(g.having(pending), "write to", err)
			}
			return
		}
	}
}

func appendBulkWrite(dst []byte, writes []*write) []byte {
	dst = bsoncore.AppendBooleanElement(bsoncore.AppendInt32Element(dst, "bulkWrite", 1), "errorsOnly", true)
	var groups []*group
	list, dst := bsoncore.AppendArrayElementStart(dst, "ops")
	for i, w := range writes {
		if i == 0 || w.group != writes[i-1].group {
			groups = append(groups, w.group)
		}
		var op int32
		op, dst = bsoncore.AppendDocumentStart(appendItemHeader(dst, rawbson.Document, i))
		dst = bsoncore.AppendInt32Element(dst, "insert", int32(len(groups)-1))
		dst = endDocument(bsoncore.AppendDocumentElement(dst, "document", w.doc), op)
	}
	list, dst = bsoncore.AppendArrayElementStart(endDocument(dst, list), "nsInfo")
	for i, g := range groups {
		var info int32
		info, dst = bsoncore.AppendDocumentStart(appendItemHeader(dst, rawbson.Document, i))
		dst = endDocument(bsoncore.AppendStringElement(dst, "ns", g.String()), info)
	}
	return endDocument(dst, list)
}

// readBulkReply leaves the writes pending unless the reply accounts for them all.
func (t *target) readBulkReply(raw bson.Raw, writes []*write) {
	var reply struct {
		Inserted int `bson:"nInserted"`
		Cursor   struct {
			Errors []writeError `bson:"firstBatch"`
		} `bson:"cursor"`
	}
	err := bson.Unmarshal(raw, &reply)
	if err == nil {
		err = t.judge(writes, reply.Inserted, reply.Cursor.Errors)
	}
	if err != nil {
		t.server.log.Debug("repeating a bulk write by collection", "error", err)
	}
}
