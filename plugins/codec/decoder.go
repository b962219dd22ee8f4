package codec

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/datastream-director/datastream/plugins/record"
)

const (
	chunkBytes   = 512 << 10
	batchRecords = 8192
	// batchBytes bounds the bodies that are made, which a long CSV header multiplies.
	batchBytes = 4 << 20
	// excerptBytes is how much of an oversized record its dead letter keeps.
	excerptBytes  = 1024
	byteOrderMark = "\uFEFF"
)

// Source is a file or an object.
type Source struct {
	// Name stands for the source in messages, and Identity in its records' keys.
	Name, Identity string
	// Namespace and Meta go to each record.
	Namespace string
	Meta      []byte
	// Reader gives the stored bytes from Start on, which is 0 or the mark's Restart. From 0, all the text before the
	// mark is verified, and otherwise the last of it.
	Reader io.Reader
	Start  int64
	// Growing holds back a last record that has no end yet.
	Growing bool
}

// Deliver takes some records, and the mark that follows them. Their memory is used again when it returns.
type Deliver func(records []record.Record, at Mark, last bool) error

// Decode delivers the records after a mark. A record that cannot be read is delivered as unreadable. The error is
// ErrChanged, a *Refusal, or that of the reader, of deliver or of ctx.
func (c *Codec) Decode(ctx context.Context, source Source, from Mark, deliver Deliver) error {
	m, ok := c.decoders.Get().(*memory)
	if !ok {
		m = new(memory)
	}
	defer c.decoders.Put(m)
	m.buffer, m.keys, m.records, m.bodies = m.buffer[:0], m.keys[:0], m.records[:0], m.bodies[:0]
	d := &decoder{memory: m, codec: c, source: source, deliver: deliver}
	d.window = int(c.settings.MaxLineBytes) + len(byteOrderMark+"\r\n")
	text, converted, err := m.unpacker.open(c, &d.source)
	if err != nil {
		return err
	}
	if err := d.seek(ctx, text, from); err != nil {
		return err
	}
	d.at.Converted, d.Context = converted, &d.at.Context
	d.framer = c.framer(&m.workspace)
	return d.run(ctx, text)
}

// Verify returns ErrChanged unless the stored bytes start with the text before a mark.
func (c *Codec) Verify(ctx context.Context, stored io.Reader, at Mark) error {
	d := &decoder{source: Source{Reader: stored}}
	text, _, err := new(unpacker).open(c, &d.source)
	if err != nil {
		return err
	}
	return d.seek(ctx, text, at)
}

// memory is what serves one source after another.
type memory struct {
	workspace
	unpacker unpacker
	buffer   []byte
	keys     []byte
	records  []record.Record
}

// A decoder is one call of Decode.
type decoder struct {
	*memory
	codec   *Codec
	source  Source
	deliver Deliver
	framer  framer
	// window is the most text in which a record must end.
	window int
	now    int64

	// The cursor has passed buffer[:passed], and the framer has taken buffer[:taken].
	at            cursor
	passed, taken int
	// While an oversized record is skipped, the mark that is delivered stays before it.
	skip       skipper
	beforeSkip Mark
}

func (d *decoder) seek(ctx context.Context, text io.Reader, to Mark) error {
	for d.at.Offset = d.source.Start; d.at.Offset < to.Offset && ctx.Err() == nil; {
		if _, err := io.CopyN(&d.at, text, min(to.Offset-d.at.Offset, 8*chunkBytes)); errors.Is(err, io.EOF) {
			return ErrChanged
		} else if err != nil {
			return err
		}
	}
	if ctx.Err() == nil && (d.source.Start == 0 && d.at.Sum != to.Sum || d.source.Start > 0 && d.at.Recent != to.Recent) {
		return ErrChanged
	}
	d.at.Mark = to
	return ctx.Err()
}

func (d *decoder) run(ctx context.Context, text io.Reader) error {
	for first := d.at.Offset == 0; ctx.Err() == nil; first = false {
		readErr := d.fill(text)
		ended := errors.Is(readErr, io.EOF)
		// The whole records before a cut are sound, unlike what comes just before any other failure.
		if refusal, ok := errors.AsType[*Refusal](readErr); readErr != nil && !ended && (!ok || !refusal.cutShort) {
			return readErr
		}
		if first {
			if err := checkText(d.source.Name, d.buffer); err != nil {
				return err
			}
		}
		d.now = time.Now().UnixMilli()
		if err := d.split(ended && !d.source.Growing); err != nil {
			return err
		}
		if err := d.flush(ended); err != nil || ended {
			return err
		} else if readErr != nil {
			return readErr
		}
		d.buffer, d.passed, d.taken = append(d.buffer[:0], d.buffer[d.taken:]...), 0, 0
	}
	return ctx.Err()
}

// fill reads at least as much as is held, which keeps the cost of a long record linear. The buffer grows only as far
// as the text needs, since many small sources may be open at once.
func (d *decoder) fill(text io.Reader) error {
	held := len(d.buffer)
	for size := held + max(chunkBytes, min(held, d.window-held)); len(d.buffer) < size; {
		if len(d.buffer) == cap(d.buffer) {
			d.buffer = slices.Grow(d.buffer, min(size-len(d.buffer), max(len(d.buffer), 32<<10)))
		}
		n, err := text.Read(d.buffer[len(d.buffer):min(size, cap(d.buffer))])
		if d.buffer = d.buffer[:len(d.buffer)+n]; err != nil {
			return err
		}
	}
	return nil
}

// split takes all that it can of the buffer.
func (d *decoder) split(final bool) error {
	for d.skip == nil || d.skipOn() {
		if len(d.records) == batchRecords || len(d.bodies) >= batchBytes {
			if err := d.flush(false); err != nil {
				return err
			}
		}
		data := d.buffer[d.taken:min(len(d.buffer), d.taken+d.window)]
		f, endless := d.framer.next(data, false), false
		switch {
		case f.size > 0:
		case len(data) == d.window:
			d.startSkip(data)
			continue
		case !final:
			return nil
		default:
			before := d.at.Context
			if f = d.framer.next(data, true); f.size == len(data) {
				endless, d.at.Context = true, before
			}
		}
		if f.fatal {
			return &Refusal{Reason: d.locate(f.fault)}
		}
		if key := d.add(&f); endless {
			d.at.Sent = bytes.Clone(key)
			return nil
		}
		d.taken += f.size
		d.at.Lines += int64(f.lines)
	}
	return nil
}

func (d *decoder) startSkip(data []byte) {
	d.at.Sent = bytes.Clone(d.add(&frame{text: data}))
	d.beforeSkip = d.mark()
	d.at.Sent, d.skip = nil, d.framer.skipper(data)
}

func (d *decoder) skipOn() (done bool) {
	n, done := d.skip(d.buffer[d.taken:])
	d.at.Lines += int64(countLines(d.buffer[d.taken : d.taken+n]))
	if d.taken += n; done {
		d.skip = nil
	}
	return done
}

// add makes a record of a frame, unless it is filler or was sent before, and returns its key.
func (d *decoder) add(f *frame) record.Key {
	body, fault, limit := f.body, f.fault, d.codec.settings.MaxLineBytes
	switch {
	case len(f.text) > int(limit):
		body, d.at.Clipped = f.text[:excerptBytes], true
		fault = fmt.Sprintf("the line is longer than %s; raise max_line_bytes, or have its writer make smaller records", limit)
	case fault != "":
		body = f.text
	case len(f.text) == 0:
		return nil
	case !utf8.Valid(f.text), d.codec.charset != nil && bytes.ContainsRune(f.text, utf8.RuneError):
		body, fault = f.text, fmt.Sprintf("the line is not %s text; set charset to the encoding that it has", d.codec.settings.Charset)
	}
	d.keys = record.AppendHashKey(d.keys, d.source.Identity, d.at.Offset+int64(d.taken-d.passed), body)
	key := d.keys[len(d.keys)-record.HashKeySize:]
	if sent := d.at.Sent; sent != nil {
		if d.at.Sent = nil; bytes.Equal(sent, key) {
			return key
		}
	}
	d.records = append(d.records, record.Record{
		Op: record.Append, Format: record.JSON, Namespace: d.source.Namespace, Time: d.now, Key: key, Body: body, Meta: d.source.Meta,
	})
	if fault != "" {
		d.records[len(d.records)-1].Extra = &record.Extra{Unreadable: d.locate(fault)}
	}
	return key
}

func (d *decoder) locate(fault string) string {
	return fmt.Sprintf("%s:%d: %s", d.source.Name, d.at.Lines+1, fault)
}

func (d *decoder) mark() Mark {
	d.at.pass(d.buffer[d.passed:d.taken])
	if d.passed = d.taken; d.skip != nil {
		return d.beforeSkip
	}
	return d.at.Mark
}

func (d *decoder) flush(last bool) (err error) {
	if at := d.mark(); last || len(d.records) > 0 {
		err = d.deliver(d.records, at, last)
	}
	d.records, d.keys, d.bodies = d.records[:0], d.keys[:0], d.bodies[:0]
	return err
}
