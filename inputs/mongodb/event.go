package mongodb

import (
	"bytes"
	"encoding/binary"

	"github.com/zeebo/xxh3"
	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/datastream-director/datastream/plugins/rawbson"
	"github.com/datastream-director/datastream/plugins/record"
)

// event is a change event. Its record may still lack its body.
type event struct {
	record.Record
	kind          kind
	time          clusterTime
	token         bson.Raw
	inTransaction bool
	// operation is set if the document is to be read through stages or with its file, which may leave nothing.
	operation string
	// hasShardKey says that another shard may have a document with the same _id.
	hasShardKey bool
}

type kind uint8

const (
	ignored kind = iota
	// changed is an event whose record stands for it.
	changed
	// replaced is changed, with a body whose _id may be spelled otherwise than its key.
	replaced
	// arrived is the side of a rename that brings documents to a selected namespace. The other is a drop.
	arrived
)

// feed is a selected namespace whose documents come from a collection: that collection, or a view of it.
type feed struct {
	namespace string
	derived   bool
}

// parser reads events in place.
type parser struct {
	*deployment
	// feeds holds those of each collection, by an event's ns document.
	feeds map[string][]feed
	// ordinals counts the changes to each key at one time.
	ordinals map[uint64]uint8
	time     clusterTime
}

func newParser(d *deployment) parser { return parser{deployment: d, feeds: map[string][]feed{}} }

// parse adds to a batch what an event means for each feed, and returns the event. They share the bytes of raw.
func (p *parser) parse(raw []byte, batch *events) event {
	e := event{Record: record.Record{Format: record.BSON}}
	var operation, ns []byte
	var from, to []feed
	isOthers := false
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
			ns, from = v.Data, p.feedsOf(v.Data)
		case "to":
			to = p.feedsOf(v.Data)
		case "documentKey":
			id, _ := rawbson.Lookup(v.Data, "_id")
			e.Key = batch.arena.key(id)
			e.hasShardKey = len(rawbson.Elements(v.Data)) > len("_id\x00")+len(e.Key)
		case "fullDocument":
			if v.Type == rawbson.Document {
				e.Body = v.Data
			}
		case "fullDocumentBeforeChange":
			if v.Type == rawbson.Document {
				e.extra().Before = v.Data
			}
		case "others":
			isOthers = true
		case "changed":
			for _, path, more, ok := rawbson.Next(rawbson.Elements(v.Data)); ok; _, path, more, ok = rawbson.Next(more) {
				e.extra().Changed = append(e.extra().Changed, string(path.Text()))
			}
		}
	}
	if e.kind, e.Op = classify(operation); e.kind == ignored || isOthers {
		return e
	}
	if e.Time == 0 {
		e.Time = e.time.wall().UnixMilli()
	}
	e.Version = p.version(e.time, p.ordinal(&e, ns))
	if p.ClusterTime && e.Op != record.Drop {
		var buffer [64]byte
		e.Meta = batch.arena.keep(e.time.appendMeta(buffer[:0]))
	}
	if e.kind == replaced {
		if id, _ := rawbson.Lookup(e.Body, "_id"); !isKey(e.Key, id) {
			gone := e
			gone.Op, gone.Body = record.Delete, nil
			p.add(batch, &gone, from, operation)
			e.Key = batch.arena.key(id)
		}
	}
	p.add(batch, &e, from, operation)
	for _, f := range to {
		arrival := e
		arrival.kind, arrival.Namespace = arrived, f.namespace
		batch.list = append(batch.list, arrival)
	}
	return e
}

func (p *parser) add(batch *events, e *event, feeds []feed, operation []byte) {
	for _, f := range feeds {
		batch.list = append(batch.list, *e)
		added := &batch.list[len(batch.list)-1]
		switch added.Namespace = f.namespace; {
		case f.derived && e.Op.HasBody():
			added.Body, added.operation = nil, string(operation)
		case e.time <= p.Until && p.Images == "lookup": // the targets may have a later state from Monstache
			added.Body = nil
		}
	}
}

func isKey(key record.Key, id rawbson.Value) bool {
	return id.Type == key.Value().Type && bytes.Equal(id.Data, key.Value().Data)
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

func (p *parser) feedsOf(ns []byte) []feed {
	const mostRemembered = 100_000
	feeds, known := p.feeds[string(ns)]
	if known {
		return feeds
	}
	if collection, ok := bson.Raw(ns).Lookup("coll").StringValueOK(); ok {
		namespace := textOf(bson.Raw(ns).Lookup("db")) + "." + collection
		if p.selection.matches(namespace) {
			feeds = append(feeds, feed{namespace, p.isDerived(namespace, "update")})
		}
		for _, view := range p.viewsOn(namespace) {
			feeds = append(feeds, feed{view, true})
		}
	}
	if len(p.feeds) == mostRemembered {
		clear(p.feeds)
	}
	p.feeds[string(ns)] = feeds
	return feeds
}

func (p *parser) ordinal(e *event, ns []byte) uint8 {
	if !e.inTransaction {
		return 0
	}
	if e.time != p.time {
		p.time, p.ordinals = e.time, map[uint64]uint8{}
	}
	document := xxh3.HashSeed(e.Key, xxh3.Hash(ns))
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
