package codec

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	// freeExpansion may be unpacked at any ratio, since small repetitive files are common and harmless.
	freeExpansion = 32 << 20
	// zstdWindow is the most that the zstd command uses without being told to.
	zstdWindow = 128 << 20
	headBytes  = 1024
)

// Refusal says why the rest of a source cannot be read, however often that is tried.
type Refusal struct {
	// Reason names the source, what is wrong and what to do.
	Reason string
	// Damaged is set if compressed data is corrupt or cut short.
	Damaged  bool
	cutShort bool
}

func (r *Refusal) Error() string { return r.Reason }

// A meter counts the stored bytes, and keeps their reader's failure apart from a decompressor's.
type meter struct {
	io.Reader
	count   int64
	failure error
}

func (m *meter) Read(p []byte) (int, error) {
	n, err := m.Reader.Read(p)
	if m.count += int64(n); err != nil && err != io.EOF {
		m.failure = err
	}
	return n, err
}

// An unpacker turns stored bytes into UTF-8 text. Its parts serve one source after another.
type unpacker struct {
	codec  *Codec
	source *Source
	stored meter
	input  *bufio.Reader
	gzip   gzip.Reader
	zstd   *zstd.Decoder

	compression string
	unpacking   io.Reader
	unpacked    int64
}

// open returns the text, and whether it differs from the stored bytes.
func (u *unpacker) open(c *Codec, source *Source) (text io.Reader, converted bool, err error) {
	u.codec, u.source, u.stored, u.compression, u.unpacked = c, source, meter{Reader: source.Reader}, "", 0
	if source.Start > 0 {
		return source.Reader, false, nil
	}
	if u.input == nil {
		u.input = bufio.NewReaderSize(nil, 32<<10)
	}
	u.input.Reset(&u.stored)
	magic, _ := u.input.Peek(4)
	if u.stored.failure != nil {
		return nil, false, u.stored.failure
	}
	switch text = u; {
	case bytes.HasPrefix(magic, []byte("\x1f\x8b")):
		u.compression, u.unpacking, err = "gzip", &u.gzip, u.gzip.Reset(u.input)
	case isZstd(magic):
		u.compression, err = "zstd", u.resetZstd()
	default:
		text = u.input
	}
	if err != nil {
		u.unpacking = failingReader{err}
	}
	if c.charset != nil {
		text = transform.NewReader(text, unicode.BOMOverride(c.charset.NewDecoder()))
	}
	return text, u.compression != "" || c.charset != nil, nil
}

// isZstd also knows the skippable frame with which parallel compressors start.
func isZstd(magic []byte) bool {
	return string(magic) == "\x28\xb5\x2f\xfd" || len(magic) == 4 && magic[0]&0xf0 == 0x50 && string(magic[1:]) == "\x2a\x4d\x18"
}

func (u *unpacker) resetZstd() (err error) {
	if u.zstd == nil {
		// With a concurrency of 1 it starts no goroutine, and so need not be closed.
		if u.zstd, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(zstdWindow)); err != nil {
			return err
		}
	}
	u.unpacking = u.zstd
	return u.zstd.Reset(u.input)
}

type failingReader struct{ err error }

func (r failingReader) Read([]byte) (int, error) { return 0, r.err }

// Read unpacks.
func (u *unpacker) Read(p []byte) (int, error) {
	n, err := u.unpacking.Read(p)
	name, limit := u.source.Name, u.codec.settings.MaxExpansion
	switch u.unpacked += int64(n); {
	case u.stored.failure != nil:
		return 0, u.stored.failure
	case u.unpacked > freeExpansion && u.unpacked/limit > u.stored.count:
		return 0, &Refusal{Reason: fmt.Sprintf("%s unpacks to over %d times its size; raise max_expansion if that is as it should be", name, limit)}
	case err == nil || err == io.EOF:
		return n, err
	case errors.Is(err, zstd.ErrWindowSizeExceeded), errors.Is(err, zstd.ErrDecoderSizeExceeded):
		return 0, &Refusal{Reason: name + " needs a zstd window of over 128 MiB; compress it again without --long"}
	case !errors.Is(err, io.ErrUnexpectedEOF):
		return 0, &Refusal{Reason: fmt.Sprintf("%s is damaged %s data (%v); replace it with a good copy", name, u.compression, err), Damaged: true}
	case u.source.Growing:
		return n, io.EOF
	}
	return n, &Refusal{Reason: fmt.Sprintf("%s is %s data that is cut short; replace it with a whole copy", name, u.compression), Damaged: true, cutShort: true}
}

// checkText refuses a source in which no record could be read, with one message instead of a dead letter for each line.
func checkText(name string, text []byte) error {
	head, controls := text[:min(len(text), headBytes)], 0
	for _, c := range head {
		if c < ' ' && bytes.IndexByte([]byte("\t\n\v\f\r\x1b"), c) < 0 {
			controls++
		}
	}
	switch {
	case isUTF16(head):
		return &Refusal{Reason: name + " is UTF-16 text; save it as UTF-8, or set charset to UTF-16LE or UTF-16BE"}
	case controls > 1 && controls > len(head)/20, bytes.HasPrefix(head, []byte("%PDF-")):
		return &Refusal{Reason: name + " is binary data, not text; leave it out, or store its text plain or with gzip or zstd"}
	}
	return nil
}

func isUTF16(head []byte) bool {
	if bytes.HasPrefix(head, []byte("\xff\xfe")) || bytes.HasPrefix(head, []byte("\xfe\xff")) {
		return true
	}
	return len(head) >= 4 && (head[0] == 0) == (head[2] == 0) && (head[1] == 0) == (head[3] == 0) && (head[0] == 0) != (head[1] == 0)
}
