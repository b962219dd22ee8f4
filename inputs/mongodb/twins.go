package mongodb

import (
	"bytes"
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/datastream-director/datastream/plugins/rawbson"
	"github.com/datastream-director/datastream/plugins/record"
)

// twins finds keys of different types that are spelled the same, such as 7 and "7", and marks the later one as
// shadowed. A collection whose keys are all of one kind and layout costs at most two queries, once.
type twins struct {
	*deployment
	// sorted says that the order of a key's fields is no part of its spelling.
	sorted bool

	mu sync.Mutex
	// kinds holds the one kind of key in each collection, or mixed.
	kinds map[string]rawbson.Type
	// These are kept among the positions: shadowed under its keys.
	shadowed map[string]bool
	layouts  map[string][]layout
}

const mixed rawbson.Type = 0

func newTwins(d *deployment, stored positions) *twins {
	t := &twins{deployment: d, kinds: map[string]rawbson.Type{}, shadowed: map[string]bool{}, layouts: map[string][]layout{}}
	for _, key := range stored.keysWith(layoutPrefix) {
		namespace, _, _ := strings.Cut(strings.TrimPrefix(key, layoutPrefix), "$")
		t.note(namespace, stored[key], positions{})
	}
	for _, key := range stored.keysWith(twinPrefix) {
		namespace, _, _ := strings.Cut(strings.TrimPrefix(key, twinPrefix), "$")
		t.shadowed[key], t.kinds[namespace] = true, mixed
	}
	return t
}

// asSpelled returns the key whose text is the one that counts.
func (t *twins) asSpelled(key record.Key) record.Key {
	if t.sorted {
		return key.Sorted()
	}
	return key
}

// kindOf returns one type for all that compare with each other.
func kindOf(key record.Key) rawbson.Type { return kindOfType(key.Value().Type) }

func kindOfType(t rawbson.Type) rawbson.Type {
	switch t {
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
	namespace, kind, layouts := "", mixed, []layout(nil)
	for i := range records {
		if r := &records[i]; r.Op != record.Drop {
			if r.Namespace != namespace {
				namespace, kind, layouts = r.Namespace, t.kinds[r.Namespace], t.layouts[r.Namespace]
			}
			if kindOf(r.Key) != kind || kind == rawbson.Document && !isAlone(r.Key, layouts) {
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
	if err := t.learnKinds(ctx, records, changes); err != nil {
		return records, err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	found, err := t.find(ctx, records, changes)
	if err != nil {
		return records, err
	}
	elsewhere, err := t.inOtherShards(ctx, found)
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
		twin := t.rival(r.Key, found[spelling{r.Namespace, t.asSpelled(r.Key).String()}])
		if r.Op.HasBody() && elsewhere[string(twin.Key)] { // two shards cannot agree which came first, so both yield
			set(own, false)
			shadow(r)
			continue
		}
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
			shadow(r)
			set(own, r.Op != record.Delete)
		case r.Op == record.Delete && twin.Key != nil:
			set(twinKey(r.Namespace, twin.Key), false)
			twin.Version, twin.Time, twin.Meta = r.Version, r.Time, r.Meta
			i++
			records = slices.Insert(records, i, twin)
		}
	}
	return records, nil
}

// shadow leaves the record's Extra alone, since others may share it.
func shadow(r *record.Record) {
	extra := record.Extra{}
	if r.Extra != nil {
		extra = *r.Extra
	}
	extra.Shadowed, r.Extra = true, &extra
}

// inOtherShards returns the keys that are not this shard's, as text that spells a date may not be.
func (t *twins) inOtherShards(ctx context.Context, found map[spelling][]record.Record) (map[string]bool, error) {
	if t.share.isWhole() || len(found) == 0 {
		return nil, nil
	}
	all, others := slices.Concat(slices.Collect(maps.Values(found))...), map[string]bool{}
	held, err := t.holds(ctx, t.share, all)
	for i := range held {
		others[string(all[i].Key)] = !held[i]
	}
	return others, err
}

// rival returns the one that holds a spelling, or else any, among some documents other than that of a key.
func (t *twins) rival(key record.Key, alike []record.Record) (twin record.Record) {
	for _, other := range alike {
		if !sameKey(other.Key, key) && (twin.Key == nil || !t.shadowed[twinKey(other.Namespace, other.Key)]) {
			twin = other
		}
	}
	return twin
}

// cameSecond judges the first of some records. A copy cannot tell which key is older, and lets the text yield. So
// does a document, whose twin may have passed before its layout was known.
func cameSecond(records []record.Record, twin record.Key) bool {
	r := &records[0]
	if r.Op == record.Copy {
		return kindOf(r.Key) == rawbson.String || kindOf(r.Key) == rawbson.Document
	}
	return r.Op == record.Insert && !slices.ContainsFunc(records, func(later record.Record) bool {
		return later.Op == record.Insert && later.Namespace == r.Namespace && bytes.Equal(later.Key, twin)
	})
}

type spelling struct{ namespace, text string }

// find returns the documents whose keys are spelled like those of the records.
func (t *twins) find(ctx context.Context, records []record.Record, changes positions) (map[spelling][]record.Record, error) {
	wanted := map[string][]record.Key{}
	for i := range records {
		if r := &records[i]; r.Op != record.Drop {
			t.meet(r.Namespace, r.Key, changes)
		}
	}
	for i := range records {
		if r := &records[i]; r.Op != record.Drop {
			keys := t.spelledAlike(r.Key, t.layouts[r.Namespace])
			if t.kinds[r.Namespace] == mixed {
				keys = append(keys, spelledLike(t.asSpelled(r.Key))...)
			}
			wanted[r.Namespace] = append(wanted[r.Namespace], keys...)
		}
	}
	found := map[spelling][]record.Record{}
	for namespace, keys := range wanted {
		err := t.fetch(ctx, namespace, keys, func(doc document) error {
			twin := doc.into(record.Record{Op: record.Update, Format: record.BSON, Namespace: namespace}, new(arena))
			text := spelling{namespace, t.asSpelled(twin.Key).String()}
			found[text] = append(found[text], twin)
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return found, nil
}

// learnKinds meets the two ends of the _id index, in which each kind is one run, for the namespaces that are new.
func (t *twins) learnKinds(ctx context.Context, records []record.Record, changes positions) error {
	unknown := map[string]bool{}
	t.mu.Lock()
	for i := range records {
		if _, known := t.kinds[records[i].Namespace]; !known && records[i].Op != record.Drop {
			unknown[records[i].Namespace] = true
		}
	}
	t.mu.Unlock()
	namespaces := sortedKeys(unknown)
	return t.overlap(ctx, len(namespaces), func(ctx context.Context, i int) error {
		ends, err := t.outermostKeys(ctx, namespaces[i])
		t.learn(namespaces[i], ends, changes)
		return err
	})
}

// learn takes the keys at the two ends of a namespace.
func (t *twins) learn(namespace string, ends []record.Key, changes positions) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, end := range ends {
		t.meet(namespace, end, changes)
	}
}

// meet notes a key's kind and layout.
func (t *twins) meet(namespace string, key record.Key, changes positions) {
	if kind, known := t.kinds[namespace]; known && kind != kindOf(key) {
		t.kinds[namespace] = mixed
	} else {
		t.kinds[namespace] = kindOf(key)
	}
	t.note(namespace, key, changes)
}

// outermostKeys returns a namespace's least and greatest key, if it has any.
func (d *deployment) outermostKeys(ctx context.Context, namespace string) (ends []record.Key, err error) {
	keys := d.collection(cmp.Or(d.keysOf(namespace), namespace))
	for _, direction := range []int{1, -1} {
		end, err := keys.FindOne(ctx, bson.D{}, options.FindOne().SetSort(byID(direction)).SetProjection(byID(1))).Raw()
		if errors.Is(err, mongo.ErrNoDocuments) {
			break
		} else if err != nil {
			return nil, err
		}
		ends = append(ends, record.AppendKey(nil, documentOf(end).id))
	}
	return ends, nil
}

// forget clears what is known of a collection that is gone.
func (t *twins) forget(namespace string, changes positions) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, l := range t.layouts[namespace] {
		changes[layoutKey(namespace, l.hash)] = nil
	}
	delete(t.layouts, namespace)
	delete(t.kinds, namespace)
	maps.DeleteFunc(t.shadowed, func(key string, _ bool) bool {
		ours := strings.HasPrefix(key, twinPrefix+namespace+"$")
		if ours {
			changes[key] = nil
		}
		return ours
	})
}
