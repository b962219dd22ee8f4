package mongodb

import (
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/datastream-director/datastream/plugins/rawbson"
	"github.com/datastream-director/datastream/plugins/record"
)

// The fields that describe a change in a history.
const (
	changeTimeField      = "@timestamp"
	changeIDField        = "_source_id"
	changeOpField        = "_source_op"
	changeNamespaceField = "_source_namespace"
	changeVersionField   = "_source_version"
)

// encodeChange makes the entry of a history. Its id leaves out the body where the version tells changes apart,
// since a replay may look up a later body. A copy is the reverse: repeated, it has the same body and a new version.
func (b *batch) encodeChange(w *write, r *record.Record, body []byte) {
	identity, version := append([]byte{byte(r.Op)}, r.Key...), r.Version
	if r.Op == record.Copy || version == 0 {
		identity, version = append(identity, body...), 0
	}
	start := b.begin(record.AppendHashKey(nil, r.Namespace, version, identity).Value())
	doc := b.documents
	for name, value := range fields(body) {
		switch name := string(name); name {
		case idField:
		case changeTimeField, changeIDField, changeOpField, changeNamespaceField, changeVersionField:
			doc = appendElement(doc, freeName(body, name), value)
		default:
			doc = appendElement(doc, name, value)
		}
	}
	doc = bsoncore.AppendDateTimeElement(doc, changeTimeField, r.Time)
	if len(r.Key) > 0 {
		doc = appendElement(doc, changeIDField, r.Key.Value())
	}
	doc = bsoncore.AppendStringElement(doc, changeOpField, r.Op.String())
	doc = bsoncore.AppendStringElement(doc, changeNamespaceField, r.Namespace)
	b.documents = bsoncore.AppendInt64Element(doc, changeVersionField, r.Version)

	// Updates to which a source gives one version share an id, and the last should stay.
	if w.action, w.hashedID, w.doc = insert, true, b.finish(start); r.Op == record.Update {
		w.action = replace
	}
}

// freeName puts underscores after a name until the document has no such field.
func freeName(doc []byte, name string) string {
	for taken := true; taken; {
		name += "_"
		_, taken = rawbson.Lookup(doc, name)
	}
	return name
}
