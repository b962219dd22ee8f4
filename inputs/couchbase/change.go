package couchbase

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"slices"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/couchbase/gocbcore/v10/memd"
	"github.com/klauspost/compress/snappy"

	"github.com/datastream-director/datastream/plugins/rawbson"
	"github.com/datastream-director/datastream/plugins/record"
)

// addChange makes a record of a mutation or a deletion, if any target is to hear of it.
func (r *reader) addChange(e *event) {
	vb, to := e.vb, &r.out.records
	namespace, selected := r.namespaces[e.CollectionID]
	if !selected || !r.InternalKeys && isInternal(e.Key) {
		return
	}
	again := e.SeqNo <= vb.Sent
	if again {
		if to = r.audience(namespace); to == nil {
			return
		}
	}
	out := record.Record{Op: record.Update, Namespace: namespace, Version: vb.Base + int64(e.SeqNo), Time: e.time()}
	if e.kind == mutated {
		out.Body, out.Extra = r.bodyOf(e, &r.out)
	}
	// A snapshot from the very start has each key once, so nothing in it follows an earlier change.
	first := vb.fromStart && e.snapStart == 0
	switch {
	case out.Body == nil && out.Extra == nil:
		// What was a document and is now something else must go too.
		if first && r.pristine || e.kind == mutated && e.RevNo == 1 && !vb.Repairing || !utf8.Valid(e.Key) {
			return
		}
		out.Op = record.Delete
	case first || again || vb.Repairing:
		out.Op = record.Copy
	case e.RevNo == 1:
		out.Op = record.Insert
	}
	if vb.Repairing && out.Op != record.Delete {
		vb.kept[e.CollectionID] = append(vb.kept[e.CollectionID], record.KeepHash(e.Key))
	}
	if out.Key = r.out.keep(rawbson.AppendString(append(r.out.arena, byte(rawbson.String)), e.Key)); !r.start.SkipMeta {
		out.Meta = r.out.keep(appendMeta(r.out.arena, e))
	}
	*to, r.version = append(*to, out), max(r.version, out.Version)
}

// time reads the CAS, which is a clock in nanoseconds.
func (e *event) time() int64 { return int64(e.Cas / uint64(time.Millisecond)) }

// isInternal knows the keys of Sync Gateway, of transactions and of connectors' checkpoints.
func isInternal(key []byte) bool {
	return bytes.HasPrefix(key, []byte("_sync:")) || bytes.HasPrefix(key, []byte("_txn:")) || bytes.HasPrefix(key, []byte("_connector:"))
}

// bodyOf returns a mutation's document. It returns neither that nor a fault for a value that is not one.
func (in *input) bodyOf(e *event, out *outbox) (body []byte, fault *record.Extra) {
	value, datatype := e.Value, memd.DatatypeFlag(e.Datatype)
	if datatype&memd.DatatypeFlagJSON == 0 {
		return nil, nil
	}
	if datatype&memd.DatatypeFlagCompressed != 0 {
		var err error
		if value, err = out.decompress(value); err != nil {
			return e.Value, &record.Extra{Unreadable: fmt.Sprintf("the value cannot be decompressed (%v); write the document again", err)}
		}
	}
	if value = bytes.TrimSpace(value); !bytes.HasPrefix(value, []byte("{")) {
		if !in.WrapCounters || !isCounter(value) {
			return nil, nil
		}
		value = out.keep(fmt.Appendf(out.arena, `{"value":%s}`, value))
	}
	if !utf8.Valid(e.Key) {
		return value, &record.Extra{Unreadable: "the key is not UTF-8; store the document under one that is"}
	}
	return value, nil
}

func isCounter(value []byte) bool {
	_, err := strconv.ParseUint(string(value), 10, 64)
	return err == nil
}

func (o *outbox) decompress(value []byte) ([]byte, error) {
	const largestValue = 64 << 20 // well above the server's limit
	size, err := snappy.DecodedLen(value)
	if err != nil || size > largestValue {
		return nil, snappy.ErrCorrupt
	}
	return snappy.Decode(o.keep(slices.Grow(o.arena, size)[:len(o.arena)+size]), value)
}

// appendMeta writes the fields of the Elasticsearch connector's metadata, whose numbers are signed.
func appendMeta(dst []byte, e *event) []byte {
	var revision [16]byte
	binary.BigEndian.PutUint64(revision[0:], e.Cas)
	binary.BigEndian.PutUint32(revision[8:], e.Expiry)
	binary.BigEndian.PutUint32(revision[12:], e.Flags)
	dst = rawbson.AppendQuoted(append(dst, `{"id":`...), e.Key)
	dst = strconv.AppendUint(append(dst, `,"rev":"`...), e.RevNo, 10)
	dst = hex.AppendEncode(append(dst, '-'), revision[:])
	dst = strconv.AppendInt(append(dst, `","flags":`...), int64(int32(e.Flags)), 10)
	dst = strconv.AppendInt(append(dst, `,"expiration":`...), int64(e.Expiry), 10)
	dst = strconv.AppendInt(append(dst, `,"vbucket":`...), int64(e.vb.id), 10)
	dst = strconv.AppendInt(append(dst, `,"vbuuid":`...), int64(e.vb.UUID), 10)
	dst = strconv.AppendInt(append(dst, `,"seqno":`...), int64(e.SeqNo), 10)
	dst = strconv.AppendInt(append(dst, `,"revSeqno":`...), int64(e.RevNo), 10)
	dst = strconv.AppendInt(append(dst, `,"cas":`...), int64(e.Cas), 10)
	dst = strconv.AppendInt(append(dst, `,"lockTime":`...), int64(e.LockTime), 10)
	return append(dst, '}')
}
