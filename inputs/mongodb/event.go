package mongodb

import (
	"encoding/binary"

	"github.com/zeebo/xxh3"
	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/datastream-director/datastream/plugins/rawbson"
	"github.com/datastream-director/datastream/plugins/record"
)

// event is a change event. The record of an update may still lack its body.
type event struct {
	record.Record
	kind          kind
	time          clusterTime
	token         bson.Raw
	inTransaction bool
	// renamedTo is set if a selected collection has got all the documents of another.
	renamedTo string
}

type kind uint8

const (
	ignored kind = iota
	// changed is an event whose record stands for it.
	changed
	// replaced is changed, with a body whose _id may be spelled otherwise than its key.
	replaced
	// arrived is a rename from a namespace that is not selected to one that is.
	arrived
)

// parser reads events in place.
type parser struct {
	selection *selection
	// selected holds, by an event's ns document, the namespace, or nothing if it is not selected.
	selected map[string]string
	// ordinals counts the changes to each key at one time.
	ordinals map[uint64]uint8
	time     clusterTime
}

func newParser(s *selection) parser { return parser{selection: s, selected: map[string]string{}} }

// parse returns an event that shares the bytes of raw, and keeps its key in the arena.
func (p *parser) parse(raw []byte, keys *arena) event {
	e := event{Record: record.Record{Format: record.BSON}}
	var operation []byte
	for name, v, rest, ok := rawbson.Next(rawbson.Elements(raw)); ok; name, v, rest, ok = rawbson.Next(rest) {
		switch string(name) {
		case "_id":
			e.token = v.Data
		case "operationType":
			operation = v.Text()
		case "clusterTime":
			e.time = clusterTime(v.Int())
		case "wallTime":
			e.Time = v.Int()
		case "txnNumber":
			e.inTransaction = true
		case "ns":
			e.Namespace = p.namespace(v.Data)
		case "to":
			e.renamedTo = p.namespace(v.Data)
		case "documentKey":
			id, _ := rawbson.Lookup(v.Data, "_id")
			e.Key = keys.key(id)
		case "fullDocument":
			if v.Type == rawbson.Document {
				e.Body = v.Data
			}
		case "fullDocumentBeforeChange":
			if v.Type == rawbson.Document {
				e.extra().Before = v.Data
			}
		case "changed":
			for _, path, more, ok := rawbson.Next(rawbson.Elements(v.Data)); ok; _, path, more, ok = rawbson.Next(more) {
				e.extra().Changed = append(e.extra().Changed, string(path.Text()))
			}
		}
	}
	if e.kind, e.Op = classify(operation); e.Namespace == "" {
		if e.kind = ignored; e.renamedTo != "" {
			e.kind = arrived
		}
	}
	if e.Time == 0 {
		e.Time = e.time.wall().UnixMilli()
	}
	e.Version = e.time.version(p.ordinal(&e))
	return e
}

func (e *event) extra() *record.Extra {
	if e.Extra == nil {
		e.Extra = new(record.Extra)
	}
	return e.Extra
}

func classify(operation []byte) (kind, record.Op) {
	switch string(operation) {
	case "insert":
		return changed, record.Insert
	case "update":
		return changed, record.Update
	case "replace":
		return replaced, record.Update
	case "delete":
		return changed, record.Delete
	case "drop", "rename":
		return changed, record.Drop
	}
	return ignored, record.Drop
}

func (p *parser) namespace(ns []byte) string {
	const mostRemembered = 100_000
	namespace, known := p.selected[string(ns)]
	if !known {
		database, _ := bson.Raw(ns).Lookup("db").StringValueOK()
		if collection, ok := bson.Raw(ns).Lookup("coll").StringValueOK(); ok && p.selection.matches(database+"."+collection) {
			namespace = database + "." + collection
		}
		if len(p.selected) == mostRemembered {
			clear(p.selected)
		}
		p.selected[string(ns)] = namespace
	}
	return namespace
}

func (p *parser) ordinal(e *event) uint8 {
	if !e.inTransaction || e.kind == ignored {
		return 0
	}
	if e.time != p.time {
		p.time, p.ordinals = e.time, map[uint64]uint8{}
	}
	document := xxh3.HashSeed(e.Key, xxh3.HashString(e.Namespace))
	ordinal := p.ordinals[document]
	p.ordinals[document] = min(ordinal+1, lastOrdinal)
	return ordinal
}

func hasMoreFragments(fragment bson.Raw) bool {
	number, split := fragment.Lookup("splitEvent", "fragment").AsInt64OK()
	of, _ := fragment.Lookup("splitEvent", "of").AsInt64OK()
	return split && number < of
}

// joinDocuments appends the fields of b to a. Where both have a field, parse takes the later.
func joinDocuments(a, b []byte) []byte {
	a = append(append(a[:len(a)-1], rawbson.Elements(b)...), 0)
	binary.LittleEndian.PutUint32(a, uint32(len(a)))
	return a
}
