package state

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"strings"
	"testing"

	"github.com/klauspost/compress/gzip"
)

// The entries are packed here, since the checksum would keep any change from getting as far as them.
func FuzzAnExportIsReadWholeOrRefused(f *testing.F) {
	f.Add([]byte("\x0aposition\x00a\x01x\x01k\x02vv"), uint8(0))
	f.Add([]byte("\x01k\xff\xff\xff\xff\x03v"), uint8(0))
	f.Add([]byte("\x07format\x00\x012"), uint8(3))
	packer := gzip.NewWriter(nil)
	f.Fuzz(func(t *testing.T, entries []byte, cut uint8) {
		export := bytes.NewBufferString(fmt.Sprintf(exportHeader, FormatVersion))
		packer.Reset(export)
		if _, err := packer.Write(entries); err != nil || packer.Close() != nil {
			t.Fatal(err)
		}
		export.Truncate(max(export.Len()-int(cut), 0))
		rest := entries
		_, err := ReadExport(export, func(key, value []byte) error {
			for _, part := range [][]byte{key, value} {
				length, n := binary.Uvarint(rest)
				if n <= 0 || length != uint64(len(part)) || !bytes.HasPrefix(rest[n:], part) || !isPortable(key) {
					t.Fatalf("%q and %q were read from %q", key, value, rest)
				}
				rest = rest[n+len(part):]
			}
			return nil
		})
		if err == nil && (cut > 0 || len(rest) > 0) || err != nil && !strings.Contains(err.Error(), "; ") {
			t.Fatalf("got %v with %q left", err, rest)
		}
	})
}
