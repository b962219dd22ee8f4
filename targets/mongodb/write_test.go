package mongodb

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/datastream-director/datastream/plugins/record"
)

func document(t *testing.T, text string) []byte {
	t.Helper()
	doc, err := appendBSON(nil, []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return doc
}

func event(body []byte) record.Record {
	return record.Record{Key: record.AppendHashKey(nil, "file", 0, body), Body: body, Address: record.Address{Container: "d.c"}}
}

func change(op record.Op, version int64, body []byte) record.Record {
	return record.Record{
		Op: op, Format: record.BSON, Namespace: "shop.orders", Key: record.StringKey("k"), Version: version, Body: body,
		Address: record.Address{Container: "d.c", ID: []byte("named")},
	}
}

func prepared(target *target, records ...record.Record) *batch {
	b := new(batch)
	target.prepare(b, records)
	return b
}

func TestPreparingJSONAllocatesNothingPerRecord(t *testing.T) {
	target, b := newTarget(t, "database: d, collection: c"), new(batch)
	records := make([]record.Record, 1000)
	for n := range records {
		records[n] = event(logLine(n))
	}
	if allocations := testing.AllocsPerRun(5, func() { target.prepare(b, records) }); allocations > 25 {
		t.Errorf("%v allocations for 1,000 records", allocations)
	}
	if n := len(b.groups[0].having(pending)); n != len(records) {
		t.Errorf("%d records are ready", n)
	}
}

func TestBSONIsNotCopied(t *testing.T) {
	body := document(t, `{"_id":"k","n":1}`)
	w := prepared(newTarget(t, "database: d, collection: c"), change(record.Update, 1, body)).writes[0]
	if &w.doc[0] != &body[0] || len(w.doc) != len(body) {
		t.Errorf("got %v", bson.Raw(w.doc))
	}
}

func TestDocumentsGetTheirID(t *testing.T) {
	for _, c := range []struct {
		properties string
		record     record.Record
		want       string
	}{
		{"", event([]byte(`{"n":1,"_id":7}`)), `{"_id":7,"n":1}`},
		{"", change(record.Insert, 1, document(t, `{"_id":7,"n":1}`)), `{"_id":"k","n":1}`},
		{", id: '{n}'", change(record.Insert, 1, document(t, `{"_id":7,"n":1}`)), `{"_id":"named","n":1}`},
	} {
		w := prepared(newTarget(t, "database: d, collection: c"+c.properties), c.record).writes[0]
		if !bytes.Equal(w.doc, document(t, c.want)) {
			t.Errorf("got %v %s, want %s", bson.Raw(w.doc), w.reason, c.want)
		}
	}
}

func TestWhatCannotBeStoredIsRejectedBeforeItIsSent(t *testing.T) {
	b := prepared(newTarget(t, "database: d, collection: c"),
		event([]byte(`{"_id":[1]}`)),
		event([]byte(`{"_id":{"$ne":null}}`)),
		event([]byte(`{"_id":{"$regularExpression":{"pattern":".","options":""}}}`)),
		event([]byte(`{"text":"`+strings.Repeat("x", 16<<20)+`"}`)),
		change(record.Insert, 1, []byte{9, 0, 0, 0, 0x10, 'a', 0, 1, 0}),
	)
	for i, w := range b.writes {
		if w.state != rejected || !strings.Contains(w.reason, "; ") {
			t.Errorf("record %d: state %d, reason %q", i, w.state, w.reason)
		}
	}
}

func TestHistoryIDsSurviveReplays(t *testing.T) {
	target := newTarget(t, "database: d, collection: c, mode: history")
	id := func(r record.Record) string { return idText(prepared(target, r).writes[0].id) }
	one, two := document(t, `{"n":1}`), document(t, `{"n":2}`)
	if id(change(record.Update, 5, one)) != id(change(record.Update, 5, two)) {
		t.Error("an update whose lookup found a later body has another id")
	}
	if id(change(record.Copy, 5, one)) != id(change(record.Copy, 6, one)) {
		t.Error("a repeated copy has another id")
	}
	ids := []string{
		id(change(record.Insert, 5, one)), id(change(record.Update, 5, one)), id(change(record.Update, 6, one)),
		id(change(record.Delete, 6, nil)), id(change(record.Copy, 5, one)), id(change(record.Copy, 5, two)),
	}
	if slices.Sort(ids); len(slices.Compact(ids)) != 6 {
		t.Error("different changes share an id")
	}
}

func TestServerVerdicts(t *testing.T) {
	target := newTarget(t, "database: d, collection: c")
	onID, onEmail := document(t, `{"_id":1}`), document(t, `{"email":1}`)
	for name, c := range map[string]struct {
		write write
		error writeError
		want  state
	}{
		"a replay":             {write{hashedID: true}, writeError{Code: 11000, KeyPattern: onID}, stored},
		"the record's own _id": {write{}, writeError{Code: 11000, KeyPattern: onID}, duplicate},
		"another unique index": {write{hashedID: true}, writeError{Code: 11000, KeyPattern: onEmail}, duplicate},
		"a mirror's clash":     {write{action: replace}, writeError{Code: 11000, KeyPattern: onEmail}, refused},
		"a validator":          {write{}, writeError{Code: 121}, rejected},
		"an unknown code":      {write{}, writeError{Code: 987654}, refused},
		"a full disk":          {write{}, writeError{Code: 14031}, pending},
	} {
		err := target.judge([]*write{&c.write}, 0, []writeError{c.error})
		if c.write.state != c.want || (err != nil) != (c.want == pending) {
			t.Errorf("%s: got state %d and %v, want state %d", name, c.write.state, err, c.want)
		}
	}
	if silent := new(write); target.judge([]*write{silent}, 0, nil) == nil || silent.state == stored {
		t.Error("a document that the reply does not account for counts as stored")
	}
}

func TestChunksFitOneCommand(t *testing.T) {
	big := make([]byte, 16<<20)
	var sizes []int
	for chunk := range chunks([]*write{{doc: big}, {doc: big[:3<<20]}, {}, {doc: big[:3<<20]}}) {
		sizes = append(sizes, len(chunk))
	}
	if !slices.Equal(sizes, []int{1, 2, 1}) {
		t.Errorf("got runs of %v", sizes)
	}
}

func TestStrayTimesAreSearchedApart(t *testing.T) {
	const now = 1_800_000_000_000
	var sizes []int
	for run := range closeInTime([]*write{{time: now + 5000}, {time: 0}, {time: now}, {time: now + 60_000}}) {
		sizes = append(sizes, len(run))
	}
	if !slices.Equal(sizes, []int{1, 3}) {
		t.Errorf("got runs of %v", sizes)
	}
}

func TestSameFieldsIgnoresOnlyTheOrderOfFields(t *testing.T) {
	const original = `{"a":1,"b":{"x":[1,2],"y":2}}`
	for other, want := range map[string]bool{
		`{"b":{"y":2,"x":[1,2]},"a":1}`:       true,
		`{"a":1,"b":{"x":[2,1],"y":2}}`:       false,
		`{"a":1.0,"b":{"x":[1,2],"y":2}}`:     false,
		`{"a":1,"b":{"x":[1,2],"y":2},"c":1}`: false,
	} {
		if got := sameFields(document(t, original), document(t, other)); got != want {
			t.Errorf("%s: got %v", other, got)
		}
	}
}
