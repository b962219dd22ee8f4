package lookup

import (
	"bytes"
	"iter"

	"github.com/datastream-director/datastream/pipelines/document"
	"github.com/datastream-director/datastream/pipelines/join"
	"github.com/datastream-director/datastream/plugins/rawbson"
	"github.com/datastream-director/datastream/plugins/record"
)

func compareKeys(a, b record.Key) int {
	x, y := a.Value(), b.Value()
	if x.Type != rawbson.ObjectID || y.Type != rawbson.ObjectID {
		v, w := document.FromBSON(x), document.FromBSON(y)
		if v.Kind() != w.Kind() {
			return int(v.Kind()) - int(w.Kind())
		}
		if order, _ := document.Compare(v, w); order != 0 {
			return order
		}
	}
	return bytes.Compare(a, b)
}

func bodyOf(r *record.Record) document.Value {
	if r.Format == record.JSON {
		return document.FromJSON(r.Body)
	}
	if rawbson.Size(rawbson.Document, r.Body) != len(r.Body) {
		return document.Value{}
	}
	return document.FromBSON(rawbson.Value{Type: rawbson.Document, Data: r.Body})
}

// RunsOf cuts values into runs that suit one query.
func RunsOf(values []record.Key) iter.Seq[[]record.Key] {
	const mostValues, mostBytes = 5000, 1 << 20
	return func(yield func([]record.Key) bool) {
		for len(values) > 0 {
			n := 0
			for size := 0; n < min(len(values), mostValues) && size < mostBytes; n++ {
				size += len(values[n])
			}
			if !yield(values[:n]) {
				return
			}
			values = values[n:]
		}
	}
}

// PackValues returns values as a query takes them.
func PackValues(values []record.Key) [][]byte {
	packed := make([][]byte, len(values))
	for i, value := range values {
		packed[i] = value
	}
	return packed
}

// soughtBytes bounds a value to look for.
const soughtBytes = 64 << 10

// ValuesAt returns what a path holds in a record's body.
func ValuesAt(r *record.Record, path string) (values []record.Key) {
	join.Values(bodyOf(r), path, func(v document.Value) {
		if typed, err := v.AppendTyped(nil); err == nil && len(typed) <= soughtBytes {
			values = append(values, typed)
		}
	})
	return values
}
