package mongodb

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/zeebo/xxh3"
	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/datastream-director/datastream/plugins/rawbson"
	"github.com/datastream-director/datastream/plugins/record"
)

// layout is the names and kinds of the members of a key that is a document. The _id index cannot tell whether a
// collection has several, so they are noted as keys pass, and a twin is looked for in each.
type layout struct {
	hash    uint64
	example record.Key
}

const mostLayouts = 256

// layoutOf also reports whether some text in the value has a space, which could pass for the start of a member.
func layoutOf(v rawbson.Value, seed uint64) (hash uint64, spaced bool) {
	hash = seed*31 + uint64(kindOfType(v.Type))
	switch v.Type {
	case rawbson.String, rawbson.Symbol:
		return hash, bytes.IndexByte(v.Text(), ' ') >= 0
	case rawbson.Document, rawbson.Array:
		for name, member, rest, ok := rawbson.Next(rawbson.Elements(v.Data)); ok; name, member, rest, ok = rawbson.Next(rest) {
			var within bool
			hash, within = layoutOf(member, xxh3.HashSeed(name, hash))
			spaced = spaced || within
		}
		hash++
	}
	return hash, spaced
}

// isAlone reports whether a key can have no twin among keys of these layouts.
func isAlone(key record.Key, layouts []layout) bool {
	hash, spaced := layoutOf(key.Value(), 0)
	return len(layouts) == 1 && layouts[0].hash == hash && !spaced
}

// note adds a key's layout to those of its namespace.
func (t *twins) note(namespace string, key record.Key, changes positions) {
	if key.Value().Type != rawbson.Document {
		return
	}
	known := t.layouts[namespace]
	hash, _ := layoutOf(key.Value(), 0)
	if len(known) == mostLayouts || slices.ContainsFunc(known, func(l layout) bool { return l.hash == hash }) {
		return
	}
	example := bytes.Clone(key)
	t.layouts[namespace], changes[layoutKey(namespace, hash)] = append(known, layout{hash, example}), example
	if len(known)+1 == mostLayouts {
		t.log.Warn(`_id has documents of too many layouts to catch all that are spelled alike; set id: "{$typed_key}" on the targets`, "namespace", namespace)
	}
}

func layoutKey(namespace string, hash uint64) string {
	return layoutPrefix + namespace + "$" + strconv.FormatUint(hash, 16)
}

// spelledAlike returns the other keys of some layouts that have a key's text.
func (t *twins) spelledAlike(key record.Key, layouts []layout) (keys []record.Key) {
	if kind := kindOf(key); len(layouts) == 0 || kind != rawbson.Document && kind != rawbson.String {
		return nil
	}
	text := t.asSpelled(key).String()
	for _, l := range layouts {
		new(speller).value(t.asSpelled(l.example).Value(), text, func(v rawbson.Value, rest string) {
			if t.sorted {
				v = inOrderOf(l.example.Value(), v)
			}
			if other := record.AppendKey(nil, v); rest == "" && t.asSpelled(other).String() == text && !sameKey(other, key) {
				keys = append(keys, other)
			}
		})
	}
	return keys
}

// inOrderOf returns a value with its members in the order that they have in another.
func inOrderOf(like, v rawbson.Value) rawbson.Value {
	if v.Type != like.Type || v.Type != rawbson.Document && v.Type != rawbson.Array {
		return v
	}
	var members []byte
	for name, model, rest, ok := rawbson.Next(rawbson.Elements(like.Data)); ok; name, model, rest, ok = rawbson.Next(rest) {
		if member, has := rawbson.Lookup(v.Data, string(name)); has {
			members = append(bsoncore.AppendHeader(members, bsoncore.Type(member.Type), string(name)), inOrderOf(model, member).Data...)
		}
	}
	return rawbson.Value{Type: v.Type, Data: bsoncore.BuildDocument(nil, members)}
}

// speller reads text as a value that is laid out like another, in every way that it can.
type speller struct{ tries int }

// mostTries bounds the work for text that is made to be read in very many ways.
const mostTries = 1000

// value passes on each value that text starts with, and the rest of the text.
func (s *speller) value(like rawbson.Value, text string, then func(v rawbson.Value, rest string)) {
	if like.Type == rawbson.Document || like.Type == rawbson.Array {
		opening := "["
		if like.Type == rawbson.Document {
			opening = "map["
		}
		if rest, opens := strings.CutPrefix(text, opening); opens {
			s.members(like.Type, rawbson.Elements(like.Data), nil, rest, then)
		}
		return
	}
	for end := 0; end < len(text) && s.tries < mostTries; end++ {
		if text[end] == ' ' || text[end] == ']' {
			s.tries++
			for _, v := range membersSpelled(like, text[:end]) {
				then(v, text[end:])
			}
		}
	}
}

func (s *speller) members(t rawbson.Type, likes, read []byte, text string, then func(v rawbson.Value, rest string)) {
	name, like, likes, more := rawbson.Next(likes)
	lead := "]"
	if more {
		if lead = " "; read == nil {
			lead = ""
		}
		if t == rawbson.Document {
			lead += string(name) + ":"
		}
	}
	if text, fits := strings.CutPrefix(text, lead); fits && !more {
		then(rawbson.Value{Type: t, Data: bsoncore.BuildDocument(nil, read)}, text)
	} else if fits {
		s.value(like, text, func(v rawbson.Value, rest string) {
			s.members(t, likes, append(bsoncore.AppendHeader(slices.Clip(read), bsoncore.Type(v.Type), string(name)), v.Data...), rest, then)
		})
	}
}

// membersSpelled returns the values of one kind that text may stand for within a key.
func membersSpelled(like rawbson.Value, text string) (values []rawbson.Value) {
	add := func(value any, err error) {
		if err == nil {
			values = append(values, valueOf(value))
		}
	}
	switch kindOfType(like.Type) {
	case rawbson.String:
		add(text, nil)
	case rawbson.Double:
		add(bson.ParseDecimal128(text))
		add(strconv.ParseFloat(text, 64))
	case rawbson.Bool:
		add(strconv.ParseBool(text))
	case rawbson.Date:
		add(time.Parse(record.DateKeyLayout, text))
	case rawbson.ObjectID:
		add(bson.ObjectIDFromHex(strings.TrimSuffix(strings.TrimPrefix(text, `ObjectID("`), `")`)))
	case rawbson.Timestamp:
		var t bson.Timestamp
		_, err := fmt.Sscanf(text, "{%d %d}", &t.T, &t.I)
		add(t, err)
	case rawbson.Binary:
		var numbers []byte
		for field := range strings.FieldsFuncSeq(text, func(r rune) bool { return strings.ContainsRune("{[ ]}", r) }) {
			n, _ := strconv.ParseUint(field, 10, 8)
			numbers = append(numbers, byte(n))
		}
		if len(numbers) > 0 && strings.HasSuffix(text, "]}") {
			add(bson.Binary{Subtype: numbers[0], Data: numbers[1:]}, nil)
		}
	default:
		return []rawbson.Value{like}
	}
	return values
}

// spelledLike returns the keys of other kinds, apart from documents, that may have the same text.
func spelledLike(key record.Key) (keys []record.Key) {
	text := key.String()
	if kindOf(key) != rawbson.String {
		return []record.Key{record.StringKey(text)}
	}
	add := func(value any, err error) {
		if err != nil {
			return
		}
		if other := record.AppendKey(nil, valueOf(value)); other.String() == text {
			keys = append(keys, other)
		}
	}
	add(bson.ParseDecimal128(text))
	add(strconv.ParseFloat(text, 64))
	add(bson.ObjectIDFromHex(text))
	add(strconv.ParseBool(text))
	add(time.Parse(record.DateKeyLayout, text))
	if uuid, err := hex.DecodeString(strings.ReplaceAll(text, "-", "")); len(uuid) == 16 {
		add(bson.Binary{Subtype: bson.TypeBinaryUUID, Data: uuid}, err)
		add(bson.Binary{Subtype: bson.TypeBinaryUUIDOld, Data: uuid}, err)
	}
	data, err := base64.StdEncoding.DecodeString(text)
	add(bson.Binary{Data: data}, err)
	return keys
}

func valueOf(value any) rawbson.Value {
	t, data, _ := bson.MarshalValue(value) // the types above always have a BSON form
	return rawbson.Value{Type: rawbson.Type(t), Data: data}
}

// sameKey reports whether the server holds two keys equal.
func sameKey(a, b record.Key) bool {
	return bytes.Equal(a.AppendTypedText(nil), b.AppendTypedText(nil))
}
