package couchtest

import (
	"encoding/binary"
	"slices"
	"strconv"

	"github.com/couchbase/gocbcore/v10/memd"
)

// producer is the DCP side of a connection.
type producer struct {
	streams []*stream
	// turn is the stream that sends next.
	turn                        int
	bufferSize, unacknowledged  int
	deleteTimes, expiryMessages bool
}

type stream struct {
	*vbucket
	id     uint16
	opaque uint32
	// sent is the last seqno that was sent or passed over.
	sent, snapEnd, end uint64
	// purgedAtStart is the last tombstone that the stream does not get.
	purgedAtStart uint64
	marked        bool
	closing       bool
}

func (c *connection) configure(p packet) packet {
	switch {
	case p.command == memd.CmdDcpOpenConnection:
		c.deleteTimes = memd.DcpOpenFlag(binary.BigEndian.Uint32(p.extras[4:]))&memd.DcpOpenFlagIncludeDeleteTimes != 0
	case string(p.key) == "connection_buffer_size":
		c.bufferSize, _ = strconv.Atoi(string(p.value))
	case string(p.key) == "enable_expiry_opcode":
		c.expiryMessages = c.deleteTimes
	}
	return answer(nil)
}

func (c *connection) streamOf(vb *vbucket) int {
	return slices.IndexFunc(c.streams, func(s *stream) bool { return s.vbucket == vb })
}

func (c *connection) openStream(vb *vbucket, p packet) packet {
	number := func(i int) uint64 { return binary.BigEndian.Uint64(p.extras[8*i:]) }
	r, end := request{start: number(1), uuid: number(3), snapStart: number(4), snapEnd: number(5)}, number(2)
	if c.streamOf(vb) >= 0 {
		return refusal(memd.StatusKeyExists)
	}
	if r.start > end || r.start < r.snapStart || r.start > r.snapEnd {
		c.stats.BadRanges++
		return refusal(memd.StatusRangeError)
	}
	if to, needed := vb.rollback(r); needed {
		c.stats.Rollbacks++
		return packet{vbucket: uint16(memd.StatusRollback), value: fields{}.u64(to)}
	}
	c.streams = append(c.streams, &stream{
		vbucket: vb, id: p.vbucket, opaque: p.opaque, sent: r.start, snapEnd: r.start, end: end, purgedAtStart: vb.purged,
	})
	return failoverLog(vb)
}

func (c *connection) closeStream(vb *vbucket) packet {
	at := c.streamOf(vb)
	if at < 0 {
		return refusal(memd.StatusKeyNotFound)
	}
	c.streams[at].closing = true
	return answer(nil)
}

// produce fills the outbox from the streams in turn, as far as flow control allows.
func (c *connection) produce() {
	const messagesInATurn = 64
	for idle := 0; idle < len(c.streams) && c.hasRoom(); idle++ {
		c.turn = (c.turn + 1) % len(c.streams)
		s := c.streams[c.turn]
		for n := 0; n < messagesInATurn && c.hasRoom() && c.step(s); n++ {
			idle = -1
		}
	}
}

func (c *connection) hasRoom() bool {
	const writeSize = 256 << 10
	return len(c.outbox) < writeSize && (c.bufferSize == 0 || c.unacknowledged < c.bufferSize)
}

// step moves a stream on by one message, and reports whether it may have more.
func (c *connection) step(s *stream) bool {
	switch {
	case s.closing:
		return c.endStream(s, memd.StreamEndClosed)
	case s.active != c.node:
		return c.endStream(s, memd.StreamEndStateChanged)
	case s.sent >= s.end && s.sent == s.snapEnd:
		return c.endStream(s, memd.StreamEndOK)
	case s.sent >= s.high():
		return false
	case s.sent == s.snapEnd:
		const memory, disk = 1, 2
		start, source := s.sent+1, uint32(memory)
		if !s.marked {
			start, source = s.sent, disk
		}
		s.snapEnd, s.marked = s.high(), true
		c.push(s, &packet{command: memd.CmdDcpSnapshotMarker, extras: fields{}.u64(start).u64(s.snapEnd).u32(source)})
		return true
	case c.allowance == 0:
		return false
	}
	s.sent++
	c.pushItem(s, &s.items[s.sent-1])
	return true
}

func (c *connection) endStream(s *stream, reason memd.StreamEndStatus) bool {
	c.push(s, &packet{command: memd.CmdDcpStreamEnd, extras: fields{}.u32(uint32(reason))})
	c.streams = slices.DeleteFunc(c.streams, func(other *stream) bool { return other == s })
	return false
}

func (c *connection) pushItem(s *stream, it *item) {
	var extras [32]byte
	var key [256]byte
	p := packet{command: it.command, cas: it.cas, datatype: it.datatype, key: key[:0], value: it.value}
	head := fields(extras[:0]).u64(s.sent)
	_, exists := c.manifest.collections[it.collection]
	superseded := it.successor != 0 && it.successor <= s.snapEnd
	switch {
	case it.command == memd.CmdDcpEvent:
		p.extras, p.key = append(head.u32(uint32(it.event)), 0), []byte(it.key)
		c.push(s, &p)
		return
	case superseded, !exists, it.isTombstone() && s.sent <= s.purgedAtStart:
		if s.sent == s.snapEnd {
			c.push(s, &packet{command: memd.CmdDcpSeqNoAdvanced, extras: head})
		}
		return
	}
	switch head, when := head.u64(it.revision), uint32(it.cas/1e9); {
	case it.command == memd.CmdDcpMutation:
		p.extras = append(head.u32(it.flags).u32(it.expiry).u32(0), 0, 0, 0)
	case it.command == memd.CmdDcpExpiration && c.expiryMessages:
		p.extras = head.u32(when)
	case c.deleteTimes || c.has(memd.FeatureCollections):
		p.command, p.extras = memd.CmdDcpDeletion, append(head.u32(when), 0)
	default:
		p.command, p.extras = memd.CmdDcpDeletion, head.u16(0)
	}
	if it.compressed != nil && c.has(memd.FeatureSnappy) {
		p.value, p.datatype = it.compressed, p.datatype|memd.DatatypeFlagCompressed
	}
	if c.has(memd.FeatureCollections) {
		p.key = binary.AppendUvarint(p.key, uint64(it.collection))
	}
	p.key = append(p.key, it.key...)
	c.push(s, &p)
	if c.stats.Documents++; c.allowance > 0 {
		c.allowance--
	}
}

func (c *connection) push(s *stream, p *packet) {
	before := len(c.outbox)
	p.magic, p.vbucket, p.opaque = memd.CmdMagicReq, s.id, s.opaque
	c.outbox = p.appendTo(c.outbox)
	c.unacknowledged += len(c.outbox) - before
}
