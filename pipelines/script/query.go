package script

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/dop251/goja"

	"github.com/datastream-director/datastream/pipelines/document"
	"github.com/datastream-director/datastream/pipelines/join"
	"github.com/datastream-director/datastream/plugins/rawbson"
)

// errPending stops a call that waits for a batched answer. The record is run again when that has come.
var errPending = errors.New("the answer is not there yet")

// query is the arguments of find, findOne, findId or pipe.
type query struct {
	subject, projection, order document.Value
	namespace                  string
	limit                      int64
}

func (m *machine) find(call goja.FunctionCall) goja.Value {
	return m.answer("find", call, false, m.search)
}

func (m *machine) findOne(call goja.FunctionCall) goja.Value {
	return m.answer("findOne", call, true, func(q query) ([]document.Value, error) {
		q.limit = 1
		return m.search(q)
	})
}

func (m *machine) pipe(call goja.FunctionCall) goja.Value {
	return m.answer("pipe", call, false, func(q query) ([]document.Value, error) {
		if q.subject.Kind() != document.Array {
			return nil, fmt.Errorf("the stages are %s; give an array", q.subject.Kind())
		}
		return m.aggregate(q.namespace, q.subject)
	})
}

// findID is a join where it can be, so that it is batched and the record is sent again when what it found changes.
func (m *machine) findID(call goja.FunctionCall) goja.Value {
	return m.answer("findId", call, true, func(q query) ([]document.Value, error) {
		if q.subject.IsNil() {
			return nil, nil
		}
		fields, includes := includedFields(q.projection)
		if !includes || q.subject.IsContainer() {
			q.subject, q.limit = m.pair(join.KeyField, q.subject), 1
			return m.search(q)
		}
		defer m.alarm.pause()()
		switch found, ready, err := m.item.Find(&join.Join{Namespace: q.namespace, Field: join.KeyField, Fields: fields}, q.subject); {
		case err == nil && !ready:
			return nil, errPending
		case err != nil || len(found) == 0 || fields == nil:
			return found, err
		default:
			selected, err := m.selectFields(found[0], fields)
			return []document.Value{selected}, err
		}
	})
}

// includedFields reports false for a projection that does more than list top-level fields.
func includedFields(projection document.Value) (fields []string, only bool) {
	for name, v := range projection.Members {
		if strings.Contains(name, ".") || !v.IsTrue() && (v.Kind() != document.Number || v.Float() == 0) {
			return nil, false
		}
		fields = append(fields, name)
	}
	if fields != nil && !slices.Contains(fields, join.KeyField) {
		fields = append(fields, join.KeyField)
	}
	return fields, true
}

func (m *machine) selectFields(found document.Value, fields []string) (document.Value, error) {
	selected := m.item.Arena().Object()
	for name, v := range found.Members {
		if slices.Contains(fields, name) {
			selected.Put(name, v)
		}
	}
	return lasting(selected)
}

func (m *machine) answer(function string, call goja.FunctionCall, single bool, ask func(query) ([]document.Value, error)) goja.Value {
	q, err := m.parseQuery(call)
	var found []document.Value
	if err == nil {
		found, err = ask(q)
	}
	switch {
	case err != nil:
		return m.halt(fmt.Errorf("%s: %w", function, err))
	case single && len(found) == 0:
		return goja.Null()
	case single:
		return m.convert(found[0])
	}
	documents := make([]any, len(found))
	for i, d := range found {
		documents[i] = m.convert(d)
	}
	return m.NewArray(documents...)
}

func (m *machine) parseQuery(call goja.FunctionCall) (q query, err error) {
	if m.item == nil {
		return q, errors.New("there is no source to ask while the script is loaded; move the call into the exported function")
	}
	options, err := m.export(call.Argument(1), document.Value{}, 0)
	if err != nil {
		return q, err
	}
	if !options.IsNil() && options.Kind() != document.Object {
		return q, fmt.Errorf(`the options are %s; give an object, like {collection: "brands"}`, options.Kind())
	}
	database, collection, _ := strings.Cut(m.item.Namespace(), ".")
	q.namespace = cmp.Or(options.Field("database").Text(), database) + "." + cmp.Or(options.Field("collection").Text(), collection)
	q.projection, q.order = options.Field("select"), m.sortOrder(options.Field("sort"))
	q.limit, _ = options.Field("limit").Int()

	m.querying = true
	defer func() { m.querying = false }()
	q.subject, err = m.export(call.Argument(0), document.Value{}, 0)
	return q, err
}

// withHexTexts adds to a list of ObjectIds their texts, since Monstache converts some such lists and not others.
func (m *machine) withHexTexts(list document.Value) document.Value {
	if list.Kind() != document.Array {
		return list
	}
	both := m.item.Arena().Array()
	for _, v := range list.Members {
		if v.BSON().Type != rawbson.ObjectID {
			return list
		}
		both.Add(v)
		both.Add(document.Text(v.Text()))
	}
	return both
}

// sortOrder also takes a list of names, of which those that start with a minus descend.
func (m *machine) sortOrder(given document.Value) document.Value {
	if given.Kind() != document.Array {
		return given
	}
	order := m.item.Arena().Object()
	for _, v := range given.Members {
		if name, descends := strings.CutPrefix(v.Text(), "-"); descends {
			order.Put(name, document.Int(-1))
		} else {
			order.Put(name, document.Int(1))
		}
	}
	return order
}

func (m *machine) search(q query) ([]document.Value, error) {
	if q.subject.Kind() != document.Object {
		return nil, fmt.Errorf(`the query is %s; give an object, like {status: "live"}`, q.subject.Kind())
	}
	stages := m.item.Arena().Array()
	stages.Add(m.pair("$match", q.subject))
	if q.order.Len() > 0 {
		stages.Add(m.pair("$sort", q.order))
	}
	if q.limit > 0 {
		stages.Add(m.pair("$limit", document.Long(q.limit)))
	}
	if q.projection.Len() > 0 {
		stages.Add(m.pair("$project", q.projection))
	}
	return m.aggregate(q.namespace, stages)
}

func (m *machine) pair(name string, v document.Value) document.Value {
	object := m.item.Arena().Object()
	object.Put(name, v)
	return object
}

func (m *machine) aggregate(namespace string, stages document.Value) ([]document.Value, error) {
	encoded, err := stages.AppendBSON(nil)
	if err != nil {
		return nil, err
	}
	defer m.alarm.pause()()
	return m.item.Query(namespace, encoded)
}
