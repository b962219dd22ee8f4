package couchtest

import (
	"encoding/binary"
	"errors"
	"io"

	"github.com/couchbase/gocbcore/v10/memd"
)

const headerSize = 24

// packet is framed here and not by the client's library, so that the two cannot share a mistake.
type packet struct {
	magic    memd.CmdMagic
	command  memd.CmdCode
	datatype memd.DatatypeFlag
	// vbucket holds the status in a response.
	vbucket            uint16
	opaque             uint32
	cas                uint64
	extras, key, value []byte
}

func readPacket(r io.Reader) (packet, error) {
	var header [headerSize]byte
	if _, err := io.ReadFull(r, header[:]); err != nil {
		return packet{}, err
	}
	const largestBody = 32 << 20
	wire := binary.BigEndian
	keyStart, size := int(header[4]), int(wire.Uint32(header[8:]))
	keyEnd := keyStart + int(wire.Uint16(header[2:]))
	if memd.CmdMagic(header[0]) != memd.CmdMagicReq || keyEnd > size || size > largestBody {
		return packet{}, errors.New("this is not a request")
	}
	body := make([]byte, size)
	_, err := io.ReadFull(r, body)
	return packet{
		command: memd.CmdCode(header[1]), vbucket: wire.Uint16(header[6:]), opaque: wire.Uint32(header[12:]),
		extras: body[:keyStart], key: body[keyStart:keyEnd], value: body[keyEnd:],
	}, err
}

func (p *packet) appendTo(dst []byte) []byte {
	header := append(fields(dst), byte(p.magic), byte(p.command)).u16(uint16(len(p.key)))
	header = append(header, byte(len(p.extras)), byte(p.datatype)).u16(p.vbucket)
	header = header.u32(uint32(len(p.extras) + len(p.key) + len(p.value))).u32(p.opaque).u64(p.cas)
	return append(append(append(header, p.extras...), p.key...), p.value...)
}

// name reads a key that starts with its collection's id.
func (p *packet) name() name {
	id, size := binary.Uvarint(p.key)
	return name{uint32(id), string(p.key[size:])}
}

// fields is a run of big-endian integers.
type fields []byte

func (f fields) u16(n uint16) fields { return binary.BigEndian.AppendUint16(f, n) }
func (f fields) u32(n uint32) fields { return binary.BigEndian.AppendUint32(f, n) }
func (f fields) u64(n uint64) fields { return binary.BigEndian.AppendUint64(f, n) }

func answer(value []byte) packet { return packet{value: value} }

func refusal(status memd.StatusCode) packet { return packet{vbucket: uint16(status)} }
