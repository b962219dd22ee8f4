package elasticsearch

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/zeebo/xxh3"

	"github.com/datastream-director/datastream/plugins/rawbson"
	"github.com/datastream-director/datastream/plugins/record"
)

const timestampField = "@timestamp"

// isMetadata reports whether some version of the servers keeps a top-level name for itself.
func isMetadata(name string) bool {
	switch name {
	case "_id", "_index", "_type", "_source", "_routing", "_version", "_seq_no", "_primary_term", "_ignored", "_ignored_source",
		"_field_names", "_nested_path", "_tier", "_tsid", "_feature", "_index_mode", inferenceField, "_data_stream_timestamp":
		return true
	}
	return false
}

// isTaken reports whether a top-level name belongs to the server, or to what this target adds.
func (t *target) isTaken(name string) bool {
	switch {
	case t.Patches && name == t.PatchesField:
		return true
	case name == ledgerField:
		return t.Mode == modeMerge
	case name == timestampField, name == "_source_id", name == "_source_op", name == "_source_namespace", name == "_source_version":
		return t.Mode == modeHistory
	}
	return isMetadata(name)
}

// appendDocument appends a record as the JSON object that is indexed for it.
func (b *batch) appendDocument(dst []byte, r *record.Record) ([]byte, error) {
	start := len(dst)
	if r.Op.HasBody() {
		if len(r.Body) == 0 {
			return dst, errors.New("it is empty")
		}
		// The key of an appended record is a hash, so its _id would be lost unless the id is made from it.
		b.encoder.OmitID = r.Op != record.Append || b.ID == "{_id}"
		var err error
		if dst, err = r.EncodeJSON(dst, &b.encoder); err != nil {
			return dst, err
		}
		if dst = dst[:start+len(bytes.TrimRight(dst[start:], " \t\r"))]; len(dst) == start || dst[len(dst)-1] != '}' {
			return dst, errors.New("it is not an object")
		}
		if b.mayHaveTakenName(r) {
			dst = b.renameTaken(dst, start)
		}
	} else {
		dst = append(dst, "{}"...)
	}
	switch {
	case b.Mode == modeHistory:
		dst = appendChange(reopen(dst), r)
	case b.DataStream && !gjson.GetBytes(dst[start:], `\@timestamp`).Exists():
		dst = append(appendTimestamp(reopen(dst), r), '}')
	}
	return dst, nil
}

// mayHaveTakenName spares nearly every document a second reading.
func (b *batch) mayHaveTakenName(r *record.Record) bool {
	if b.Patches || b.Mode == modeHistory {
		return true
	}
	if r.Format == record.JSON {
		for rest := r.Body; ; {
			i := bytes.IndexByte(rest[1:], '_') + 1
			if i == 0 || rest[i-1] == '"' {
				return i > 0
			}
			rest = rest[i:]
		}
	}
	for name, _, rest, ok := rawbson.Next(rawbson.Elements(r.Body)); ok; name, _, rest, ok = rawbson.Next(rest) {
		if len(name) > 0 && name[0] == '_' && (string(name) != "_id" || !b.encoder.OmitID) && b.isTaken(string(name)) {
			return true
		}
	}
	return false
}

// renameTaken puts underscores after each taken top-level name of the object at dst[start:], until it is free.
func (b *batch) renameTaken(dst []byte, start int) []byte {
	object := gjson.ParseBytes(dst[start:])
	taken := false
	for name := range object.ForEach {
		taken = taken || b.isTaken(name.Str)
	}
	if !taken {
		return dst
	}
	dst = append(dst[:start], '{')
	for name, value := range object.ForEach {
		free := name.Str
		for b.isTaken(free) || free != name.Str && object.Get(gjson.Escape(free)).Exists() {
			free += "_"
		}
		if free != name.Str {
			b.renamed++
		}
		dst = append(appendName(dst, free), value.Raw...)
	}
	return append(dst, '}')
}

// reopen takes the closing brace off the object that dst ends with, so that members can follow.
func reopen(dst []byte) []byte { return bytes.TrimRight(dst[:len(dst)-1], " \t\r\n") }

// appendName starts a member of the open object that dst ends with.
func appendName(dst []byte, name string) []byte {
	if dst[len(dst)-1] != '{' {
		dst = append(dst, ',')
	}
	return append(rawbson.AppendQuoted(dst, []byte(name)), ':')
}

func appendTimestamp(dst []byte, r *record.Record) []byte {
	dst, _ = rawbson.AppendDateText(append(appendName(dst, timestampField), '"'), r.Time)
	return append(dst, '"')
}

// appendChange closes a history's document with the facts of its change.
func appendChange(dst []byte, r *record.Record) []byte {
	dst = appendTimestamp(dst, r)
	if r.Op != record.Drop {
		dst = rawbson.AppendQuoted(appendName(dst, "_source_id"), r.ID)
	}
	dst = rawbson.AppendQuoted(appendName(dst, "_source_op"), []byte(r.Op.String()))
	dst = rawbson.AppendQuoted(appendName(dst, "_source_namespace"), []byte(r.Namespace))
	return append(strconv.AppendInt(appendName(dst, "_source_version"), r.Version, 10), '}')
}

// changeID names one change of one document, and is the same when that change is replayed.
func changeID(r *record.Record) []byte {
	var buffer [128]byte
	facts := binary.BigEndian.AppendUint64(append(buffer[:0], byte(r.Op)), uint64(r.Version))
	if r.Version == 0 && r.Op != record.Append { // nothing else tells such changes apart
		facts = binary.BigEndian.AppendUint64(facts, xxh3.HashSeed(r.Body, uint64(r.Time)))
	}
	facts = append(append(append(append(facts, r.Namespace...), 0), r.Key...), r.ID...)
	sum := xxh3.Hash128(facts).Bytes()
	return hex.AppendEncode(make([]byte, 0, 2*len(sum)), sum[:])
}

// blankField returns the quoted path of the first field whose name, or a dotted part of it, is blank.
func blankField(value gjson.Result, depth int) (path string, found bool) {
	const deepest = 50 // each level reads its value again
	if value.Type != gjson.JSON || depth > deepest {
		return "", false
	}
	isBlank := func(part string) bool { return strings.TrimSpace(part) == "" }
	for name, inner := range value.ForEach {
		if value.IsObject() && slices.ContainsFunc(strings.Split(name.Str, "."), isBlank) {
			return name.Raw, true
		}
		if path, found := blankField(inner, depth+1); found && value.IsObject() {
			return name.Raw + "." + path, true
		} else if found {
			return path, true
		}
	}
	return "", false
}
