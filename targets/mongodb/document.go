package mongodb

import (
	"bytes"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strconv"

	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/datastream-director/datastream/plugins/rawbson"
	"github.com/datastream-director/datastream/plugins/record"
)

const (
	idField          = "_id"
	maxDocumentBytes = 16 << 20
)

// encode fills in the write for a record, or says why it can never be stored.
func (t *target) encode(b *batch, w *write, r *record.Record) error {
	body, err := b.bodyOf(r)
	if err != nil {
		return err
	}
	switch {
	case r.Op != record.Append && t.settings.Mode == modeHistory:
		b.encodeChange(w, r, body)
	case r.Op == record.Drop:
		return errors.New("a drop has no document to write; set drops to ignore")
	case r.Op == record.Delete && t.settings.Mode == modeMerge:
		w.action, w.namespace, w.id = unmerge, r.Namespace, t.idOf(b, r)
	case r.Op == record.Delete:
		w.action, w.id = remove, t.idOf(b, r)
	case r.Op == record.Append && t.settings.ID == "":
		own, ok := rawbson.Lookup(body, idField)
		if !ok {
			own, w.hashedID = r.Key.Value(), true
		}
		w.action, w.doc = insert, b.withID(own, body, r.Format)
	case t.settings.Mode == modeMerge:
		if err := checkMergeable(body); err != nil {
			return err
		}
		start := b.begin(t.idOf(b, r))
		b.documents = appendFields(b.documents, body, idField, ledgerField)
		w.action, w.namespace, w.doc = merge, r.Namespace, b.finish(start)
	case r.Op == record.Update || needsLiteral(body):
		w.action, w.update, w.doc = replace, r.Op == record.Update, b.withID(t.idOf(b, r), body, r.Format)
	default:
		w.action, w.doc = create, b.withID(t.idOf(b, r), body, r.Format)
	}
	if w.doc != nil {
		_, w.id, _, _ = rawbson.Next(rawbson.Elements(w.doc))
	}
	if len(w.doc) > maxDocumentBytes {
		return fmt.Errorf("the document has %d bytes, and MongoDB stores at most 16 MiB; remove or cut fields in a pipeline", len(w.doc))
	}
	return checkID(w.id)
}

// bodyOf returns a record's document as BSON. One that came as JSON is valid until the next call.
func (b *batch) bodyOf(r *record.Record) (body []byte, err error) {
	switch {
	case !r.Op.HasBody():
		return nil, nil
	case r.Format == record.JSON:
		b.converted, err = appendBSON(b.converted[:0], r.Body)
		return b.converted, err
	}
	rest := rawbson.Elements(r.Body)
	for ok := true; ok; {
		_, _, rest, ok = rawbson.Next(rest)
	}
	if len(rest) > 0 || rawbson.Size(rawbson.Document, r.Body) != len(r.Body) {
		return nil, errors.New("the record is not valid BSON; correct the input that sent it")
	}
	return r.Body, nil
}

// idOf returns the _id of a mirrored document.
func (t *target) idOf(b *batch, r *record.Record) rawbson.Value {
	switch {
	case t.settings.ID == "":
		return r.Key.Value()
	case len(r.Routing) > 0: // see Scan
		return record.Key(r.Routing).Value()
	}
	start := len(b.documents)
	b.documents = rawbson.AppendString(b.documents, r.ID)
	return rawbson.Value{Type: rawbson.String, Data: b.documents[start:]}
}

// checkID refuses the ids that the server refuses. In a query they would be read as patterns or operators.
func checkID(id rawbson.Value) error {
	usable := id.Type != rawbson.Array && id.Type != rawbson.Regex && id.Type != rawbson.Undefined
	if id.Type == rawbson.Document {
		first, _, _, _ := rawbson.Next(rawbson.Elements(id.Data))
		_, isReference := rawbson.Lookup(id.Data, "$id")
		usable = !bytes.HasPrefix(first, []byte("$")) || isReference && string(first) == "$ref"
	}
	if !usable {
		return errors.New("_id is an array, a regular expression, undefined or an object with a $ key, which MongoDB refuses; rename the field in a pipeline")
	}
	return nil
}

// withID returns the document with that _id as its first field. BSON that is already so is left untouched.
func (b *batch) withID(id rawbson.Value, body []byte, format record.Format) []byte {
	name, first, _, _ := rawbson.Next(rawbson.Elements(body))
	if format == record.BSON && string(name) == idField && identical(first, id) {
		return body
	}
	start := b.begin(id)
	b.documents = appendFields(b.documents, body, idField)
	return b.finish(start)
}

func (b *batch) begin(id rawbson.Value) (start int32) {
	start, b.documents = bsoncore.AppendDocumentStart(b.documents)
	b.documents = appendElement(b.documents, idField, id)
	return start
}

func (b *batch) finish(start int32) []byte {
	b.documents = endDocument(b.documents, start)
	return slices.Clip(b.documents[start:])
}

func endDocument(dst []byte, start int32) []byte {
	dst = append(dst, 0)
	return bsoncore.UpdateLength(dst, start, int32(len(dst))-start)
}

func appendElement(dst []byte, name string, v rawbson.Value) []byte {
	return append(bsoncore.AppendHeader(dst, bsoncore.Type(v.Type), name), v.Data...)
}

func appendItemHeader(dst []byte, kind rawbson.Type, index int) []byte {
	return append(strconv.AppendInt(append(dst, byte(kind)), int64(index), 10), 0)
}

// appendFields appends the elements of a document, but for the named ones.
func appendFields(dst, doc []byte, except ...string) []byte {
	for elements := rawbson.Elements(doc); ; {
		name, _, rest, ok := rawbson.Next(elements)
		if !ok {
			return dst
		}
		if !slices.ContainsFunc(except, func(other string) bool { return other == string(name) }) {
			dst = append(dst, elements[:len(elements)-len(rest)]...)
		}
		elements = rest
	}
}

func fields(doc []byte) iter.Seq2[[]byte, rawbson.Value] {
	return func(yield func([]byte, rawbson.Value) bool) {
		name, value, rest, ok := rawbson.Next(rawbson.Elements(doc))
		for ok && yield(name, value) {
			name, value, rest, ok = rawbson.Next(rest)
		}
	}
}

func identical(a, b rawbson.Value) bool { return a.Type == b.Type && bytes.Equal(a.Data, b.Data) }
