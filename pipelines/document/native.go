package document

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"time"
)

// Go decodes the value for a function that takes Go's types: nil, bool, int, float64, string, []any,
// map[string]any, time.Time, time.Duration or *time.Location. What lies beyond MaxDepth is nil.
func (v Value) Go() any { return v.decode(0) }

func (v Value) decode(depth int) any {
	switch {
	case v.IsNil() || depth > MaxDepth:
		return nil
	case v.kind == Bool:
		return v.IsTrue()
	case v.kind == String:
		return v.Text()
	case v.kind == Time:
		t, _ := v.Time()
		return t
	case v.kind == Number:
		if n, whole := v.Int(); whole {
			return int(n)
		}
		return v.Float()
	case v.kind == Array:
		items := []any{}
		for _, item := range v.Members {
			items = append(items, item.decode(depth+1))
		}
		return items
	case v.kind == Object:
		members := map[string]any{}
		for name, m := range v.Members {
			members[name] = m.decode(depth + 1)
		}
		return members
	}
	return v.ref
}

// FromGo is the reverse of Go. The members of a map are put in the order of their names.
func (a *Arena) FromGo(x any) Value {
	switch x := x.(type) {
	case nil:
		return Nil()
	case Value:
		return x
	case bool:
		return Boolean(x)
	case string:
		a.spent += len(x)
		return Text(x)
	case int:
		return Int(int64(x))
	case time.Time:
		return Instant(x)
	case time.Duration, *time.Location:
		return Value{kind: Native, form: formGo, ref: x}
	}
	switch r := reflect.ValueOf(x); {
	case r.CanInt():
		return Int(r.Int())
	case r.CanUint():
		return Int(int64(r.Uint()))
	case r.CanFloat():
		return Float(r.Float())
	case r.Kind() == reflect.Slice || r.Kind() == reflect.Array:
		array := a.Array()
		for _, item := range r.Seq2() {
			array.Add(a.FromGo(item.Interface()))
		}
		a.spent += r.Len() * memberCost
		return array
	case r.Kind() == reflect.Map:
		members, object := map[string]any{}, a.Object()
		for name, m := range r.Seq2() {
			members[fmt.Sprint(name)] = m.Interface()
		}
		for _, name := range slices.Sorted(maps.Keys(members)) {
			object.Put(name, a.FromGo(members[name]))
		}
		a.spent += r.Len() * memberCost
		return object
	}
	return Text(fmt.Sprint(x))
}

// storable returns a Native value as what a document can hold.
func (v Value) storable() Value {
	if d, ok := v.Duration(); ok {
		return Long(int64(d))
	}
	return Text(fmt.Sprint(v.ref))
}
