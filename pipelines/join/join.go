// Package join says which documents of a source a value joins.
package join

import (
	"bytes"
	"encoding/hex"
	"strings"

	"github.com/datastream-director/datastream/pipelines/document"
	"github.com/datastream-director/datastream/plugins/rawbson"
	"github.com/datastream-director/datastream/plugins/record"
)

// KeyField is the field that holds a document's key.
const KeyField = "_id"

// Join is a way to find the documents of a namespace: by the value of one field.
type Join struct {
	Namespace, Field string
	// Fields names the top-level fields that are needed. Others may come too. Nil is all.
	Fields []string
}

// Source answers what steps ask of their record's input. The documents are shared, and outlive the record.
type Source interface {
	// Find returns the documents that a value joins, in the order of their keys, and has the record sent again when
	// they change. If they are not ready the step must drop the record, which is run again when they are.
	Find(j *Join, value record.Key) (documents []document.Value, ready bool, err error)
	// Query waits for the result of a query in the input's own language.
	Query(namespace string, query []byte) ([]document.Value, error)
}

// Values visits what a path holds, going into every array on the way and at its end, and leaving out nulls. It
// reports whether it met an array.
func Values(v document.Value, path string, visit func(document.Value)) (several bool) {
	return values(v, path, 0, visit)
}

func values(v document.Value, path string, depth int, visit func(document.Value)) bool {
	if found := document.Path(path).Get(v); found.Exists() {
		v, path = found, ""
	}
	switch {
	case depth > document.MaxDepth:
	case v.Kind() == document.Array:
		for _, item := range v.Members {
			values(item, path, depth+1, visit)
		}
		return true
	case path == "":
		if !v.IsNil() {
			visit(v)
		}
	case v.Kind() == document.Object:
		if first, rest, nested := strings.Cut(path, "."); nested {
			return values(v.Field(first), rest, depth+1, visit)
		}
	}
	return false
}

// AppendSpelling appends bytes that are equal for values that join: a kind, a colon and text. Numbers join whatever
// their types, and an ObjectId joins its hex text, which is how pipelines read it.
func AppendSpelling(dst []byte, value record.Key) []byte {
	switch v := value.Value(); v.Type {
	case rawbson.ObjectID:
		return hex.AppendEncode(append(dst, "string:"...), v.Data)
	case rawbson.Decimal:
		if digits, _ := rawbson.DecimalText(v); strings.Contains(digits, ".") && !strings.ContainsAny(digits, "Ee") {
			return append(append(dst, "number:"...), strings.TrimSuffix(strings.TrimRight(digits, "0"), ".")...)
		}
	}
	return value.AppendTypedText(dst)
}

// Text returns a spelling without its kind.
func Text(spelling []byte) []byte { return spelling[bytes.IndexByte(spelling, ':')+1:] }
