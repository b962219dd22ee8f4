// Package item holds a record while pipelines work on it, and names its parts.
package item

import (
	"errors"
	"log/slog"
	"slices"
	"strconv"
	"time"

	"github.com/tidwall/gjson"

	"github.com/datastream-director/datastream/pipelines/document"
	"github.com/datastream-director/datastream/pipelines/join"
	"github.com/datastream-director/datastream/plugins/rawbson"
	"github.com/datastream-director/datastream/plugins/record"
)

// Workspace is the reusable memory of one goroutine.
type Workspace struct {
	// Ask serves the steps that are plugins. It returns the record with its new body, which is empty to drop it.
	Ask func(step string, r *record.Record) (*record.Record, error)
	// Watcher, if set, is shown each step.
	Watcher Watcher
	// Source serves the steps that query the input.
	Source join.Source
	// Skew is added to the clock that steps read, to find out what depends on it.
	Skew time.Duration
	// Log takes what scripts write. It may be nil.
	Log *slog.Logger

	input    string
	arena    document.Arena
	first    Item
	forks    []*Item
	used     int
	stack    []document.Value
	sought   record.Key
	lastRead reading
	chunk    []byte // the unused end of the memory that Finish hands out
}

// NewWorkspace returns a workspace for the records of the named input.
func NewWorkspace(input string) *Workspace {
	w := &Workspace{input: input}
	w.first.workspace = w
	return w
}

// Begin starts on the next record, which must not change while its Items are in use. Earlier Items die.
func (w *Workspace) Begin(rec *record.Record) *Item {
	w.arena.Reset()
	w.used, w.lastRead.valid = 0, false
	it := &w.first
	it.record, it.state = rec, state{}
	return it
}

// Item is a record with the edits made to it so far.
type Item struct {
	workspace *Workspace
	record    *record.Record
	state
	// Each of these counts only while its flag in state is set, so that Begin need not clear it.
	body, meta, ingest document.Value
	key                record.Key
	typedKey           string
}

type state struct {
	hasBody, hasMeta, hasIngest, hasKey bool
	spared                              bool
	// withheld are the parts, beside the body, on which no decision by metadata may rest.
	withheld Reads
}

// Arena returns the memory for values that live as long as the item.
func (it *Item) Arena() *document.Arena { return &it.workspace.arena }

// Stack returns room for the variables of an expression.
func (it *Item) Stack() *[]document.Value { return &it.workspace.stack }

// Now returns the time that steps take for the present.
func (it *Item) Now() time.Time { return time.Now().Add(it.workspace.Skew) }

// HasBody reports whether the record carries a document.
func (it *Item) HasBody() bool { return it.record.Op.HasBody() }

// IsChange reports whether the record is about a stored document, unlike an event such as a log line.
func (it *Item) IsChange() bool { return it.record.Op != record.Append }

// Unknown returns the parts that are not the record's metadata: its body, and whatever may depend on that.
func (it *Item) Unknown() Reads {
	if it.record.Op == record.Drop {
		return ReadsBody | ReadsKey | ReadsTypedKey | it.withheld
	}
	return ReadsBody | it.withheld
}

// Withhold adds to what Unknown returns.
func (it *Item) Withhold(parts Reads) { it.withheld |= parts }

// Fork returns an independent copy.
func (it *Item) Fork() *Item {
	const mostKept = 256
	w := it.workspace
	if w.used == len(w.forks) && w.used < mostKept {
		w.forks = append(w.forks, new(Item))
	}
	var fork *Item
	if w.used < len(w.forks) {
		fork = w.forks[w.used]
		w.used++
	} else {
		fork = new(Item)
	}
	fork.workspace, fork.record, fork.state = w, it.record, it.state
	if it.hasBody {
		fork.body = w.arena.Clone(it.body)
	}
	if it.hasMeta {
		fork.meta = w.arena.Clone(it.meta)
	}
	if it.hasIngest {
		fork.ingest = w.arena.Clone(it.ingest)
	}
	if it.hasKey {
		fork.key, fork.typedKey = it.key, it.typedKey
	}
	return fork
}

// Child returns a copy that is one of the records into which this one is split. Its key is "<key>:<index>".
func (it *Item) Child(index int) *Item {
	w, child := it.workspace, it.Fork()
	numbered := func(text []byte) string {
		return w.arena.Keep(strconv.AppendInt(append(text, ':'), int64(index), 10))
	}
	text := numbered(it.currentKey().AppendText(w.arena.Scratch()))
	child.key = w.claim(rawbson.AppendString(append(w.room(len(text)+6), byte(rawbson.String)), text))
	child.typedKey, child.hasKey = numbered(it.appendTypedKey(w.arena.Scratch())), true
	child.Withhold(ReadsKey | ReadsTypedKey)
	return child
}

func (it *Item) currentKey() record.Key {
	if it.hasKey {
		return it.key
	}
	return it.record.Key
}

func (it *Item) appendTypedKey(dst []byte) []byte {
	if it.hasKey {
		return append(dst, it.typedKey...)
	}
	return it.record.Key.AppendTypedText(dst)
}

// Body returns the document, which is Missing for a record that has none.
func (it *Item) Body() document.Value {
	if it.hasBody {
		return it.body
	}
	return decode(it.record.Body, it.record.Format)
}

func decode(body []byte, format record.Format) document.Value {
	switch {
	case format == record.JSON:
		return document.FromJSON(body)
	case len(body) == 0 || rawbson.Size(rawbson.Document, body) != len(body):
		return document.Value{}
	}
	return document.FromBSON(rawbson.Value{Type: rawbson.Document, Data: body})
}

func (it *Item) currentMeta() document.Value {
	if it.hasMeta {
		return it.meta
	}
	return document.FromJSON(it.record.Meta)
}

// Ask has a plugin's step replace the body, and reports false if it drops the record.
func (it *Item) Ask(step string) (bool, error) {
	var sent record.Record
	if err := it.Finish(&sent); err != nil {
		return false, err
	}
	answer, err := it.workspace.Ask(step, &sent)
	if err != nil || len(answer.Body) == 0 {
		return false, err
	}
	body := decode(answer.Body, answer.Format)
	if body.Kind() != document.Object || answer.Format == record.JSON && !gjson.ValidBytes(answer.Body) {
		return false, errors.New("the plugin's answer is not one object; ask its author")
	}
	it.body, it.hasBody = body, true
	return true, nil
}

var errNotObject = errors.New("the document is not an object; repair it at the source")

// Finish writes the record with its edits spliced in. An unedited body is the same slice, and new bytes are never
// reused. The item can still be read afterwards.
func (it *Item) Finish(out *record.Record) (err error) {
	*out = *it.record
	if it.hasKey {
		out.Key = it.key
	}
	if it.hasBody {
		if out.Body, err = it.workspace.encode(it.body, out.Format); err != nil {
			return err
		}
	}
	if it.hasMeta {
		out.Meta, err = it.workspace.encode(it.meta, record.JSON)
	}
	return err
}

func (w *Workspace) encode(object document.Value, format record.Format) (data []byte, err error) {
	if object.Kind() != document.Object {
		return nil, errNotObject
	}
	if room := w.room(min(object.Size(), document.MaxSize)); format == record.BSON {
		data, err = object.AppendBSON(room)
	} else {
		data, err = object.AppendJSON(room)
	}
	return w.claim(data), err
}

// room returns empty space for about size bytes. Small records share a chunk, which saves an allocation each.
func (w *Workspace) room(size int) []byte {
	const chunkSize = 32 << 10
	if size > chunkSize/4 {
		return make([]byte, 0, size)
	}
	if size > cap(w.chunk) {
		w.chunk = make([]byte, 0, chunkSize)
	}
	return w.chunk
}

// claim takes what was appended to room out of the chunk, unless it outgrew it.
func (w *Workspace) claim(data []byte) []byte {
	if len(data) > 0 && cap(w.chunk) > 0 && &data[0] == &w.chunk[:1][0] {
		w.chunk = data[len(data):]
	}
	return slices.Clip(data)
}
