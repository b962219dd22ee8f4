package script

import (
	"errors"
	"math/big"
	"reflect"
	"strings"
	"time"

	"github.com/dop251/goja"
	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/datastream-director/datastream/pipelines/document"
	"github.com/datastream-director/datastream/plugins/rawbson"
)

var (
	objectType    = reflect.TypeFor[*object]()
	promiseType   = reflect.TypeFor[*goja.Promise]()
	dateType      = reflect.TypeFor[date]()
	timeType      = reflect.TypeFor[time.Time]()
	driverPackage = reflect.TypeFor[bson.Binary]().PkgPath()

	errCircular    = errors.New("the result contains itself, or is nested more than 500 levels deep; correct the script")
	errInvalidDate = errors.New("the result holds an invalid Date; test what it is made from")
	errBigInt      = errors.New("the result holds a BigInt of more than 64 bits; make it text")
)

// valueCost is about the memory that one exported value takes.
const valueCost = 64

// export returns a script's value for a document, or Missing if it is undefined or a function. Was is what the document
// had in its place. JavaScript has fewer types than BSON, so was stays if it looks the same to the script.
func (m *machine) export(v goja.Value, was document.Value, depth int) (document.Value, error) {
	if depth > document.MaxDepth {
		return document.Value{}, errCircular
	}
	arena := m.item.Arena()
	if err := arena.Spend(valueCost); err != nil {
		return document.Value{}, err
	}
	switch v := v.(type) {
	case nil, *goja.Symbol:
		return document.Value{}, nil
	case *goja.Object:
		return m.exportObject(v, was, depth)
	}
	switch x := v.Export().(type) {
	case string:
		return m.exportText(x, was), arena.Spend(len(x))
	case bool:
		return document.Boolean(x), nil
	case int64:
		return exportInteger(x, was), nil
	case float64:
		if was.Kind() == document.Number && was.Float() == x {
			return was, nil
		}
		return document.Float(x), nil
	case *big.Int:
		if !x.IsInt64() {
			return document.Value{}, errBigInt
		}
		return document.Long(x.Int64()), nil
	}
	if goja.IsNull(v) {
		return document.Nil(), nil
	}
	return document.Value{}, nil
}

func (m *machine) exportText(text string, was document.Value) document.Value {
	if t := was.BSON().Type; (t == rawbson.ObjectID || t == rawbson.Symbol || t == rawbson.Code) && was.Text() == text {
		return was
	}
	if m.querying {
		if id, err := bson.ObjectIDFromHex(text); err == nil {
			return document.FromBSON(rawbson.Value{Type: rawbson.ObjectID, Data: id[:]})
		}
	}
	return document.Text(text)
}

// exportInteger keeps a field's type, since a price that comes out whole must not be mapped as an integer.
func exportInteger(n int64, was document.Value) document.Value {
	switch old, whole := was.Int(); {
	case whole && old == n, !whole && was.Kind() == document.Number && was.Float() == float64(n):
		return was
	case was.Kind() == document.Number && !whole && int64(float64(n)) == n:
		return document.Float(float64(n))
	case was.BSON().Type == rawbson.Int64:
		return document.Long(n)
	}
	return document.Int(n)
}

func (m *machine) exportObject(o *goja.Object, was document.Value, depth int) (document.Value, error) {
	switch o.ClassName() {
	case "Array":
		return m.exportArray(o, was, depth)
	case "Function", "AsyncFunction":
		return document.Value{}, nil
	case "RegExp":
		options := strings.NewReplacer("d", "", "g", "", "v", "", "y", "").Replace(o.Get("flags").String())
		return fromDriver(bson.Regex{Pattern: o.Get("source").String(), Options: options})
	case "String", "Error":
		return m.export(m.ToValue(o.String()), was, depth)
	case "Number":
		return m.export(o.ToNumber(), was, depth)
	case "Boolean":
		return document.Boolean(o.ToInteger() != 0), nil
	}
	switch t := o.ExportType(); {
	case t == objectType:
		return o.Export().(*object).edited(depth)
	case t == dateType:
		return document.Instant(o.Export().(date).Time.UTC()), nil
	case t == timeType:
		if instant, valid := o.Export().(time.Time); valid {
			return document.Instant(instant.UTC()), nil
		}
		return document.Value{}, errInvalidDate
	case t == nil:
		return document.Value{}, errInvalidDate
	case t.PkgPath() == driverPackage:
		return fromDriver(o.Export())
	}
	arena := m.item.Arena()
	if was.Kind() == document.Object {
		was = arena.Open(was) // for quick searches
	} else {
		was = document.Value{}
	}
	result := arena.Object()
	for _, name := range o.Keys() {
		v, err := m.export(o.Get(name), was.Field(name), depth+1)
		if err != nil {
			return v, err
		}
		if m.querying && (name == "$in" || name == "$nin") {
			v = m.withHexTexts(v)
		}
		if v.Exists() {
			result.Put(name, v)
		}
	}
	return result, nil
}

func (m *machine) exportArray(o *goja.Object, was document.Value, depth int) (document.Value, error) {
	arena := m.item.Arena()
	if was.Kind() == document.Array {
		was = arena.Open(was)
	}
	result := arena.Array()
	for i := range o.Get("length").ToInteger() {
		v, err := m.export(o.GetIdx(i), was.Index(int(i)), depth+1)
		if err != nil {
			return v, err
		}
		result.Add(v)
	}
	return result, nil
}
