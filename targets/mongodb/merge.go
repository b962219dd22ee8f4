package mongodb

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/datastream-director/datastream/plugins/rawbson"
)

// ledgerField holds, for each source namespace, the shape of what it last wrote into a merged document: the same
// fields, with true for every value that is not an object. It is in the document so that both change together.
const ledgerField = "_director"

// planMerges turns each pending merge into a patch for the document that is there. A patch names only our own
// fields, so it does not undo what others write between this read and its arrival.
func (t *target) planMerges(ctx context.Context, g *group) {
	for chunk := range chunks(g.awaiting(merge, unmerge)) {
		byID := indexByID(chunk)
		err := t.findByID(ctx, g, chunk, func(id string, stored bson.Raw) {
			for _, w := range byID[id] {
				w.planMerge(stored)
			}
			delete(byID, id)
		})
		if err != nil {
			g.postpone(chunk, "read", err)
			continue
		}
		for _, absent := range byID {
			for _, w := range absent {
				w.planMerge(nil)
			}
		}
	}
}

// shares returns the write's name in a document's ledger, the shape under that name, and those of other namespaces.
func (w *write) shares(stored []byte) (share string, ours []byte, others [][]byte) {
	share = strings.ReplaceAll(url.QueryEscape(cmp.Or(w.namespace, "-")), ".", "%2E")
	ledger := object(stored, ledgerField)
	for name, shape := range fields(ledger) {
		if string(name) != share && shape.Type == rawbson.Document {
			others = append(others, shape.Data)
		}
	}
	return share, object(ledger, share), others
}

func (w *write) planMerge(stored []byte) {
	share, ours, others := w.shares(stored)
	if w.action == unmerge && len(others) == 0 {
		w.action = remove
		return
	}
	var p patch
	p.compare("", stored, w.doc, ours, others)
	if path := ledgerField + "." + share; w.action == unmerge {
		p.unset = bsoncore.AppendBooleanElement(p.unset, path, true)
	} else {
		p.set = appendShape(bsoncore.AppendHeader(p.set, bsoncore.TypeEmbeddedDocument, path), w.doc, true)
	}
	w.patch = p.document()
}

// patch gathers the elements of an update's $set and $unset.
type patch struct{ set, unset []byte }

// compare patches one object. ours is the shape of what we wrote there before, and others those of other namespaces.
func (p *patch) compare(prefix string, stored, wanted, ours []byte, others [][]byte) {
	// Maps keep this linear for objects with very many fields.
	storedFields, ourFields := fieldMap(stored), fieldMap(ours)
	for name, value := range fields(wanted) {
		if prefix == "" && string(name) == idField {
			continue
		}
		path, there := prefix+string(name), storedFields[string(name)]
		shape := asObject(ourFields[string(name)])
		delete(ourFields, string(name))
		enterable := there.Type == rawbson.Document || there.Type == 0 && len(rawbson.Elements(value.Data)) > 0
		if value.Type == rawbson.Document && enterable && hasPlainNames(value.Data) && hasPlainNames(shape) {
			p.compare(path+".", there.Data, value.Data, shape, objects(others, string(name)))
		} else {
			p.set = appendElement(p.set, path, value)
		}
	}
	for name, shape := range ourFields {
		there, inner := storedFields[name], asObject(shape)
		shared := slices.ContainsFunc(others, func(other []byte) bool { _, ok := rawbson.Lookup(other, name); return ok })
		switch {
		case inner != nil && there.Type == rawbson.Document && hasPlainNames(inner) && (shared || exceeds(there.Data, inner)):
			p.compare(prefix+name+".", there.Data, nil, inner, objects(others, name))
		case !shared:
			p.unset = bsoncore.AppendBooleanElement(p.unset, prefix+name, true)
		}
	}
}

func (p *patch) document() []byte {
	start, doc := bsoncore.AppendDocumentStart(nil)
	if len(p.set) > 0 {
		doc = bsoncore.BuildDocumentElement(doc, "$set", p.set)
	}
	if len(p.unset) > 0 {
		doc = bsoncore.BuildDocumentElement(doc, "$unset", p.unset)
	}
	return endDocument(doc, start)
}

// exceeds reports whether an object holds a field, at any depth, that is not in the shape.
func exceeds(doc, shape []byte) bool {
	known := fieldMap(shape)
	for name, value := range fields(doc) {
		inner, ok := known[string(name)]
		if !ok || inner.Type == rawbson.Document && exceeds(asObject(value), inner.Data) {
			return true
		}
	}
	return false
}

func appendShape(dst, doc []byte, top bool) []byte {
	start, dst := bsoncore.AppendDocumentStart(dst)
	for name, value := range fields(doc) {
		switch {
		case top && string(name) == idField:
		case value.Type == rawbson.Document && hasPlainNames(value.Data):
			dst = appendShape(bsoncore.AppendHeader(dst, bsoncore.TypeEmbeddedDocument, string(name)), value.Data, false)
		default:
			dst = bsoncore.AppendBooleanElement(dst, string(name), true)
		}
	}
	return endDocument(dst, start)
}

// checkMergeable refuses a document with a top-level field that no update can name. Deeper down, the object that
// holds such a field is written whole.
func checkMergeable(doc []byte) error {
	for name := range fields(doc) {
		if !isPlainName(name) {
			return fmt.Errorf("the field name %.80q is empty, starts with $ or holds a dot, so it cannot be merged; rename it in a pipeline, or use mode replace", name)
		}
	}
	return nil
}

func isPlainName(name []byte) bool {
	return len(name) > 0 && name[0] != '$' && !bytes.Contains(name, []byte("."))
}

func hasPlainNames(doc []byte) bool {
	for name := range fields(doc) {
		if !isPlainName(name) {
			return false
		}
	}
	return true
}

func fieldMap(doc []byte) map[string]rawbson.Value {
	byName := map[string]rawbson.Value{}
	for name, value := range fields(doc) {
		byName[string(name)] = value
	}
	return byName
}

// asObject returns nil for any other value.
func asObject(v rawbson.Value) []byte {
	if v.Type != rawbson.Document {
		return nil
	}
	return v.Data
}

func object(doc []byte, name string) []byte {
	v, _ := rawbson.Lookup(doc, name)
	return asObject(v)
}

func objects(docs [][]byte, name string) [][]byte {
	inner := make([][]byte, len(docs))
	for i, doc := range docs {
		inner[i] = object(doc, name)
	}
	return inner
}
