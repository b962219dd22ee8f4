package script

import (
	"reflect"

	"github.com/dop251/goja"
	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/datastream-director/datastream/pipelines/document"
	"github.com/datastream-director/datastream/plugins/rawbson"
)

// convert returns a value as Monstache shows it: null is undefined, an ObjectId is hex text, and dates, decimals and
// the rarer types are Go values with their fields and methods. The value's bytes must never change.
func (m *machine) convert(v document.Value) goja.Value { return m.convertAt(v, 0) }

func (m *machine) convertAt(v document.Value, depth int) goja.Value {
	if depth > document.MaxDepth {
		return m.halt(document.ErrTooDeep)
	}
	switch raw := v.BSON(); raw.Type {
	case 0, rawbson.String, rawbson.ObjectID, rawbson.Symbol, rawbson.Code, rawbson.Int32, rawbson.Int64, rawbson.Double,
		rawbson.Bool, rawbson.Null, rawbson.Document, rawbson.Array:
	case rawbson.Date:
		t, _ := v.Time()
		return m.ToValue(date{t})
	default:
		var decoded any
		if err := (bson.RawValue{Type: bson.Type(raw.Type), Value: raw.Data}).Unmarshal(&decoded); err != nil {
			return m.halt(document.ErrMalformed)
		}
		return m.ToValue(decoded)
	}
	switch v.Kind() {
	case document.Bool:
		return m.ToValue(v.IsTrue())
	case document.String:
		return m.ToValue(v.Text())
	case document.Number:
		if n, whole := v.Int(); whole {
			return m.integer(n)
		}
		return m.ToValue(v.Float())
	case document.Object:
		return m.NewDynamicObject(&object{machine: m, base: v, depth: depth})
	case document.Array:
		var items []any
		for _, member := range v.Members {
			items = append(items, m.convertAt(member, depth+1))
		}
		return m.NewArray(items...)
	}
	return goja.Undefined()
}

// integer keeps every digit of a large number that is only moved or made into text, as Monstache does. The
// interpreter's own type for integers has the room, but ToValue would round it to a float.
func (m *machine) integer(n int64) goja.Value {
	const exactInFloat = 1 << 53
	if n >= -exactInFloat && n <= exactInFloat {
		return m.ToValue(n)
	}
	return reflect.ValueOf(n).Convert(reflect.TypeOf(m.ToValue(0))).Interface().(goja.Value)
}

// lasting moves an object out of its record's arena, so that a script may keep it.
func lasting(v document.Value) (document.Value, error) {
	data, err := v.AppendBSON(nil)
	return document.FromBSON(rawbson.Value{Type: rawbson.Document, Data: data}), err
}

func isNil(v goja.Value) bool { return v == nil || goja.IsUndefined(v) || goja.IsNull(v) }

// stringFromBinData spells a UUID with dashes, and any other binary in base64.
func (m *machine) stringFromBinData(call goja.FunctionCall) goja.Value {
	if object, ok := call.Argument(0).(*goja.Object); ok && object.ExportType() == reflect.TypeFor[bson.Binary]() {
		if v, err := fromDriver(object.Export()); err == nil {
			return m.ToValue(v.Text())
		}
	}
	return goja.Null()
}

func fromDriver(v any) (document.Value, error) {
	t, data, err := bson.MarshalValue(v)
	if err != nil {
		return document.Value{}, err
	}
	return document.FromBSON(rawbson.Value{Type: rawbson.Type(t), Data: data}), nil
}
