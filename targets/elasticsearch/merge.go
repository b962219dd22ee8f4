package elasticsearch

import (
	"encoding/json"

	"github.com/tidwall/gjson"

	"github.com/datastream-director/datastream/plugins/rawbson"
	"github.com/datastream-director/datastream/plugins/record"
)

// ledgerField holds a merged document's ledger, as text, so that it adds only one field to the mapping.
const ledgerField = "_director"

// A ledger says what each namespace last wrote into a merged document. It travels in the document, because the
// two must change together, and because other systems' updates move the server's own version.
type ledger map[string]share

type share struct {
	Version int64 `json:"version"`
	// Fields has the shape of what was written, with 0 for each value that is not an object.
	Fields json.RawMessage `json:"fields"`
}

func ledgerOf(source gjson.Result) ledger {
	var l ledger
	if json.Unmarshal([]byte(source.Get(ledgerField).Str), &l) != nil || l == nil {
		return ledger{}
	}
	return l
}

func (l ledger) appendTo(openObject []byte) ([]byte, error) {
	text, err := json.Marshal(l)
	return rawbson.AppendQuoted(appendName(openObject, ledgerField), text), err
}

func (l ledger) latestVersion() int64 {
	var latest int64
	for _, s := range l {
		latest = max(latest, s.Version)
	}
	return latest
}

// merge returns the stored object with the namespace's earlier fields replaced by the new ones, and notes those.
func (l ledger) merge(r *record.Record, stored, fields gjson.Result) []byte {
	earlier := gjson.ParseBytes(l[r.Namespace].Fields)
	delete(l, r.Namespace)
	var shared []gjson.Result
	for _, other := range l {
		shared = append(shared, gjson.ParseBytes(other.Fields))
	}
	if r.Op != record.Delete {
		l[r.Namespace] = share{r.Version, appendShape(nil, fields)}
	}
	return appendMerged(nil, stored, fields, earlier, shared)
}

// appendMerged leaves out the stored members that are in the shape earlier, unless they are in a shared one too.
func appendMerged(dst []byte, stored, fields, earlier gjson.Result, shared []gjson.Result) []byte {
	kept, fresh, ours := stored.Map(), fields.Map(), earlier.Map()
	dst = append(dst, '{')
	for name, value := range fields.ForEach {
		dst = appendName(dst, name.Str)
		if old := kept[name.Str]; old.IsObject() && value.IsObject() {
			dst = appendMerged(dst, old, value, ours[name.Str], within(shared, name.Str))
		} else {
			dst = append(dst, value.Raw...)
		}
	}
	for name, value := range stored.ForEach {
		if fresh[name.Str].Exists() {
			continue
		}
		shape, others := ours[name.Str], within(shared, name.Str)
		switch {
		case shape.IsObject() && value.IsObject():
			if rest := appendMerged(nil, value, gjson.Result{}, shape, others); len(rest) > len("{}") || others != nil {
				dst = append(appendName(dst, name.Str), rest...)
			}
		case !shape.Exists() || others != nil:
			dst = append(appendName(dst, name.Str), value.Raw...)
		}
	}
	return append(dst, '}')
}

func within(shapes []gjson.Result, name string) []gjson.Result {
	var inner []gjson.Result
	for _, shape := range shapes {
		if member := shape.Get(gjson.Escape(name)); member.Exists() {
			inner = append(inner, member)
		}
	}
	return inner
}

func appendShape(dst []byte, value gjson.Result) []byte {
	if !value.IsObject() {
		return append(dst, '0')
	}
	dst = append(dst, '{')
	for name, inner := range value.ForEach {
		dst = appendShape(appendName(dst, name.Str), inner)
	}
	return append(dst, '}')
}
