package couchtest

import (
	"encoding/binary"
	"fmt"

	"github.com/couchbase/gocbcore/v10/memd"
)

// lookUp serves a sub-document lookup of the whole document and of the virtual attribute $document.
func (c *connection) lookUp(vb *vbucket, p packet) packet {
	n := p.name()
	if _, found := c.manifest.collections[n.collection]; !found {
		return refusal(memd.StatusCollectionUnknown)
	}
	it := vb.live(n)
	if it == nil {
		return refusal(memd.StatusKeyNotFound)
	}
	var results fields
	for specs := p.value; len(specs) > 0; {
		end := 4 + int(binary.BigEndian.Uint16(specs[2:]))
		op, flags, path := memd.SubDocOpType(specs[0]), memd.SubdocFlag(specs[1]), string(specs[4:end])
		value := it.value
		switch specs = specs[end:]; {
		case op == memd.SubDocOpGet && flags == memd.SubdocFlagXattrPath && path == "$document":
			value = describe(vb, it)
		case op != memd.SubDocOpGetDoc || path != "":
			return refusal(memd.StatusNotSupported)
		}
		results = append(results.u16(uint16(memd.StatusSuccess)).u32(uint32(len(value))), value...)
	}
	return packet{cas: it.cas, value: results}
}

func describe(vb *vbucket, it *item) []byte {
	datatype := "raw"
	if it.datatype&memd.DatatypeFlagJSON != 0 {
		datatype = "json"
	}
	return fmt.Appendf(nil, `{"CAS":"0x%016x","vbucket_uuid":"0x%016x","seqno":"0x%016x","revid":"%d","exptime":%d,"flags":%d,"value_bytes":%d,"datatype":[%q],"deleted":false}`,
		it.cas, vb.history[0].uuid, vb.latest[it.name], it.revision, it.expiry, it.flags, len(it.value), datatype)
}
