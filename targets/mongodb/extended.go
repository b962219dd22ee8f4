package mongodb

import (
	"encoding/binary"
	"encoding/hex"
	"slices"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/datastream-director/datastream/plugins/rawbson"
)

// extended converts the object that starts here if it spells a typed value, such as {"$oid": "..."}. As in the
// driver, the first key decides.
func (c *converter) extended() (rawbson.Type, bool) {
	from, start := c.at, len(c.out)
	c.at++
	// A key can begin with $ only if its text begins with that or with an escape.
	if c.skipping || !c.take('"') || !c.skip('$', '\\') {
		c.at = from
		return 0, false
	}
	c.at -= 2
	c.text()
	var kind rawbson.Type
	switch string(c.out[start:]) {
	case "$oid":
		kind = rawbson.ObjectID
	case "$date":
		kind = rawbson.Date
	case "$numberInt", "$numberLong", "$numberDouble", "$numberDecimal", "$binary", "$uuid", "$timestamp",
		"$regularExpression", "$symbol", "$code", "$scope", "$dbPointer", "$minKey", "$maxKey", "$undefined":
	default:
		c.at, c.out = from, c.out[:start]
		return 0, false
	}
	if c.out = c.out[:start]; kind != 0 && c.commonValue(kind) {
		return kind, true
	}
	c.at, c.out = from, c.out[:start]
	return c.rareValue(), true
}

// commonValue converts the rest of an ObjectId or a date, if it has the usual spelling.
func (c *converter) commonValue(kind rawbson.Type) bool {
	if !c.take(':') || !c.take('"') {
		return false
	}
	text := c.in[c.at:]
	text = text[:plainRun(text)]
	if c.at += len(text); !c.skip('"', '"') || !c.take('}') {
		return false
	}
	if kind == rawbson.ObjectID {
		var err error
		c.out, err = hex.AppendDecode(c.out, text)
		return err == nil && len(text) == 2*len(bson.ObjectID{})
	}
	t, err := time.Parse(time.RFC3339, string(text))
	c.out = binary.LittleEndian.AppendUint64(c.out, uint64(t.UnixMilli()))
	return err == nil
}

// rareValue has the driver convert the object that starts here.
func (c *converter) rareValue() rawbson.Type {
	from, start := c.at, len(c.out)
	c.skipping = true
	c.object()
	c.skipping = false
	if c.err != nil {
		return rawbson.Null
	}
	text := c.in[from:c.at]
	var wrapped bson.Raw
	if err := bson.UnmarshalExtJSON(slices.Concat([]byte(`{"v":`), text, []byte("}")), false, &wrapped); err != nil {
		c.fail("%.80s is not valid Extended JSON (%.200v); correct it, or rename the key in a pipeline", string(text), err)
		return rawbson.Null
	}
	v, _ := rawbson.Lookup(wrapped, "v")
	c.out = append(c.out[:start], v.Data...)
	return v.Type
}
