package elasticsearch

import (
	"slices"
	"strconv"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"github.com/tidwall/gjson"

	"github.com/datastream-director/datastream/plugins/rawbson"
	"github.com/datastream-director/datastream/plugins/record"
)

// appendRevision appends an operation that builds on the stored document, or nothing if that is already past it.
func (b *batch) appendRevision(dst []byte, op *operation) ([]byte, error) {
	r := &b.records[op.record]
	var source gjson.Result
	if op.stored != nil {
		source = op.stored.source
	}
	before := b.withoutBookkeeping(source)
	after, err := b.appendDocument(nil, r)
	if err != nil {
		return dst, err
	}
	var owners ledger
	if b.Mode == modeMerge {
		owners, op.conditional = ledgerOf(source), true
		own, known := owners[r.Namespace]
		switch {
		case r.Version > 0 && r.Version < own.Version && !r.Overrides():
			return dst, nil
		case r.Op == record.Delete && !known && r.Namespace != "" && len(owners) > 0:
			return dst, nil
		case r.Op == record.Delete && (!known || len(owners) == 1):
			return appendAction(dst, op), nil
		case op.stored == nil:
			op.action = actionCreate
		default:
			op.action = actionIndex
		}
		after = owners.merge(r, gjson.ParseBytes(before), gjson.ParseBytes(after))
	}
	document := reopen(slices.Clone(after))
	if b.Patches {
		document = appendName(document, b.PatchesField)
		if document, err = appendPatches(document, source.Get(gjson.Escape(b.PatchesField)), before, after, r.Time); err != nil {
			return dst, err
		}
	}
	if owners != nil {
		if document, err = owners.appendTo(document); err != nil {
			return dst, err
		}
	}
	// Another system may have stored its document with line ends between the tokens.
	line := record.Record{Body: append(document, '}')}
	dst, err = line.AppendJSON(appendAction(dst, op))
	return append(dst, '\n'), err
}

func (b *batch) withoutBookkeeping(source gjson.Result) []byte {
	object := []byte{'{'}
	for name, value := range source.ForEach {
		if ours := b.Patches && name.Str == b.PatchesField || b.Mode == modeMerge && name.Str == ledgerField; !ours && name.Str != inferenceField {
			object = append(appendName(object, name.Str), value.Raw...)
		}
	}
	return append(object, '}')
}

// appendPatches appends the list of patches, with one more unless nothing changed, as after a replay or a new copy.
func appendPatches(dst []byte, list gjson.Result, before, after []byte, millis int64) ([]byte, error) {
	patches, patch := list.Array(), after
	if len(patches) > 0 {
		var err error
		if patch, err = jsonpatch.CreateMergePatch(before, after); err != nil {
			return dst, err
		}
		if string(patch) == "{}" {
			return append(dst, list.Raw...), nil
		}
	}
	dst = append(dst, '[')
	for _, earlier := range patches {
		dst = append(append(dst, earlier.Raw...), ',')
	}
	dst = strconv.AppendInt(append(dst, `{"v":`...), int64(len(patches)+1), 10)
	dst = strconv.AppendInt(append(dst, `,"ts":`...), millis/1000, 10)
	return append(rawbson.AppendQuoted(append(dst, `,"p":`...), patch), "}]"...), nil
}
