package state

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/gzip"
)

// An export is one line of text, and then one gzip member, whose checksum and length vouch for all that it holds:
// each key and value, after its length. It is the same from every kind of store.
const exportHeader = "director state, format %d\n"

// longestEntry is above any key or value that director stores.
const longestEntry = 1 << 30

// isPortable tells the state proper from what describes the store that holds it.
func isPortable(key []byte) bool {
	return !bytes.HasPrefix(key, formatTable.Key()) && !bytes.HasPrefix(key, stagedTable.Key()) && !bytes.HasPrefix(key, importTable.Key())
}

// Export writes the state as it is at one moment.
func Export(ctx context.Context, s Store, w io.Writer) error {
	if phase, err := GetValue(ctx, s, importTable.Key()); err != nil || phase != nil {
		return cmp.Or(err, errors.New("an import is under way; try again when it has ended"))
	}
	out := bufio.NewWriterSize(w, 64<<10)
	fmt.Fprintf(out, exportHeader, FormatVersion) // Flush reports its failure
	packed, err := gzip.NewWriterLevel(out, gzip.BestSpeed)
	if err != nil {
		return err
	}
	var entry []byte
	var failed error
	err = s.Scan(ctx, nil, nil, func(key, value []byte) bool {
		if isPortable(key) {
			entry = append(binary.AppendUvarint(entry[:0], uint64(len(key))), key...)
			entry = append(binary.AppendUvarint(entry, uint64(len(value))), value...)
			_, failed = packed.Write(entry)
		}
		return failed == nil
	})
	if err = cmp.Or(err, failed); err != nil {
		return err // with no end, what was written will be refused
	}
	return cmp.Or(packed.Close(), out.Flush())
}

var errDamagedExport = errors.New("the export is cut short or damaged; copy it again as a binary file, or make a new one")

// ReadExport visits the entries of an export, and counts them. They can be trusted only once it has returned nil.
func ReadExport(r io.Reader, visit func(key, value []byte) error) (entries int, err error) {
	in := bufio.NewReaderSize(r, 64<<10)
	if err := readExportHeader(in); err != nil {
		return 0, err
	}
	unpacking, err := gzip.NewReader(in)
	if err != nil {
		return 0, errDamagedExport
	}
	unpacking.Multistream(false)
	var key, value bytes.Buffer
	for unpacked := bufio.NewReader(unpacking); ; entries++ {
		if _, err := unpacked.Peek(1); errors.Is(err, io.EOF) {
			break
		}
		if readCounted(unpacked, &key) != nil || readCounted(unpacked, &value) != nil || !isPortable(key.Bytes()) {
			return 0, errDamagedExport
		}
		if err := visit(key.Bytes(), value.Bytes()); err != nil {
			return 0, err
		}
	}
	if _, err := in.Peek(1); !errors.Is(err, io.EOF) {
		return 0, errDamagedExport
	}
	return entries, nil
}

func readExportHeader(in *bufio.Reader) error {
	line, err := in.ReadSlice('\n')
	var version int
	if _, foreign := fmt.Sscanf(string(line), exportHeader, &version); foreign != nil {
		if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, bufio.ErrBufferFull) {
			return err
		}
		return errors.New("this is not what director state export writes; name such a file, unpacked and unchanged")
	}
	if version != FormatVersion {
		return fmt.Errorf("the export has format version %d and this director reads version %d; import it with the release that wrote it", version, FormatVersion)
	}
	return nil
}

// readCounted takes memory only for bytes that have come, whatever length is claimed.
func readCounted(r *bufio.Reader, into *bytes.Buffer) error {
	length, err := binary.ReadUvarint(r)
	if into.Reset(); err != nil || length == 0 || length > longestEntry {
		return errDamagedExport
	}
	_, err = io.CopyN(into, r, int64(length))
	return err
}
