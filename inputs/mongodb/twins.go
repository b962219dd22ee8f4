package mongodb

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/datastream-director/datastream/plugins/rawbson"
	"github.com/datastream-director/datastream/plugins/record"
)

// twins finds keys of different types that are spelled the same, such as 7 and "7", and marks the later one as
// shadowed. A collection whose keys are all of one kind costs two queries, once.
type twins struct {
	*deployment
	mu sync.Mutex
	// kinds holds the one kind of key in each collection, or mixed.
	kinds map[string]rawbson.Type
	// shadowed is kept among the positions, under these keys.
	shadowed map[string]bool
}

const mixed rawbson.Type = 0

func newTwins(d *deployment, stored positions) *twins {
	t := &twins{deployment: d, kinds: map[string]rawbson.Type{}, shadowed: map[string]bool{}}
	for _, key := range stored.keysWith(twinPrefix) {
		namespace, _, _ := strings.Cut(strings.TrimPrefix(key, twinPrefix), "$")
		t.shadowed[key], t.kinds[namespace] = true, mixed
	}
	return t
}

// kindOf returns one type for all that compare with each other.
func kindOf(key record.Key) rawbson.Type {
	switch t := key.Value().Type; t {
	case rawbson.Int32, rawbson.Int64, rawbson.Decimal:
		return rawbson.Double
	case rawbson.Symbol:
		return rawbson.String
	default:
		return t
	}
}

// twinKey has a $ after the namespace, which no namespace holds.
func twinKey(namespace string, key record.Key) string {
	return twinPrefix + namespace + "$" + hex.EncodeToString(key.AppendTypedText(nil))
}

// mayHaveAny reports whether mark would have to ask the server.
func (t *twins) mayHaveAny(records []record.Record) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	namespace, kind := "", mixed
	for i := range records {
		if r := &records[i]; r.Op != record.Drop {
			if r.Namespace != namespace {
				namespace, kind = r.Namespace, t.kinds[r.Namespace]
			}
			if kindOf(r.Key) != kind {
				return true
			}
		}
	}
	return false
}

// mark sets Shadowed where it is due. After the delete of a key that has a twin it adds the twin's document, which
// now has the spelling to itself.
func (t *twins) mark(ctx context.Context, records []record.Record, changes positions) ([]record.Record, error) {
	if !t.mayHaveAny(records) {
		return records, nil
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	found, err := t.find(ctx, records)
	if err != nil {
		return records, err
	}
	set := func(key string, shadowed bool) {
		if shadowed {
			t.shadowed[key], changes[key] = true, []byte{1}
		} else if t.shadowed[key] {
			delete(t.shadowed, key)
			changes[key] = nil
		}
	}
	for i := 0; i < len(records) && len(found)+len(t.shadowed) > 0; i++ {
		r := &records[i]
		own := twinKey(r.Namespace, r.Key)
		twin := found[spelling{r.Namespace, r.Key.String(), kindOf(r.Key) != rawbson.String}]
		if twin.Key != nil && r.Op.HasBody() && !t.shadowed[own] && !t.shadowed[twinKey(r.Namespace, twin.Key)] {
			if cameSecond(records[i:], twin.Key) {
				set(own, true)
			} else {
				set(twinKey(r.Namespace, twin.Key), true)
			}
		}
		switch {
		case t.shadowed[own] && twin.Key == nil && r.Op == record.Copy:
			set(own, false)
		case t.shadowed[own]:
			extra := record.Extra{}
			if r.Extra != nil {
				extra = *r.Extra
			}
			extra.Shadowed, r.Extra = true, &extra
			set(own, r.Op != record.Delete)
		case r.Op == record.Delete && twin.Key != nil:
			set(twinKey(r.Namespace, twin.Key), false)
			twin.Version, twin.Time = r.Version, r.Time
			i++
			records = slices.Insert(records, i, twin)
		}
	}
	return records, nil
}

// cameSecond judges the first of some records. A copy cannot tell which key is older, and lets the text yield.
func cameSecond(records []record.Record, twin record.Key) bool {
	r := &records[0]
	if r.Op == record.Copy {
		return kindOf(r.Key) == rawbson.String
	}
	return r.Op == record.Insert && !slices.ContainsFunc(records, func(later record.Record) bool {
		return later.Op == record.Insert && later.Namespace == r.Namespace && bytes.Equal(later.Key, twin)
	})
}

type spelling struct {
	namespace, text string
	isString        bool
}

// find returns the documents whose keys are spelled like those of the records.
func (t *twins) find(ctx context.Context, records []record.Record) (map[spelling]record.Record, error) {
	wanted := map[string][]record.Key{}
	for i := range records {
		r := &records[i]
		if r.Op == record.Drop {
			continue
		}
		kind, known := t.kinds[r.Namespace]
		if !known {
			var err error
			if kind, err = t.kindIn(ctx, r.Namespace, r.Key); err != nil {
				return nil, err
			}
		}
		if kind != kindOf(r.Key) {
			kind = mixed
		}
		t.kinds[r.Namespace] = kind
	}
	for i := range records {
		if r := &records[i]; r.Op != record.Drop && t.kinds[r.Namespace] == mixed {
			wanted[r.Namespace] = append(wanted[r.Namespace], spelledLike(r.Key)...)
		}
	}
	found := map[spelling]record.Record{}
	for namespace, keys := range wanted {
		err := findByKeys(ctx, t.collection(namespace), keys, func(id rawbson.Value, document []byte) error {
			key := record.AppendKey(nil, id)
			found[spelling{namespace, key.String(), kindOf(key) == rawbson.String}] = record.Record{
				Op: record.Update, Format: record.BSON, Namespace: namespace, Key: key, Body: bytes.Clone(document),
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return found, nil
}

// kindIn compares a key with the two ends of the _id index, in which each kind is one run.
func (t *twins) kindIn(ctx context.Context, namespace string, key record.Key) (rawbson.Type, error) {
	for _, direction := range []int{1, -1} {
		end, err := t.collection(namespace).FindOne(ctx, bson.D{}, options.FindOne().SetSort(byID(direction)).SetProjection(byID(1))).Raw()
		if errors.Is(err, mongo.ErrNoDocuments) {
			break
		}
		if id, _ := rawbson.Lookup(end, "_id"); err != nil || kindOf(record.AppendKey(nil, id)) != kindOf(key) {
			return mixed, err
		}
	}
	return kindOf(key), nil
}

// spelledLike returns the keys of other kinds that may have the same text.
func spelledLike(key record.Key) []record.Key {
	text := key.String()
	if kindOf(key) != rawbson.String {
		return []record.Key{record.StringKey(text)}
	}
	var keys []record.Key
	add := func(t bson.Type, data []byte, err error) {
		if other := record.AppendKey(nil, rawbson.Value{Type: rawbson.Type(t), Data: data}); err == nil && other.String() == text {
			keys = append(keys, other)
		}
	}
	if n, err := bson.ParseDecimal128(text); err == nil {
		add(bson.MarshalValue(n))
	}
	if n, err := strconv.ParseFloat(text, 64); err == nil {
		add(bson.MarshalValue(n))
	}
	if id, err := bson.ObjectIDFromHex(text); err == nil {
		add(bson.MarshalValue(id))
	}
	if b, err := strconv.ParseBool(text); err == nil {
		add(bson.MarshalValue(b))
	}
	if date, err := time.Parse(record.DateKeyLayout, text); err == nil {
		add(bson.MarshalValue(date))
	}
	if uuid, err := hex.DecodeString(strings.ReplaceAll(text, "-", "")); err == nil && len(uuid) == 16 {
		add(bson.MarshalValue(bson.Binary{Subtype: bson.TypeBinaryUUID, Data: uuid}))
		add(bson.MarshalValue(bson.Binary{Subtype: bson.TypeBinaryUUIDOld, Data: uuid}))
	}
	if data, err := base64.StdEncoding.DecodeString(text); err == nil {
		add(bson.MarshalValue(bson.Binary{Data: data}))
	}
	return keys
}

// forget clears what is known of a collection that is gone.
func (t *twins) forget(namespace string, changes positions) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.kinds, namespace)
	maps.DeleteFunc(t.shadowed, func(key string, _ bool) bool {
		ours := strings.HasPrefix(key, twinPrefix+namespace+"$")
		if ours {
			changes[key] = nil
		}
		return ours
	})
}
